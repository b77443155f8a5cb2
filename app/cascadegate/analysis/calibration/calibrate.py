"""The whole of `calibrate`, short of printing."""

from collections.abc import Iterator
from contextlib import closing

from cascadegate.analysis.calibration.candidate import appraise, rank
from cascadegate.analysis.calibration.feedback import fill_from_feedback
from cascadegate.analysis.calibration.findings import Candidate, Findings
from cascadegate.analysis.calibration.options import Options
from cascadegate.analysis.calibration.sheets import Book
from cascadegate.analysis.calibration.snippet import route_yaml
from cascadegate.analysis.calibration.trying import Confirm, Trying
from cascadegate.analysis.cases.fields import InputError
from cascadegate.analysis.cases.file import CaseFile
from cascadegate.config.settings import Settings
from cascadegate.errors import ConfigError
from cascadegate.gates.bars import BarTable
from cascadegate.store.store import Store


def calibrate(settings: Settings, options: Options, file: CaseFile | None, confirm: Confirm) -> Findings:
    config = settings.routes[options.route]
    flagship = config.ladder[-1] if len(config.ladder) > 1 else None
    names = _candidates(settings, options, flagship)
    bars = BarTable(config.gate, 1)
    books, notes, failed_calls = {name: Book(bars) for name in names}, [], 0
    feedback = {name: Book(bars) for name in names} if options.feedback and file else books if options.feedback else {}
    if feedback:
        with closing(Store(settings.store)) as store:
            fill_from_feedback(feedback, store, options.route, config.ladder[-1])
        count = sum(sheet.size for book in feedback.values() for sheet in book.sheets.values())
        if not count and not file:
            raise InputError(f"--feedback: the store has none on answers by a lower rung of route {options.route!r}.")
        caveat = "so it can rule a bar out but never in" if file else "so these bounds promise nothing about traffic"
        notes.append(f"Feedback on {count:,} local answers was used. It is no random sample, {caveat}.")
    if file:
        trying = Trying(settings, options, file, names)
        trying.run(books, confirm)
        notes, failed_calls = [*trying.notes, *notes], trying.failed_calls
    books = {name: book for name, book in books.items() if book.sheets}
    found = [appraise(name, book, feedback.get(name), config, options, len(books)) for name, book in books.items()]
    found.sort(key=rank)
    return Findings(
        route=options.route,
        flagship=flagship,
        cases=len(books[found[0].backend].requests().items),
        failed_calls=failed_calls,
        candidates=found,
        yaml=route_yaml(settings, options.route, found[0], with_backends=options.built_in),
        notes=[*notes, *_caveats(found[0], flagship, failed_calls)],
    )


def _candidates(settings: Settings, options: Options, flagship: str | None) -> list[str]:
    config = settings.routes[options.route]
    for name in options.candidates:
        if name not in settings.backends or name == flagship:
            others = ", ".join(one for one in settings.backends if one != flagship)
            raise ConfigError(f"--local: {name!r} is not a backend below this route's flagship. Backends: {others}")
    return list(dict.fromkeys(options.candidates)) or config.ladder[:-1] or config.ladder


def _caveats(best: Candidate, flagship: str | None, failed_calls: int) -> Iterator[str]:
    if failed_calls:
        yield (
            f"{failed_calls:,} calls failed. A failed local call counts as escalated, and an answer whose reference"
            " failed as wrong. Run the same command again to retry only those."
        )
    if flagship is None:
        yield "The route has no flagship, so an answer that a bar rejects is returned and marked `unsure`."
        return
    if best.all_flagship.cost is None:
        yield "Cost and break-even need the flagship's `price`."
    elif best.local_share and best.running.cost is not None and best.running.cost >= best.all_flagship.cost:
        yield "With these bars the cascade saves no money: a call is saved only when all of its questions are local."
    if best.all_flagship.latency is None:
        yield "The flagship's latency is unknown. --ask-flagship measures it, or --flagship-latency sets it."
    for question in best.questions:
        if question.kind == "completion" and question.reliability and question.reliability[-1].score == 0:
            yield "Every score is 0, as when a server gives no logprobs. Try `score: {samples: {count: 5}}`."
        if question.kind == "completion" and question.accuracy < 0.1:
            yield "Almost no answer matches. Prose needs `agree: {extract: REGEX}` or `agree: {judge: BACKEND}`."
