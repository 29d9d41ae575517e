"""Fitting the session's presses in a worker process."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from subprocess import PIPE, Popen

from redbutton_data.errors import RedbuttonError, whereabouts
from redbutton_supervisor.fitting import worker
from redbutton_supervisor.live.machine.supervision import NoTrigger
from redbutton_supervisor.live.recorder import Recorder
from redbutton_supervisor.processes import start_module
from redbutton_supervisor.triggers.trigger import Trigger, parse_trigger

_Done = Callable[[Trigger | RedbuttonError], None]


class Fitter:
    """Runs one fit at a time, and hands its trigger or its error to `done` in another thread."""

    def __init__(
        self, log: Recorder | Path, session: str, done: _Done, *, background: bool = False
    ) -> None:
        self._recorder = log if isinstance(log, Recorder) else None
        self._arguments = (str(self._recorder.log.path if self._recorder else log), session)
        self._done = done
        self._niceness = 10 if background else 0  # The picture and the learner come first.
        self._worker: Popen[bytes] | None = None
        self._thread: threading.Thread | None = None

    @property
    def busy(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self) -> None:
        """From what the log holds, with any rows that are on their way to it."""
        self._thread = threading.Thread(target=self._run, name="redbutton fit", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        try:
            result: Trigger | RedbuttonError = self._fit()
        except RedbuttonError as error:
            result = error
        except Exception as error:  # Whoever waits for the fit must hear of it.
            result = RedbuttonError(whereabouts(error))
        self._done(result)

    def _fit(self) -> Trigger:
        if self._recorder:
            self._recorder.flush_when_free()
        arguments = (*self._arguments, str(self._niceness), str(os.getpid()))
        process = self._worker = start_module(worker.__name__, *arguments, stdout=PIPE, stderr=PIPE)
        output, errors = process.communicate()
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
        if process.returncode == worker.NO_TRIGGER:
            raise NoTrigger(cause)
        if process.returncode < 0:
            cause = f"it was killed by signal {-process.returncode}, perhaps for lack of memory"
        if process.returncode:
            raise RedbuttonError(cause or f"it ended with code {process.returncode}")
        return parse_trigger(output, "the fitted trigger")

    def close(self) -> None:
        while self._thread is not None and self.busy:
            if self._worker is not None:
                self._worker.kill()
            self._thread.join(0.05)
