from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from cascadegate.learning import trainer
from cascadegate.learning.classifier import Classifier
from cascadegate.learning.shelf import Shelf
from cascadegate.store.database import connect
from cascadegate.store.examples import Examples, examples, learned_tasks
from cascadegate.store.schema import metadata
from tests.learning.toys import WordEncoder

Start = Callable[..., Classifier]


@pytest.fixture
def start(monkeypatch: pytest.MonkeyPatch) -> Iterator[Start]:
    """Starts a learning classifier, whose trainer is in a hurry."""
    monkeypatch.setattr(trainer, "TICK", 0.005)
    monkeypatch.setattr(trainer, "SURVEY_EVERY", 0.02)
    started: list[Classifier] = []

    def start(shelf: Shelf | None = None, encoder: WordEncoder | None = None) -> Classifier:
        started.append(Classifier(encoder or WordEncoder(), learn=True, shelf=shelf))
        return started[-1]

    yield start
    for classifier in started:
        classifier.close()


@pytest.fixture(scope="session")
def new_postgres_url() -> Iterator[Callable[[], str]]:
    # Imported here, since the driver is an extra.
    from tests.operations.postgres import new_database, postgres_server

    with postgres_server() as port:
        yield lambda: new_database(port)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.integration)])
def shelf(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Examples]:
    if request.param == "sqlite":
        engine = connect(f"sqlite:///{tmp_path / 'store.db'}")
    else:
        engine = connect(request.getfixturevalue("new_postgres_url")())
    metadata.create_all(engine, [learned_tasks, examples])
    yield Examples(engine)
    engine.dispose()
