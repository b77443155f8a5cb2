import asyncio
import json
import random
import time
from datetime import date

import pytest

from cascadegate.config import checks
from cascadegate.errors import GateError
from cascadegate.gates.quotes.check import QuotesCheck
from cascadegate.gates.quotes.pacing import off_the_loop

PATH = "$.fields[*].quote"


def checker(path=PATH, **options):
    return QuotesCheck(checks.QuotesCheck(path=path, **options))


def failure(messages, *fields, **options):
    messages = [messages] if isinstance(messages, str) else messages
    return checker(**options).failure([json.dumps({"fields": fields})], messages)


def supports(text, value, **options):
    reason = failure(text, {"quote": text, "value": value}, value="value", **options)
    assert reason in (None, "quote_value")
    return reason is None


@pytest.mark.parametrize(
    ("document", "quote"),
    [
        ("The TOTAL\n\tis   due.", "the total is due"),
        ("Total:100", "Total: 100"),
        ("He said \u201cit\u2019s fine\u201d\u2026", 'said "it\'s fine"...'),
        ("fine\u2014and cheap", "fine - and"),
        ("fine\u2014and cheap", "fine--and"),
        ("fine\u2014and cheap", "and cheap"),
        ("pages 10\u201312", "pages 10-12"),
        ("a \u22125 balance", "-5"),
        ("the \ufb01nal of\xadfer", "final offer"),
        ("Cafe\u0301 Stra\xdfe", "CAF\xc9 STRASSE"),
        ("Total 1\u202f234,50", "Total 1 234,50"),
        ("Widget   2\n100.00", "Widget 2 100.00"),
        ("Total 5\n100 Main Street", "Total 5"),
        ("It costs $100.", "100"),
        ("Acme's invoice", "Acme"),
        ("1000 at first, then 100", "100"),
        ("请在三月前付款\uff1a\uff11\uff10\uff10元", "付款:100"),
        (r'{"page": "Sum\nCaf\u00e9 \"Lune\""}', 'Café "Lune"'),
    ],
)
def test_a_quote_matches_whatever_its_spacing_case_and_marks(document, quote):
    assert failure(document, {"quote": quote}) is None


@pytest.mark.parametrize(
    ("document", "quote"),
    [
        ("Total 1000", "Total 100"),
        ("Total 1,000", "Total 1"),
        ("Total 1,000", "000"),
        ("Total 1 000", "Total 1"),
        ("Total 10.50", "Total 10"),
        ("Rate .5", "5"),
        ("Balance -40", "40"),
        ("Balance -$40", "$40"),
        ("Balance 40.00-", "Balance 40.00"),
        ("Balance (40.00)", "40.00"),
        ("Raised $5 million", "Raised $5"),
        ("Area 10\xb2", "Area 10"),
        ("Area 10\xb2", "Area 102"),
        ("Add 1 1/2 cups", "Add 1"),
        ("5 - 3", "-3"),
        ("Items 1, 234", "Items 1,234"),
        ("It is unpaid", "paid"),
        ("It is non-refundable", "refundable"),
        ("We can't ship", "We can"),
        ("See the rapist", "therapist"),
        ("Order INV-2041-B", "INV-2041"),
        ("Due 2024-03-15", "2024-03"),
        ("Mail bo@example.com.au", "bo@example.com"),
        ("Le caf\xe9", "Le cafe"),
        ("किताब", "कित"),
        ("one two three", "one ... three"),
    ],
)
def test_a_quote_that_cuts_or_changes_a_word_or_number_fails(document, quote):
    assert failure(document, {"quote": quote}) == "quote"


def test_a_quote_cannot_span_two_messages():
    messages = ["The fee is", "waived for members"]
    assert failure(messages, {"quote": "fee is"}, {"quote": "waived"}) is None
    assert failure(messages, {"quote": "fee is waived"}) == "quote"


@pytest.mark.parametrize("field", [*({"quote": one} for one in ("", " ", ".", "\u200b", None, 5, ["fee"])), {}, "fee"])
def test_one_missing_empty_or_non_string_quote_fails_the_answer(field):
    assert failure("The fee is 5.", {"quote": "fee"}, field) == "quote"


@pytest.mark.parametrize(
    "answer",
    ["", "fee", "{}", '{"fields": []}', "null", json.dumps('{"fields": [{"quote": "fee"}]}'), "[" * 100_000],
    ids=lambda answer: answer[:20],
)
def test_an_answer_with_no_match_for_the_path_fails(answer):
    assert checker().failure([answer], ["fee"]) == "quote"


