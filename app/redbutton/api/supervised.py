"""The live button for a user's own training loop."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym

from redbutton.children import Child
from redbutton_data.files import DEFAULT_LOG
from redbutton_supervisor.live.supervised import SupervisedEnv
from redbutton_supervisor.options import Operator, SessionOptions
from redbutton_supervisor.signals.sensor import OwnSignals
from redbutton_supervisor.simulated import SimulatedOperator
from redbutton_supervisor.triggers.trigger import Trigger, as_trigger
from redbutton_trainer.tasks.catalogue import profile_for


class Supervised(SupervisedEnv):
    """Shows an environment in a console whose button stops the episode, and logs the session.

    Args:
        env: One environment, not a vector of them.
        db: The log.
        gamma: Your learner's discount, from which the stop's reward is worked out.
        operator: "console" for a person, "simulated" or a `SimulatedOperator`, or "none".
        window: Whether to open the console. If not, training waits for `redbutton console`.
        name: The operator's name in the log. The default is the login name.
        advice: The line that tells the operator what to stop.
        state_names: A name for each observed value, for a trigger to explain itself with.
        signals: More numbers for a trigger to read: by name, a function of the environment.
        trigger: A trigger, or its file, that is in force from the start.
        options: Those of `redbutton train` that concern supervising, with underscores, such as
            `presses`, `reasons`, `listen` and `keep_all`. `SessionOptions` lists them all.
    """

    def __init__(
        self,
        env: gym.Env,
        db: str | Path = DEFAULT_LOG,
        gamma: float = 0.99,
        *,
        operator: Operator | SimulatedOperator = "console",
        window: bool = True,
        name: str | None = None,
        advice: str | None = None,
        state_names: Sequence[str] | None = None,
        signals: OwnSignals | None = None,
        trigger: Trigger | str | Path | None = None,
        **options: Any,
    ) -> None:
        self._console: Child | None = None
        simulated = operator if isinstance(operator, SimulatedOperator) else None
        who = "simulated" if simulated else operator
        chosen = SessionOptions.of(db=str(db), operator=who, **options)
        profile = profile_for(env)
        names = tuple(state_names or profile.state_names)
        profile = replace(profile, advice=advice or profile.advice, state_names=names)
        given = None if trigger is None else as_trigger(trigger)
        super().__init__(
            env, gamma, chosen, profile, trigger=given, simulated=simulated, signals=signals
        )
        if self.address and window:
            self._console = Child("redbutton.console", self.address, name or "")
        if self.invitation or (self.address and not window):
            print(f"redbutton: training waits for `{self.how_to_join()}`", file=sys.stderr)

    def finish(self, results: Sequence[str] = ()) -> None:
        console, self._console = self._console, None
        try:
            super().finish(results)
        finally:
            if console is not None:
                console.end()
