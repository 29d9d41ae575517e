"""Passing the button from a person to a trigger fitted from their presses."""

import math
from collections.abc import Callable

import msgspec

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.live.fitter import NoTrigger
from redbutton_supervisor.live.session import Session
from redbutton_supervisor.triggers.trigger import Trigger


class HandOver:
    """Fits while training waits, then lets training run at full speed."""

    def __init__(
        self, session: Session, *, presses: int | None, minutes: float | None, attended: bool
    ) -> None:
        self.on_fitted: Callable[[Trigger], object] = bool
        self.press_budget = presses
        self.seconds_budget = None if minutes is None else minutes * 60
        self._session = session
        self._attended = attended
        self._even_without_trigger = self._closed = False
        self._fitter = session.fitter(self._finish)

    @property
    def fitted(self) -> Trigger | None:
        """That of the latest hand-over."""
        enforced = self._session.triggers.fitted
        return enforced.trigger if enforced else None

    def check_budget(self) -> None:
        """Hand over, once, when the presses or the minutes are used up."""
        if len(self._session.labels) >= (self.press_budget or math.inf):
            self.press_budget = None
        elif self._session.watched_seconds >= (self.seconds_budget or math.inf):
            self.seconds_budget = None
        else:
            return
        self.start()

    def start(self, even_without_trigger: bool = False) -> None:
        session = self._session
        with session.gate.lock:
            if session.gate.mode != "watching" or session.evaluation or self._closed:
                return
            session.gate.set_mode("fitting")
            session.event("fitting")
            nothing_to_add = session.triggers.given is not None and not session.labels
            self._even_without_trigger = (
                even_without_trigger or nothing_to_add or not self._attended
            )
            self._fitter.start()

    def _finish(self, result: Trigger | RedbuttonError) -> None:
        session = self._session
        with session.gate.lock:
            if self._closed or session.gate.ending:
                return  # The log shows a fit that never ended, so resuming does it again.
            if isinstance(result, Trigger):
                self._complete(result)
                self.on_fitted(result)
            elif isinstance(result, NoTrigger):
                self._go_without(str(result))
            elif self._attended:
                session.event("fit_failed")
                session.notify("problem", f"the fit failed: {result}; you still have the button")
                session.gate.set_mode("watching")
            else:
                session.gate.end(RedbuttonError(f"the hand-over's fit failed: {result}"))

    def _go_without(self, reason: str) -> None:
        session = self._session
        session.event("no_trigger", reason=reason)
        if not self._even_without_trigger:
            session.notify("no_trigger", reason)
            session.gate.set_mode("watching")
            return
        if session.labels or session.triggers.given is None:
            session.notify("problem", f"no trigger was fitted: {reason}")
        self._complete(None)

    def _complete(self, fitted: Trigger | None) -> None:
        session = self._session
        self.press_budget = self.seconds_budget = None
        document = fitted and msgspec.Raw(fitted.to_json())
        session.trigger_event("hand_over", presses=len(session.labels), trigger=document)
        session.save_trigger()
        session.gate.set_mode("automatic")

    def close(self) -> None:
        """Abandon any fit. The triggers in force do not change after this."""
        with self._session.gate.lock:
            self._closed = True
        self._fitter.close()