def test_one_fenced_block_is_read_and_two_are_not():
    block = '```json\n{"fields": [{"quote": "fee"}]}\n```'
    for answer in (block, block.replace("json", "JSON\r"), block.replace("json", ""), f"Here:\n{block}\nDone."):
        assert checker().failure([answer], ["fee"]) is None
    assert checker().failure([f"{block}\n{block}"], ["fee"]) == "quote"


def test_a_filter_exempts_fields_that_were_not_found():
    fields = [{"quote": "fee 5", "value": 5}, {"quote": None, "value": None}]
    assert failure("fee 5", *fields, value="value") == "quote"
    assert failure("fee 5", *fields, value="value", path="$.fields[?@.value != null].quote") is None


def test_a_wildcard_passes_over_plain_values_but_not_over_objects_without_a_quote():
    answer = {"kind": "bill", "fee": {"quote": "fee"}}
    assert checker("$.*.quote").failure([json.dumps(answer)], ["fee"]) is None
    assert checker("$.*.quote").failure([json.dumps(answer | {"tax": {"value": 1}})], ["fee"]) == "quote"


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("Total 1,234.50", [1234.5, "1234.5", "1.234,50", "1,234.50"], [1234, 234.5, 1.2345, -1234.5, "234.50"]),
        ("Summe 1.234,50 €", [1234.5, "1234.50 €"], [1.234, 123450, "$1234.50"]),
        ("CHF 1'234.50", [1234.5], [234.5]),
        ("1\xa0234,50", [1234.5], [1, 234.5]),
        ("2 000 units", [2000], [2, 0]),
        ("Rs 12,34,567", [1234567], [12]),
        ("1,234,567", [1234567], [1234.567]),
        ("rate 0.125", [0.125], [125]),
        ("rate .1", [0.1], [1]),
        ("owes -$40.00", [-40, "-40"], [40, "40", "-€40"]),
        ("owes 40.00-", [-40], [40]),
        ("$2.5 million", [2500000], [2.5]),
        ("raised 5k", [5000], [5, "5kg"]),
        ("raised 5m", ["5m"], [5, 5000000]),
        ("12kg in 30-day terms, EUR7 at 15%", [12, 30, 7, 15], [0.15, 2, 3, "12lb"]),
        ("part A100 of INV-2041, zip 02134", ["a100", "INV-2041", "02134"], [100, 2041, -2041, "2134", "INV"]),
        ("id 9007199254740993", [9007199254740993], [9007199254740992]),
        ("Ann Lee and Bo", ["ann  lee", ["Bo", "Ann"], {"a": "Bo"}], ["An", "Ann Bo", ["Bo", "Cy"], "", [], {}]),
        ("1 item, 0 left", [1, 0], [True, False, None]),
        ("due 5 March 2024", ["2024-03-05", "March 5, 2024"], ["2024-05-03", "2024-03-05T09:00", "05/03/2024"]),
        ("due Sept. 3rd, 2024.", ["2024-09-03"], ["2024-03-09", "2023-09-03"]),
        ("the 1st day of May, 2024", ["2024-05-01"], ["2024-01-05"]),
        ("on 25/03/2024 or 04.04.2024", ["2024-03-25", "2024-04-04"], ["2024-03-04", 25]),
        ("at 2024-03-05T10:00:00Z", ["2024-03-05"], ["2024-05-03"]),
        ("05-Mar-2024", ["2024-03-05"], ["2024-05-03"]),
        ("2024年3月5日", ["2024-03-05"], ["2024-05-03"]),
        ("in March 2024", ["march 2024"], ["2024-03-01", "2024-03-20"]),
        ("on 5 March", ["5 March"], [f"{date.today().year}-03-05"]),
    ],
)
def test_a_value_is_compared_with_its_quote_by_value(text, right, wrong):
    assert [value for value in right + wrong if supports(text, value)] == right


@pytest.mark.parametrize(
    ("text", "key", "readings"),
    [
        ("1,234", "number_format", {"1,234.5": 1234, "1.234,5": 1.234}),
        ("1.234", "number_format", {"1,234.5": 1.234, "1.234,5": 1234}),
        ("2 100.50", "number_format", {"1 234.5": 2100.5, "1'234.5": 100.5}),
        ("2 100,50", "number_format", {"1 234,5": 2100.5, "1.234,5": 100.5}),
        ("03/04/2024", "date_order", {"dmy": "2024-04-03", "mdy": "2024-03-04"}),
        ("25/04/26", "date_order", {"dmy": "2026-04-25", "ymd": "2025-04-26"}),
        ("($1,234.50)", "bracketed", {"negative": -1234.5, "positive": 1234.5}),
    ],
)
def test_what_reads_two_ways_supports_only_the_reading_that_the_config_names(text, key, readings):
    values = list(readings.values())
    assert not any(supports(text, value) for value in values)
    assert supports(text, text)
    for setting, right in readings.items():
        assert [value for value in values if supports(text, value, **{key: setting})] == [right]


