import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cascadegate.learning.shelf import Example, MemoryShelf, Shelf
from cascadegate.store.examples import Examples


def numbered(start: int, stop: int, human: bool = False) -> list[Example]:
    return [Example(str(number).encode(), b"\0\xff", human) for number in range(start, stop)]


@pytest.fixture(params=["sql", "memory"])
def any_shelf(request: pytest.FixtureRequest, shelf: Examples) -> Shelf:
    return shelf if request.param == "sql" else MemoryShelf()


def test_a_task_keeps_its_newest_examples_in_order(any_shelf: Shelf) -> None:
    any_shelf.add("task", numbered(0, 250), keep=300)
    any_shelf.add("task", numbered(250, 400), keep=300)
    assert any_shelf.read("task") == numbered(100, 400)
    assert any_shelf.versions(["task", "other"])["task"].revision == 400
    assert any_shelf.read("other") == []


def test_the_flagships_labels_never_push_out_a_persons(any_shelf: Shelf) -> None:
    any_shelf.add("task", numbered(0, 2, human=True), keep=3)
    any_shelf.add("task", numbered(2, 10), keep=3)
    assert any_shelf.read("task") == numbered(7, 10) + numbered(0, 2, human=True)


def test_established_tasks_are_the_latest_with_enough_examples(any_shelf: Shelf) -> None:
    for key, count in [("old", 5), ("new", 5), ("small", 4)]:
        any_shelf.add(key, numbered(0, count), keep=10)
    assert any_shelf.established(5, limit=9) == {"old", "new"}
    assert any_shelf.established(5, limit=1) == {"new"}


def test_a_task_that_is_begun_again_has_a_new_epoch(shelf: Examples) -> None:
    shelf.add("task", numbered(0, 3), keep=10)
    shelf.add("other", numbered(0, 3), keep=10)
    before = shelf.versions(["task"])["task"]
    assert shelf.forget("task")
    assert not shelf.forget("task")
    assert shelf.keys() == ["other"]
    shelf.add("task", numbered(5, 8), keep=10)
    assert shelf.read("task") == numbered(5, 8)
    assert shelf.versions(["task"])["task"].epoch != before.epoch


def test_expiry_spares_tasks_that_were_taught_or_used_since(shelf: Examples) -> None:
    for key in ("idle", "taught", "used"):
        shelf.add(key, numbered(0, 1), keep=10)
    moment = time.time()
    shelf.add("taught", numbered(1, 2), keep=10)
    shelf.touch(["used"])
    assert shelf.expire(moment) == 1
    assert shelf.keys() == ["taught", "used"]
    assert shelf.read("idle") == []


def test_writers_that_race_lose_nothing(shelf: Examples) -> None:
    with ThreadPoolExecutor(3) as writers:
        list(writers.map(lambda at: shelf.add("task", numbered(at, at + 5), keep=1000), range(0, 100, 5)))
    assert sorted(int(example.lesson) for example in shelf.read("task")) == list(range(100))
    assert shelf.versions(["task"])["task"].revision == 100


def test_a_full_memory_shelf_forgets_the_idlest_task() -> None:
    shelf = MemoryShelf(capacity=10)
    for key in "abc":
        shelf.add(key, numbered(0, 4), keep=10)
    assert set(shelf.versions("abc")) == {"b", "c"}
