"""The background thread that stores labels, watches the shelf and refits models.

A model is a function of the shelf's examples alone. So replicas need not exchange models, and a restart loses none.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Collection

from cascadegate.learning.lesson import CAPACITY, compile_syllabus
from cascadegate.learning.model import Model
from cascadegate.learning.outbox import Outbox
from cascadegate.learning.shelf import Shelf, Version
from cascadegate.learning.tasks import MOST_TASKS, Task, Tasks

logger = logging.getLogger(__name__)

TICK = 0.1
SURVEY_EVERY = 1.0
TOUCH_EVERY = 300.0
STARTING_PATIENCE = 2.0
CLOSING_PATIENCE = 5.0

DUTY_CYCLE = 0.25
BURST = 3.0
"""CPU seconds that may be spent at once, as when a new replica loads its tasks."""
GROWTH = 0.07
IDLE_DUTY_CYCLE = 0.02
"""What a task may spend on refits for a mere trickle of labels."""

ESTABLISHED = 30
"""Labels from which a task's model may have earned a bar that a zero-shot guess must not inherit."""


def has_grown(fitted: int, stored: int) -> bool:
    return stored - fitted > GROWTH * min(fitted, CAPACITY)


class Trainer:
    def __init__(self, tasks: Tasks, shelf: Shelf, encoder: bytes) -> None:
        self.outbox = Outbox()
        self._tasks, self._shelf, self._encoder = tasks, shelf, encoder
        self._arrivals: deque[str] = deque(maxlen=MOST_TASKS)
        self._established: set[str] | None = None
        self._surveyed_at = self._touched_at = self._rested_at = float("-inf")
        self._failing: set[str] = set()
        self._started, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="cascadegate-trainer", daemon=True)
        self._thread.start()
        self._started.wait(STARTING_PATIENCE)

    def welcome(self, task: Task) -> None:
        self._arrivals.append(task.key)

    def is_loading(self, task: Task) -> bool:
        """Whether the task may have a model that this process has yet to fit."""
        return task.fitted is None and (self._established is None or task.key in self._established)

    def close(self) -> None:
        self._closing.set()
        self._thread.join(CLOSING_PATIENCE)

    def _run(self) -> None:
        self._attempt(self._survey)
        self._started.set()
        while not self._closing.wait(SURVEY_EVERY if self._failing else TICK):
            for step in (self._deliver, self._survey, self._refit):
                self._attempt(step)
        while self.outbox and self._attempt(self._deliver):
            pass

    def _attempt(self, step: Callable[[], None]) -> bool:
        name = step.__name__.strip("_")
        try:
            step()
        except Exception as error:
            # The error's text is left out, since it may quote features or the database's address.
            if name not in self._failing:
                logger.warning("The learner could not %s (%s), and will try again.", name, type(error).__name__)
            self._failing.add(name)
            return False
        self._failing.discard(name)
        return True

    def _deliver(self) -> None:
        self._arrivals.extend(self.outbox.deliver(self._shelf))

    def _survey(self) -> None:
        now = time.monotonic()
        changed = {self._arrivals.popleft() for _ in range(len(self._arrivals))}
        if now - self._surveyed_at >= SURVEY_EVERY:
            self._check(self._tasks.all().values())
            self._established = self._shelf.established(ESTABLISHED, 4 * MOST_TASKS)
            self._surveyed_at = now
        elif changed:
            self._check([task for key, task in self._tasks.all().items() if key in changed])
        if now - self._touched_at >= TOUCH_EVERY:
            since, self._touched_at = self._touched_at, now
            self._shelf.touch([key for key, task in self._tasks.all().items() if task.model and task.asked_at > since])

    def _check(self, tasks: Collection[Task]) -> None:
        versions = self._shelf.versions([task.key for task in tasks]) if tasks else {}
        for task in tasks:
            task.stored = versions.get(task.key)
            if task.fitted and (task.stored is None or task.stored.epoch != task.fitted.epoch):
                task.probation = ESTABLISHED if task.fitted.revision >= ESTABLISHED else 0
                task.model = task.fitted = None
                self._tasks.put(task)

    def _refit(self) -> None:
        due = [(task, task.stored) for task in self._tasks.all().values() if task.stored and _is_due(task, task.stored)]
        turn_ends = time.monotonic() + TICK
        for task, version in sorted(due, key=lambda entry: entry[0].fitted_at):
            now = time.monotonic()
            if now > turn_ends or self._rested_at - now > BURST / DUTY_CYCLE:
                return
            began = time.thread_time()
            try:
                self._fit(task, version)
            finally:
                task.fitted_at, task.fit_seconds = time.monotonic(), time.thread_time() - began
                self._rested_at = max(self._rested_at, now) + task.fit_seconds / DUTY_CYCLE

    def _fit(self, task: Task, version: Version) -> None:
        options, width = task.options.shape
        syllabus = compile_syllabus(self._shelf.read(task.key), self._encoder, width, options)
        task.model = Model(task.kind, task.options, syllabus) if len(syllabus.vectors) else None
        task.fitted = version
        self._tasks.put(task)


def _is_due(task: Task, stored: Version) -> bool:
    if task.fitted is None or has_grown(task.fitted.revision, stored.revision):
        return True
    return stored != task.fitted and time.monotonic() - task.fitted_at > task.fit_seconds / IDLE_DUTY_CYCLE