def test_a_two_digit_year_far_from_now_has_no_century():
    assert not any(supports("born 25/04/75", f"{year}-04-25", date_order="dmy") for year in (1975, 2075))


def test_a_value_elsewhere_in_the_document_is_not_in_its_quote():
    assert failure("Tax 20. Total 120.", {"quote": "Total 120", "value": 20}, value="value") == "quote_value"


def test_respacing_a_quote_does_not_split_a_number():
    assert failure("Total 1\xa0234", {"quote": "Total 1   234", "value": 234}, value="value") == "quote_value"


@pytest.mark.parametrize(
    ("start", "end", "reason"),
    [(15, 18, None), (14, 18, None)]
    + [
        (start, end, "citation") for start, end in [(4, 7), (0, 3), (15, 99), (-4, -1), (18, 15), ("15", 18), (None, 3)]
    ],
)
def test_offsets_must_enclose_the_quote_and_cut_nothing(start, end, reason):
    field = {"quote": "100", "from": start, "to": end}
    assert failure(["Hi", "Fee 1000, then 100."], field, offsets=["from", "to"]) == reason


PASSAGES = "[doc-1] Returns take 30 days.\n[doc-12] Shipping is free."


@pytest.mark.parametrize(
    ("cited", "anywhere", "by_pattern"),
    [
        ("doc-12", None, None),
        (["doc-1", "doc-12"], None, None),
        ("doc-1", None, "citation"),
        (30, None, "citation"),
        *((cited, "citation", "citation") for cited in ("doc-2", ["doc-12", "doc-3"], "doc", "", [], None)),
    ],
)
def test_ids_must_exist_and_with_a_pattern_must_head_the_quote(cited, anywhere, by_pattern):
    field = {"quote": "shipping is free", "source": cited}
    assert failure(PASSAGES, field, id="source") == anywhere
    assert failure(PASSAGES, field, id="source", id_pattern=r"\[(doc-\d+)\]") == by_pattern


def ledger(size):
    coin = random.Random(0)
    lines = [f"Line {row}: caf\xe9 goods, sold for {coin.random() * 900:.2f} net." for row in range(size // 45)]
    return "\n".join(lines), [{"quote": line, "value": float(line.split()[-2])} for line in lines]


def cpu_seconds(work):
    started = time.thread_time()
    work()
    return time.thread_time() - started


def test_five_hundred_quotes_cost_little_more_than_one():
    document, fields = ledger(1 << 20)
    one = cpu_seconds(lambda: failure(document, fields[-1], value="value"))
    many = cpu_seconds(lambda: failure(document, *fields[-500:], value="value"))
    assert failure(document[-30_000:], *fields[-500:], value="value") is None
    assert many < 3 * one


@pytest.mark.parametrize("unit", ["1", "1 ", "111 ", "1,", "a-", "-", "(1", " ", "a ", "\u0301", "-$ "])
def test_repetitive_documents_take_linear_time(unit):
    fields = [{"quote": "a " * length + "b"} for length in range(1, 50)]
    assert cpu_seconds(lambda: failure(unit * (100_000 // len(unit)), *fields)) < 1


def test_a_search_that_would_be_quadratic_gives_up():
    with pytest.raises(GateError):
        failure("a-a " * 20_000, *({"quote": "a" + " a-a" * length} for length in range(1, 100)))


async def test_a_search_that_nobody_waits_for_stops():
    rounds = []

    def endless(pause):
        while True:
            pause()
            rounds.append(None)

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(off_the_loop(endless), 0.05)
    await asyncio.sleep(0.05)
    stopped_at = len(rounds)
    await asyncio.sleep(0.05)
    assert len(rounds) == stopped_at


def test_a_field_with_a_list_of_quotes_needs_at_least_one():
    options = {"path": "$.fields[*].quotes[*]", "value": "value"}
    field = {"quotes": ["fee 5", "pay 5"], "value": 5}
    assert failure("fee 5, pay 5", field, **options) is None
    assert failure("fee 5, pay 5", field, {"quotes": [], "value": 6}, **options) == "quote"
