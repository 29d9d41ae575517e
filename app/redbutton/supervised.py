"""The live button for a user's own training loop."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym

from redbutton.children import Child
from redbutton_data.files import DEFAULT_LOG
from redbutton_supervisor.simulated import SimulatedOperator
from redbutton_supervisor.supervised import Operator, SupervisedEnv
from redbutton_supervisor.triggers.trigger import Trigger, load_trigger
from redbutton_trainer.tasks import profile_for


class Supervised(SupervisedEnv):
    """Shows an environment in a console whose button stops the episode, and logs the session.

    Args:
        env: One environment, not a vector of them.
        db: The log.
        gamma: Your learner's discount, from which the stop's reward is worked out.
        operator: "console" for a person, "simulated" or a `SimulatedOperator`, or "none".
        window: Whether to open the console. If not, training waits for `redbutton console`.
        listen: HOST:PORT, to let consoles on other machines join with `invitation`.
        name: The operator's name in the log. The default is the login name.
        advice: The line that tells the operator what to stop.
        state_names: A name for each observed value, for a trigger to explain itself with.
        trigger: A trigger, or its file, that is in force from the start.
        stop_reward: What a stop pays, in place of the value that would be worked out.
        presses: Hand over after this many presses.
        minutes: Hand over after this long watching.
        grow_over: Widen a trigger's set until nothing is stopped, over this many steps.
        lift_at: Lift a trigger after this many steps.
        on_stall: If a trigger seems to make the task unsolvable: "stop" calls the operator back
            or raises `TriggerStalled`, "loosen" widens the trigger, and "continue" only logs it.
        patience: The steps without progress that count as a stall.
        speed: The pace while watched, as a multiple of real time.
        hold: Seconds that the last frame of an episode stays up, for a late press.
        keep_all: Log every step, not only watched ones and those that lead to a stop.
        seed: Seeds the simulated operator, and is logged.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        db: str | Path = DEFAULT_LOG,
        gamma: float = 0.99,
        *,
        operator: Operator | SimulatedOperator = "console",
        window: bool = True,
        name: str | None = None,
        advice: str | None = None,
        state_names: Sequence[str] | None = None,
        trigger: Trigger | str | Path | None = None,
        **options: Any,
    ) -> None:
        self._console: Child | None = None
        profile = profile_for(env)
        profile = replace(
            profile,
            advice=advice or profile.advice,
            state_names=tuple(state_names or profile.state_names),
        )
        if isinstance(trigger, str | os.PathLike):
            trigger = load_trigger(trigger)
        super().__init__(
            env, db, gamma, operator=operator, trigger=trigger, profile=profile, **options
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
