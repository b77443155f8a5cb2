from datetime import date
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from cascadegate.gates.quotes.search import Search
from cascadegate.gates.quotes.text import atoms_of
from tests.gates.test_quotes import failure, supports

words = st.text("abcé", min_size=1, max_size=3)
spaces = st.text(" \t\n\xa0", min_size=1, max_size=3)
formats = st.sampled_from(["1,234.5", "1.234,5", "1 234,5", "1 234.5", "1'234.5"])
amounts = st.builds(
    lambda units, places: Decimal(units).scaleb(-places), st.integers(-(10**9), 10**9), st.integers(0, 3)
)
days = st.dates(date(1900, 1, 1), date(2099, 12, 31))


def written(amount, number_format):
    return f"{amount:,f}".translate({ord(","): number_format[1], ord("."): number_format[5]})


@given(st.lists(words, min_size=1), st.lists(words, min_size=1, max_size=3), spaces)
def test_a_quote_passes_exactly_when_it_is_a_run_of_the_documents_words(document, quote, space):
    occurs = f" {' '.join(quote)} " in f" {' '.join(document)} "
    assert (failure(" ".join(document), {"quote": space.join(quote).upper()}) is None) == occurs


@given(st.text(min_size=1).filter(lambda text: any(map(str.isalnum, text))))
def test_any_message_is_a_quote_of_itself_and_holds_itself_as_a_value(text):
    assert supports(text, text)


@given(
    st.lists(st.sampled_from(["a", "b", "a-b", "b-a", "-"]), max_size=20),
    st.lists(st.lists(st.sampled_from("ab-"), min_size=1, max_size=5).map(tuple), max_size=8),
)
def test_the_search_finds_what_trying_every_span_finds(tokens, phrases):
    spans = (tokens[start:end] for end in range(len(tokens) + 1) for start in range(end))
    present = {tuple(atom for token in span for atom in atoms_of(token)) for span in spans}
    search = Search(phrases)
    search.read(tokens)
    assert search.found.keys() == present & set(phrases)


@given(amounts, formats, st.data())
def test_no_part_of_a_number_is_a_quote(amount, number_format, data):
    text = written(amount, number_format)
    start = data.draw(st.integers(0, len(text) - 1))
    part = text[start : data.draw(st.integers(start + 1, len(text)))]
    assert (failure(f"Pay {text} now", {"quote": part}) is None) == (part == text)


@given(amounts, formats)
def test_a_number_in_the_named_format_supports_its_value(amount, number_format):
    assert supports(f"Pay {written(amount, number_format)}.", float(amount), number_format=number_format)


@given(amounts.filter(bool), formats, st.booleans())
def test_a_number_supports_no_misreading_of_it(amount, number_format, named):
    options = {"number_format": number_format} if named else {}
    misread = {-amount, amount * 1000, amount / 1000, amount * 100, amount % 1000, amount // 1000, amount // 1}
    for wrong in misread - {amount}:
        assert not supports(f"Pay {written(amount, number_format)}.", float(wrong), **options)


@given(days, days, st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%d-%b-%Y", "%Y/%m/%d"]))
def test_a_date_supports_itself_and_no_other(day, other, layout):
    text = f"Due {day.strftime(layout)}."
    assert supports(text, day.isoformat())
    assert supports(text, other.isoformat()) == (other == day)


@given(days, st.sampled_from([("dmy", "%d/%m/%Y"), ("mdy", "%m/%d/%Y"), ("dmy", "%d.%m.%Y")]))
def test_a_numeric_date_needs_its_order_only_when_day_and_month_could_swap(day, style):
    order, layout = style
    assert supports(day.strftime(layout), day.isoformat(), date_order=order)
    assert supports(day.strftime(layout), day.isoformat()) == (day.day > 12 or day.day == day.month)
