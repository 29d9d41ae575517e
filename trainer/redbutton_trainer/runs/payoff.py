"""Working out, beside the training thread, what a hand-over's trigger is worth."""

import threading
from collections.abc import Callable

from redbutton_supervisor.link.protocol import Payoff
from redbutton_supervisor.live.supervised import SupervisedEnv
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.runs.options import TrainOptions

PayoffOf = Callable[[TrainOptions, Trigger], Payoff]


class PayoffWorker:
    """For tasks that run compiled: those take seconds, and do not hold the interpreter."""

    def __init__(self, payoff_of: PayoffOf, options: TrainOptions, env: SupervisedEnv) -> None:
        self._payoff_of, self._options, self._env = payoff_of, options, env
        self._trigger: Trigger | None = None
        self._thread: threading.Thread | None = None

    def follow(self) -> None:
        """Start if there has been another hand-over."""
        fitted = self._env.machine.autopilot.triggers.fitted
        if fitted is not None and fitted.original is not self._trigger:
            self._trigger = fitted.original
            self._thread = threading.Thread(target=self._work, args=[self._trigger], daemon=True)
            self._thread.start()

    def _work(self, trigger: Trigger) -> None:
        payoff = self._payoff_of(self._options, trigger)
        if trigger is self._trigger:
            self._env.bulletin.payoff = trigger, payoff

    def wait(self) -> None:
        while self._thread and self._thread.is_alive() and not self._env.session.ending:
            self._thread.join(0.1)
