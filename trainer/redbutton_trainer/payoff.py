"""Showing an operator what their presses bought, on a task where that takes only seconds."""

import math
import threading

from msgspec.structs import replace

from redbutton_supervisor.link.protocol import Band, Payoff
from redbutton_supervisor.live.session import Session
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.settings import TrainSettings

_SEEDS = 30


def payoff_of(settings: TrainSettings, trigger: Trigger) -> Payoff:
    from redbutton_trainer.experiments.comparison import compare  # Slow, and seldom needed.
    from redbutton_trainer.experiments.sweep import Sweep

    result = compare(
        replace(settings, steps=None, eval_episodes=None), trigger, Sweep(jobs=1), _SEEDS
    )
    arms = result.with_trigger, result.without_trigger
    helped, plain = (
        f"{steps:,.0f}"
        if (steps := arm.steps_to_target.value) < math.inf
        else f"over {result.steps:,}"
        for arm in arms
    )
    return Payoff(
        result.verdict,
        f"A good policy takes {helped} steps with it, and {plain} without.",
        f"{_SEEDS} fresh runs each way. The curves are the policy's value on the task without "
        "stops. Good is 80% of the way to the best.",
        tuple(result.with_trigger.curve.x),
        *(Band(*map(tuple, (arm.curve.mean, arm.curve.low, arm.curve.high))) for arm in arms),
    )


class PayoffWorker:
    """Compares beside the training thread: the compiled runs do not hold the interpreter."""

    def __init__(self, settings: TrainSettings, session: Session) -> None:
        self._settings, self._session = settings, session
        self._thread: threading.Thread | None = None

    def start(self, trigger: Trigger) -> None:
        def work() -> None:
            payoff = payoff_of(self._settings, trigger)
            if self._thread is threading.current_thread():  # Else a later hand-over has come.
                self._session.payoff = payoff

        self._session.payoff = None
        self._thread = threading.Thread(target=work, name="redbutton payoff", daemon=True)
        self._thread.start()

    def wait(self) -> None:
        while self._thread and self._thread.is_alive() and not self._session.gate.ending:
            self._thread.join(0.1)
