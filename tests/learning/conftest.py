import os
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from sqlalchemy import Engine, text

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


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.integration)])
def engine(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Engine]:
    if request.param == "sqlite":
        engine = connect(f"sqlite:///{tmp_path / 'store.db'}")
        yield engine
    else:
        engine = connect(os.environ.get("CASCADE_TEST_POSTGRES") or pytest.skip("CASCADE_TEST_POSTGRES is not set"))
        schema = f"test_{uuid.uuid4().hex}"
        with engine.begin() as connection:
            connection.execute(text(f"CREATE SCHEMA {schema}"))
        yield engine.execution_options(schema_translate_map={None: schema})
        with engine.begin() as connection:
            connection.execute(text(f"DROP SCHEMA {schema} CASCADE"))
    engine.dispose()


@pytest.fixture
def shelf(engine: Engine) -> Examples:
    metadata.create_all(engine, [learned_tasks, examples])
    return Examples(engine)
