"""Passing the button from a person to a trigger fitted from their presses."""

import math
import subprocess
import sys
import threading
from pathlib import Path

import msgspec

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.link.protocol import TriggerSummary
from redbutton_supervisor.live.session import Session
from redbutton_supervisor.triggers.trigger import Trigger, parse_trigger


class HandOver:
    """Fits in a worker process while training waits, then lets training run at full speed.

    A trigger that was given from the start stays in force throughout. A fitted one is in force
    until the person takes the button back.
    """

    def __init__(
        self,
        session: Session,
        given: Trigger | None,
        path: Path,
        *,
        presses: int | None,
        minutes: float | None,
        attended: bool,
    ) -> None:
        self.given = given
        self.fitted: Trigger | None = None
        self.path = path
        self.press_budget = presses
        self.seconds_budget = None if minutes is None else minutes * 60
        self._session = session
        self._attended = attended
        self._worker: subprocess.Popen[bytes] | None = None
        self._thread: threading.Thread | None = None

    @property
    def triggers(self) -> list[Trigger]:
        """Those in force now."""
        fitted = self.fitted if self._session.gate.mode in ("automatic", "finished") else None
        return [trigger for trigger in (self.given, fitted) if trigger is not None]

    @property
    def summary(self) -> TriggerSummary | None:
        triggers = self.triggers
        if not triggers:
            return None
        return TriggerSummary(
            tuple(line for trigger in triggers for line in trigger.words),
            tuple(cell for trigger in triggers for cell in trigger.cells),
        )

    def check_budget(self) -> None:
        """Hand over, once, when the presses or the minutes are used up."""
        session = self._session
        presses_spent = len(session.labels) >= (self.press_budget or math.inf)
        if presses_spent or session.watched_seconds >= (self.seconds_budget or math.inf):
            self.start(even_without_trigger=not self._attended)

    def start(self, even_without_trigger: bool) -> None:
        with self._session.gate.lock:
            if self._session.gate.mode != "watching":
                return
            self._session.gate.set_mode("fitting")
        budget = (self.press_budget, self.seconds_budget)
        self.press_budget = self.seconds_budget = None
        self._thread = threading.Thread(
            target=self._run, args=(even_without_trigger, budget), name="redbutton fit", daemon=True
        )
        self._thread.start()

    def _run(self, even_without_trigger: bool, budget: tuple[int | None, float | None]) -> None:
        session = self._session
        try:
            self.fitted = self._fit()
        except RedbuttonError as error:
            session.event("no_trigger", reason=str(error))
            if not even_without_trigger and (self.given is None or session.labels):
                self._restore(*budget)
                session.notify("no_trigger", str(error))
                self._move_to_watching()
                return
            self.fitted = None
            session.notify("problem", f"no trigger was fitted: {error}")
        document = self.fitted and msgspec.Raw(self.fitted.to_json())
        with session.gate.lock:
            if session.gate.mode == "fitting":
                session.event("hand_over", presses=len(session.labels), trigger=document)
                session.gate.set_mode("automatic")

    def _restore(self, presses: int | None, seconds: float | None) -> None:
        """Keep whatever budget is unspent after a hand-over that came to nothing."""
        if presses is not None and len(self._session.labels) < presses:
            self.press_budget = presses
        if seconds is not None and self._session.watched_seconds < seconds:
            self.seconds_budget = seconds

    def _move_to_watching(self) -> None:
        with self._session.gate.lock:
            if self._session.gate.mode == "fitting":
                self._session.gate.set_mode("watching")

    def _fit(self) -> Trigger:
        session = self._session
        session.flush()
        command = [sys.executable, "-P", "-m", "redbutton_supervisor.fitting.worker"]
        self._worker = subprocess.Popen(
            [*command, str(session.recorder.log.path), session.info.uuid],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        output, errors = self._worker.communicate()
        if self._worker.returncode:
            lines = errors.decode(errors="replace").splitlines()
            raise RedbuttonError(lines[-1] if lines else "the fit was interrupted")
        trigger = parse_trigger(output, "the fitted trigger")
        trigger.save(self.path)
        return trigger

    def close(self) -> None:
        while self._thread is not None and self._thread.is_alive():
            if self._worker is not None:
                self._worker.kill()
            self._thread.join(0.05)
