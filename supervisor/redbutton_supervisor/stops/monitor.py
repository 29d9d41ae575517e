"""Judging one environment's steps by the triggers in force."""

import math
from collections import deque

from redbutton_supervisor.signals.sensor import Sensor
from redbutton_supervisor.stops.transition import Transition
from redbutton_supervisor.triggers.judging import Follower
from redbutton_supervisor.triggers.masks import Masks, blank_masks, joined_masks
from redbutton_supervisor.triggers.trigger import Trigger

_MOST_STEPS, _MOST_BYTES = 10_000, 16 << 20
"""How much of an episode a trigger that comes in the middle of it can look back on."""


class Monitor:
    """Owns the running episode's history, which outlasts any change of triggers.

    Without a sensor, it can judge only triggers on the observation.
    """

    def __init__(self, triggers: tuple[Trigger, ...] = (), sensor: Sensor | None = None) -> None:
        self.triggers, self.sensor = triggers, sensor
        self.steps = 0
        self.task_return = self.worst_reward = 0.0
        self._opening: list[Transition] = []
        """The reset and the first step, which a rule may measure from."""
        self._history: deque[Transition] = deque()
        self._followers: list[tuple[Trigger, Follower]] = []
        self._paced: list[Trigger] | None = None

    def start_episode(self, reset: Transition) -> None:
        self.steps, self.task_return, self.worst_reward = 0, 0.0, 0.0
        size = reset.next_state.nbytes
        self._opening, self._history = (
            [reset],
            deque(maxlen=min(_MOST_STEPS, 1 + _MOST_BYTES // size)),
        )
        self.follow(self.triggers)

    def follow(self, triggers: tuple[Trigger, ...]) -> None:
        """Judge by these from now on, as if they had seen the episode from its start."""
        if triggers is not self.triggers or self._paced is None:
            self.triggers, self._paced = triggers, list(map(self._at_own_rate, triggers))
        if self._opening:
            self._followers = [(trigger, self._caught_up(trigger)) for trigger in self._paced]

    def _at_own_rate(self, trigger: Trigger) -> Trigger:
        if self.sensor is None or not trigger.window:
            return trigger
        return trigger.at_rate(self.sensor.step_seconds)

    def _signals(self, trigger: Trigger, step: Transition) -> dict[str, float] | None:
        if self.sensor is None or not trigger.inputs:
            return None
        taken = (step.snapshot, step.numbers, step.action, step.reward)
        return self.sensor.read(trigger.inputs, *taken)

    def _caught_up(self, trigger: Trigger) -> Follower:
        first, *later = self._opening
        follower = trigger.follow(first.next_state, self._signals(trigger, first))
        for step in (*later, *self._history) if trigger.remembers else ():
            follower.score(step.next_state, step.action, self._signals(trigger, step))
        follower.past.step = self.steps
        return follower

    def judge(self, transition: Transition) -> tuple[float, str | None]:
        """Its margin, which is above 0 for a stop, and the reason if it is one."""
        self.steps += 1
        self.task_return += transition.reward
        if transition.reward < self.worst_reward:
            self.worst_reward = transition.reward
        (self._history if self.steps > 1 else self._opening).append(transition)
        if not self._followers:
            return transition.margin, None
        margin, reason = -math.inf, None
        for trigger, follower in self._followers:
            signals = self._signals(trigger, transition) if trigger.inputs else None
            score = follower.score(transition.next_state, transition.action, signals)
            if transition.terminated and trigger.spares_endings and score < math.inf:
                score = min(score, 0.0)
            margin = max(margin, score)
            if score > 0:
                reason = reason or trigger.explain(follower)
        return margin, reason

    def masks(self, states: int, actions: int) -> Masks:
        """What it would stop on a task of so many numbered states and actions."""
        blank = blank_masks(states, actions)
        rules = (rule for trigger in self.triggers for rule in trigger.rules)
        masks = joined_masks([blank, *(rule.mask(blank) for rule in rules)])
        spares = any(trigger.spares_endings for trigger in self.triggers)
        return masks._replace(exact=False) if spares else masks
