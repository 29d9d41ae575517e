"""Fitting the session's presses in a worker process."""

import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.triggers.trigger import Trigger, parse_trigger


class Fitter:
    """Runs one fit at a time, and hands its trigger or its error to `done` in another thread.

    `prepare` runs first, in that thread, to bring the log up to date.
    """

    def __init__(
        self,
        log: Path,
        session: str,
        done: Callable[[Trigger | RedbuttonError], None],
        *,
        background: bool = False,
        prepare: Callable[[], object] = bool,
    ) -> None:
        self._arguments = (str(log), session)
        self._prepare = prepare
        self._done = done
        self._niceness = 19 if background else 0  # The picture and the learner come first.
        self._worker: subprocess.Popen[bytes] | None = None
        self._thread: threading.Thread | None = None

    @property
    def busy(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self) -> None:
        self._thread = threading.Thread(target=self._run, name="redbutton fit", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        try:
            result: Trigger | RedbuttonError = self._fit()
        except (RedbuttonError, OSError) as error:
            result = RedbuttonError(str(error))
        self._done(result)

    def _fit(self) -> Trigger:
        self._prepare()
        command = [sys.executable, "-P", "-m", "redbutton_supervisor.fitting.worker"]
        worker = self._worker = subprocess.Popen(
            [*command, *self._arguments, str(self._niceness)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        output, errors = worker.communicate()
        if worker.returncode:
            lines = errors.decode(errors="replace").splitlines()
            raise RedbuttonError(lines[-1] if lines else "the fit was interrupted")
        return parse_trigger(output, "the fitted trigger")

    def close(self) -> None:
        while self._thread is not None and self.busy:
            if self._worker is not None:
                self._worker.kill()
            self._thread.join(0.05)
