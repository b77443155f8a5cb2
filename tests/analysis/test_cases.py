import datetime
import gzip
import json

import openpyxl
import pytest

from cascadegate.analysis.cases.fields import InputError
from cascadegate.analysis.cases.file import CaseFile, Layout
from cascadegate.analysis.cases.questions import read_questions
from cascadegate.protocols.base import Agreement
from tests.analysis.support import write_lines
from tests.support.replies import CHOICE, NOUL, SCORE

QUESTIONS = {"is_leak": NOUL, "who": CHOICE, "when": SCORE}
TABLE = 'state,is_leak,who,when\n"Wet, café floor",yes,plumber,2\nDry,no,fitter,0\n'
EXPECTED = [("Wet, café floor", ["yes", "1", "2"]), ("Dry", ["no", "0", "0"])]


@pytest.fixture
def read(tmp_path):
    questions = write_lines(tmp_path / "questions.json", QUESTIONS)

    def read(content, name="cases.csv", **layout):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        cases = CaseFile(path, Layout(questions, **layout)).cases("systemone", "jev")
        return [
            (case.call.body["state"], [label.decision(Agreement()) for label in case.labels.values()]) for case in cases
        ]

    return read


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        TABLE.encode("utf-16"),
        TABLE.encode("cp1252"),
        "Tickets\n\nsep=;\n State ;Is Leak;WHO;When;\nWet, café floor; TRUE ;Plumber;2,0;\n;;;\nDry;0;fitter.;0;\n",
        "when\tid\twho\tis-leak\tstate\ntoday\t1\tplumber\t1.0\tWet, café floor\n0.0\t2\tfitter\tFalse\tDry",
        TABLE.replace("Dry", "state,is_leak,who,when\nDry"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == EXPECTED


def test_gzip_and_json_lines(read):
    rows = [
        {"State": "Wet, café floor", "gold": {"is_leak": True, "who": "plumber", "when": 2}},
        {"state": "Dry", "is_leak": 0, "who": "fitter", "when": 0.0},
    ]
    lines = "\r\n\r\n".join(map(json.dumps, rows))
    assert read(gzip.compress(TABLE.encode()), "cases.csv.gz") == EXPECTED
    assert read(gzip.compress(lines.encode("utf-8-sig")), "cases.jsonl.gz") == EXPECTED
    assert read(lines.encode("utf-16"), "cases.jsonl") == EXPECTED


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_a_workbook_and_its_sheets(read, tmp_path):
    rows = [[], ["Title"], [None, "State", *QUESTIONS], [None, "Wet, café floor", True, "plumber", 2]]
    rows.append([None, "Dry", 0, "fitter", 0.0])
    workbook(tmp_path / "one.xlsx", notes=[["About"]], data=rows)
    assert read(None, "one.xlsx") == EXPECTED
    workbook(tmp_path / "two.xlsx", march=rows, april=[*rows, [None, "Odd", datetime.date(2021, 5, 1)]])
    with pytest.raises(InputError, match="--sheet"):
        read(None, "two.xlsx")
    assert read(None, "two.xlsx", sheet="March") == EXPECTED
    with pytest.raises(InputError, match=r"line 6: .*Format the column as text"):
        read(None, "two.xlsx", sheet="april")


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("Damp,maybe,plumber,1", "'is_leak': 'maybe' is not yes or no"),
        ("Damp,0.7,plumber,1", "'0.7' is not yes or no"),
        ("Damp,-1,plumber,1", "'-1' is not yes or no"),
        ("Damp,yes,joiner,1", "'joiner' is not one of the options"),
        ("Damp,yes,plumber,3", "'3' is not a level from 0 to 2"),
        ("Damp, cold,yes,plumber,1", "has 5 cells and the header has 4"),
        ('"Damp,yes,plumber,1', "never closed"),
        (",yes,plumber,1", "has no state"),
        ("Damp,\x1b[2J,plumber,1", r"'\\x1b\[2J'"),
    ],
)
def test_a_bad_row_is_named_by_its_line(read, row, problem):
    with pytest.raises(InputError, match=f"line 6: .*{problem}"):
        read(f'{TABLE}"Two\nlines",no,fitter,0\n{row}\n')


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.csv", "body,is_leak\nWet,yes\n", "--input-column"),
        ("a.csv", "state,who,Who\nWet,fitter,plumber\n", "'who' appears twice"),
        ("a.csv", "state,who\n", "holds no cases"),
        ("a.csv", None, "No such file"),
        ("a.csv.gz", gzip.compress(TABLE.encode())[:-9], "ended before"),
        ("a.xlsx", TABLE, "not a workbook"),
        ("a.jsonl", '{"state": "Wet"}\n{"state": \n', "line 2"),
        ("a.jsonl", '{"state": "Wet"}\n{"state": "café"}'.encode("cp1252"), "line 2: .*--encoding"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, name, content, problem):
    with pytest.raises(InputError, match=problem):
        read(content, name)


def test_another_encoding_and_input_column_can_be_named(read):
    content = "Body,is_leak\nПол мокрый,yes\n".encode("cp1251")  # noqa: RUF001
    assert read(content, encoding="cp1251", input_column="body") == [("Пол мокрый", ["yes"])]


def test_questions_come_from_a_header_or_from_each_row(tmp_path):
    def ids(*rows):
        file = CaseFile(write_lines(tmp_path / "cases.jsonl", *rows), Layout())
        return [list(case.labels) for case in file.cases("systemone", "jev")]

    own = {"state": "b", "questions": {"who": CHOICE}, "label": "fitter"}
    assert ids({"questions": {"leak": NOUL}}, {"state": "a", "label": "yes"}, own) == [["leak"], ["who"]]
    with pytest.raises(InputError, match=r"line 2: .*--questions"):
        ids(own, {"state": "a"})


def test_yaml_questions_keep_their_words(tmp_path):
    path = tmp_path / "questions.yaml"
    path.write_text("questions:\n  land:\n    type: choice\n    criteria:\n      no: Norway\n      010:\n")
    assert read_questions(path) == {"land": {"type": "choice", "criteria": {"no": "Norway", "010": None}}}


def test_a_chat_case_has_its_system_prompt_and_the_headers_request(tmp_path):
    rows = {"request": {"max_tokens": 4, "stream": True}}, {"system": "Be brief", "prompt": "2+2", "label": 4.0}
    (case,) = CaseFile(write_lines(tmp_path / "cases.jsonl", *rows), Layout()).cases("chat", "big")
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "2+2"}]
    assert case.call.body == {"model": "big", "max_tokens": 4, "messages": messages}
    assert case.labels["completion"].shown == "4"
