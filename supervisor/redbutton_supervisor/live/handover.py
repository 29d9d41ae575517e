"""Passing the button from a person to a trigger fitted from their presses."""

import math
from collections.abc import Callable
from pathlib import Path

import msgspec

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.live.session import Session
from redbutton_supervisor.triggers.trigger import Trigger


class HandOver:
    """Fits while training waits, then lets training run at full speed."""

    def __init__(
        self,
        session: Session,
        path: Path,
        *,
        presses: int | None,
        minutes: float | None,
        attended: bool,
        has_trigger: bool,
    ) -> None:
        self.fitted: Trigger | None = None
        self.on_fitted: Callable[[Trigger], object] = bool
        self.path = path
        self.press_budget = presses
        self.seconds_budget = None if minutes is None else minutes * 60
        self._session = session
        self._attended = attended
        self._has_trigger = has_trigger
        self._even_without_trigger = False
        self._fitter = session.fitter(self._finish)
        self.close = self._fitter.close

    def check_budget(self) -> None:
        """Hand over, once, when the presses or the minutes are used up."""
        if len(self._session.labels) >= (self.press_budget or math.inf):
            self.press_budget = None
        elif self._session.watched_seconds >= (self.seconds_budget or math.inf):
            self.seconds_budget = None
        else:
            return
        self.start(even_without_trigger=not self._attended)

    def start(self, even_without_trigger: bool) -> None:
        session = self._session
        with session.gate.lock:
            if session.gate.mode != "watching":
                return
            session.gate.set_mode("fitting")
        nothing_to_add = self._has_trigger and not session.labels
        self._even_without_trigger = even_without_trigger or nothing_to_add
        self._fitter.start()

    def _finish(self, result: Trigger | RedbuttonError) -> None:
        session = self._session
        if isinstance(result, Trigger):
            try:
                result.save(self.path)
            except RedbuttonError as error:  # The log holds it all the same.
                session.notify("problem", str(error))
        with session.gate.lock:
            if session.gate.mode != "fitting":
                return
            if isinstance(result, RedbuttonError):
                session.event("no_trigger", reason=str(result))
                if not self._even_without_trigger:
                    session.notify("no_trigger", str(result))
                    session.gate.set_mode("watching")
                    return
                if session.labels or not self._has_trigger:
                    session.notify("problem", f"no trigger was fitted: {result}")
            self.fitted = result if isinstance(result, Trigger) else None
            self.press_budget = self.seconds_budget = None
            document = self.fitted and msgspec.Raw(self.fitted.to_json())
            session.event("hand_over", presses=len(session.labels), trigger=document)
            session.gate.set_mode("automatic")
        if self.fitted:
            self.on_fitted(self.fitted)
