import time

import pytest

from cascadegate.gates.kinds import KINDS, is_of_kind
from tests.support.replies import answering, noul

ARITHMETIC = [
    "What is 17 * 23?",
    "what's 144/12",
    "12 + 30",
    "Is 91 - 17 = 64?",
    "What is 15% of 240?",
    "What is 9 times 14?",
    "Calculate the tax on this order.",
    "Do the line items add up to the total?",
    "Is the invoice total greater than the purchase order?",
    "Does the subtotal match the sum of the lines?",
    "Is the order over $500?",
    "Did the customer write at least 3 times?",
    "Is 391 divisible by 17?",
    "What is the average of 4, 9 and 11?",
    "Split $84 between three people.",
    "Ana has 14 pears and gives away 5. How many does she keep?",
    "How many words are in the title?",
]
DATES = [
    "How many days are there between 3 May and 9 June?",
    "What is the date 3 weeks from today?",
    "Today is 2024-02-27. What day will it be in 4 days?",
    "Which day of the week was 4 July 1999?",
    "Was the order placed more than 30 days ago?",
    "Was the claim filed within fourteen days of delivery?",
    "Is the delivery date after the due date?",
    "Did the contract start before March 2021?",
    "Has the deadline passed?",
    "Does 12/06/2025 fall on a weekend?",
    "How long ago did the warranty end?",
    "How old is someone born on 2 April 1980?",
    "Is 2100 a leap year?",
]
ORDINARY = [
    "Is this message spam?",
    "Which team should handle this ticket?",
    "Does the customer ask for a refund?",
    "Rate the tone from 1-5.",
    "On a scale of 1 - 10, how angry is the writer?",
    "How many stars would the reviewer give?",
    "How much does the customer like the product?",
    "Does the customer mention a deadline?",
    "Is the customer asking about a price or an invoice?",
    "Is the total mentioned anywhere?",
    "Does the email contain a date?",
    "Is the documentation up to date?",
    "Is this about 24/7 support?",
    "Is this a 2FA problem?",
    "Is the code C++ or Python 3.11?",
    "Sum up the complaint in one sentence.",
    "What is the meaning of the last paragraph?",
    "Which product of ours is being discussed?",
    "Did the agent greet the customer before asking for details?",
    "May the user share this file?",
    "Does the answer match the question?",
    "Does the user want to add a card to the account?",
    "Is the review positive, neutral or negative?",
    "Is the post about dating?",
    "Does the caller want to move a meeting to Monday?",
    "Is the account under review?",
    "Is the text suitable for children?",
    "Which language is this written in?",
    "Does the reply disclose a phone number?",
    "Is the bug a regression from version 2.4?",
]


def kinds_of(prompt, all_asks=False):
    return {kind for kind in KINDS if is_of_kind(prompt, [kind], all_asks=all_asks)}


@pytest.mark.parametrize("all_asks", [True, False])
def test_sums_and_dates_are_told_from_ordinary_questions(all_asks):
    assert [one for one in ARITHMETIC if "arithmetic" not in kinds_of(one, all_asks)] == []
    assert [one for one in DATES if kinds_of(one, all_asks) != {"dates"}] == []
    assert [one for one in ARITHMETIC if "dates" in kinds_of(one, all_asks)] == []
    assert [one for one in ORDINARY if kinds_of(one, all_asks)] == []


def test_in_a_chat_prompt_the_text_that_is_asked_about_does_not_count():
    assert kinds_of("Is this a complaint?\nI paid over $40 and waited more than 3 weeks.") == set()


def test_a_question_is_found_at_either_end_of_a_long_document():
    document = "Nothing happened. " * 60_000
    assert kinds_of(f"What is 2 + 2?\n{document}") == kinds_of(f"{document}\nWhat is 2 + 2?") == {"arithmetic"}


@pytest.mark.parametrize("unit", ["1", "1 ", " ", "total ", "how many ", "date ", "1.", "?", "may 1"])
def test_a_megabyte_of_repetition_is_read_quickly(unit):
    prompt, started = unit * ((1 << 20) // len(unit)), time.thread_time()
    kinds_of(prompt), kinds_of(prompt, all_asks=True)
    assert time.thread_time() - started < 0.5


@pytest.mark.parametrize(
    ("rules", "prompt", "skipped"),
    [
        (["arithmetic"], "What is 17 * 23?", True),
        (["arithmetic"], "Has the deadline passed?", False),
        ("dates", "Has the deadline passed?", True),
        (["arithmetic", "dates"], "Are dates a fruit, and is arithmetic fun?", False),
        ([r"(?i)\blawsuit"], "Is a Lawsuit likely?", True),
        (["completion"], "Hello", False),
    ],
)
async def test_a_matching_chat_prompt_starts_at_the_flagship(chat_proxy, local, rules, prompt, skipped):
    proxy = await chat_proxy({"min_score": 0.9, "skip_local": rules})
    result = await proxy.chat(prompt)
    assert result.verdict == (("bypassed", "skip_local") if skipped else ("local", None))
    assert local.calls == (not skipped)


@pytest.mark.parametrize(
    ("gate", "skipped"),
    [
        ({"skip_local": ["arithmetic"]}, ["total"]),
        ({"skip_local": ["dates"]}, ["late"]),
        ({"skip_local": ["total"]}, ["total"]),
        ({"skip_local": [r"\btotal\b"]}, ["total", "shown"]),
        ({"skip_local": ["legible"]}, ["shown"]),
        ({"questions": {"shown": {"skip_local": True}}}, ["shown"]),
        ({"skip_local": ["arithmetic", "dates"], "questions": {"late": {"skip_local": False}}}, ["total"]),
    ],
)
async def test_only_matching_questions_start_at_the_flagship(question_proxy, local, flagship, gate, skipped):
    asked = {"total": "Is the total over 100?", "late": "The deadline has passed.", "shown": "Is the total legible?"}
    local.reply = flagship.reply = answering(**dict.fromkeys(asked, noul(0.99)))
    proxy = await question_proxy({"band": [0.2, 0.8]} | gate)
    questions = {name: {"type": "noul", "instructions": text} for name, text in asked.items()}
    await proxy.ask("What is 2 + 2, and how many days until May?", **questions)
    assert list(flagship.last.body["questions"]) == skipped
    assert list(local.last.body["questions"]) == [name for name in asked if name not in skipped]
