"""What the user can do, and the state that every open page shows."""

import asyncio
import re
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Any

from nicegui import Event

from paratope.app import questions, saved
from paratope.app.examples import Example
from paratope.app.fitting import Underway, fitted
from paratope.app.options import is_series, reassigned
from paratope.app.result import FitResult
from paratope.app.source import SourceFile
from paratope.app.typed import preview_of, with_constants_written
from paratope.app.work import Work
from paratope.app.worker import StoppedError, Worker
from paratope.errors import InputError
from paratope.saving.workbench import Choices, ConstantChoices, Role

_SAVED = re.compile(rb'\s*\{\s*"paratope"')


class Change(Enum):
    """Each part of a page is built again only for some, so that no control loses the focus."""

    FILE = auto()
    ROWS = auto()
    FORMULA = auto()  # It was set for the user.
    PREVIEW = auto()
    ARRIVAL = auto()
    RESULTS = auto()
    SELECTION = auto()
    ANSWER = auto()
    AXES = auto()
    STATUS = auto()


_NEW_RESULT = Change.RESULTS, Change.SELECTION, Change.ANSWER, Change.STATUS


class Session:
    def __init__(self) -> None:
        self.changed, self.worker = Event[Change](), Worker()
        self.works: list[Work] = []  # A new file does not end the work on an earlier one.
        self.work = Work(SourceFile("", b""))
        self.underway: Underway | None = None
        self.file_error = self.fit_error = ""
        self.tab = "Data"
        self._is_stopping = False

    def tell(self, *changes: Change) -> None:
        for change in changes:
            self.changed.emit(change)

    async def open(self, name: str, data: bytes, choices: Choices | None = None) -> None:
        """A table, or saved work."""

        def opened() -> Work:
            new = Work(SourceFile(name, data), choices or Choices())
            new = saved.from_bytes(data, name) if _SAVED.match(data) else new
            new.read()
            if new.current:
                new.work_out(new.current)
            return new

        self.stop()
        try:
            new = await self.worker.run(opened)
        except InputError as error:
            self.refuse_file(str(error))
            return
        self.works = [*(each for each in self.works if each.overview.table or each.results), new]
        self.switch_to(new)

    async def open_example(self, example: Example) -> None:
        await self.open(example.file, example.data(), Choices(roles=example.roles or {}))

    def refuse_file(self, message: str) -> None:
        self.file_error = message
        self.tell(Change.STATUS)

    def switch_to(self, work: Work) -> None:
        self.stop()
        self.work, self.file_error, self.fit_error = work, "", ""
        self.tab = "Result" if work.current else "Data"
        self.tell(*Change)

    def choose(self, **changes: Any) -> None:
        self.work.choices = self.work.choices.model_copy(update=changes)

    async def choose_rows(self, **changes: Any) -> None:
        """Such choices change what is read."""
        self.choose(**changes)
        await self.worker.run(self.work.read)
        self.fit_error = ""
        self.tab = "Data" if self.work.overview.error else self.tab
        self.tell(Change.ROWS, Change.PREVIEW, Change.STATUS)

    async def set_role(self, name: str, role: Role) -> None:
        overview = self.work.overview
        overview.roles = reassigned(overview.roles, name, role)
        await self.choose_rows(roles=overview.roles)

    async def leave_out(self, lines: set[int]) -> None:
        """A typed formula that is on show is fitted again at once."""
        work, result, excluded = self.work, self.work.current, tuple(sorted(lines))
        is_up_to_date = result and not work.is_on_other_rows(result)
        await self.choose_rows(excluded=excluded)
        if result and is_up_to_date and result.choices.formula and not work.overview.error:
            choices = result.choices.model_copy(update={"excluded": excluded})
            await self._fit(lambda: choices, "Fitting", self.tab)

    async def type_formula(self, text: str) -> None:
        def preview(work: Work) -> None:
            if work.choices.formula == text:  # Or else a later key has overtaken it.
                work.preview = preview_of(work.source, work.settled)

        self.choose(formula=text)
        await self.worker.run(partial(preview, self.work))
        self.tell(Change.PREVIEW)

    async def set_formula(self, text: str, constants: dict[str, ConstantChoices]) -> None:
        self.choose(formula=text, constants=constants)
        await self.type_formula(text)
        self.tell(Change.FORMULA)

    def choose_constant(self, name: str, **changes: Any) -> None:
        constants = self.work.choices.constants
        own = constants.get(name, ConstantChoices()).model_copy(update=changes)
        self.choose(constants=constants | {name: own})

    async def search(self) -> None:
        choices = self.work.settled.model_copy(update={"formula": "", "constants": {}})
        what = "equations" if is_series(choices) else "a law"
        await self._fit(lambda: choices, f"Searching for {what}", "Result")

    async def fit_typed(self) -> None:
        if (work := self.work).choices.formula.strip():
            choices = partial(with_constants_written, work.source, work.settled)
            await self._fit(choices, "Fitting", "Result")

    def stop(self) -> None:
        if self.underway:
            self._is_stopping = True
            self.worker.stop()

    async def _fit(self, choices: Callable[[], Choices], stage: str, tab: str) -> None:
        if self.underway:
            return
        work, loop, seen = self.work, asyncio.get_running_loop(), 0

        def tell() -> None:
            nonlocal seen
            news = [Change.ARRIVAL] if len(underway.arrivals) > seen else []
            seen = len(underway.arrivals)
            loop.call_soon_threadsafe(partial(self.tell, *news, Change.STATUS))

        def job() -> None:
            with self.worker.stoppable():
                if self._is_stopping:
                    raise StoppedError
                result = fitted(work.source, choices(), underway)
            work.keep(result)

        self.underway = underway = Underway(stage, tell)
        self.fit_error, self._is_stopping, self.tab = "", False, tab
        self.tell(Change.STATUS)
        try:
            await self.worker.run(job)
        except StoppedError:
            if underway.arrivals:
                await self.worker.run(partial(work.keep, underway.arrivals[-1]))
        except InputError as error:
            self.fit_error = str(error)
        finally:
            self.underway = None
            self.tell(*_NEW_RESULT)

    def pick_arrival(self, at: int) -> None:
        if self.underway:
            self.underway.picked = self.underway.arrivals[at]
            self.tell(Change.SELECTION)

    async def show(self, result: FitResult) -> None:
        work = self.work
        if not result.contents:
            await self.worker.run(partial(work.work_out, result))
        work.current, self.fit_error = result, ""
        self.tell(*_NEW_RESULT)

    async def select(self, result: FitResult, key: str | None) -> None:
        def job(work: Work) -> None:
            result.selected = key
            work.work_out(result)

        await self.worker.run(partial(job, self.work))
        self.tell(Change.SELECTION, Change.ANSWER)

    async def ask(self, result: FitResult, kind: str, **changes: Any) -> None:
        result.asked = result.asked.model_copy(update=changes)
        result.answers[kind] = await self.worker.run(partial(questions.answer, result, kind))
        self.tell(Change.ANSWER)

    async def compare(self, result: FitResult, other: FitResult) -> None:
        both = {str(at): e for at, e in enumerate(self.work.results, 1) if e in (result, other)}
        answer = await self.worker.run(partial(questions.comparison, both))
        result.answers[questions.COMPARE] = answer
        self.tell(Change.ANSWER)
