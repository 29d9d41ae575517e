"""Judging one environment's steps by the triggers in force."""

import math
from collections import deque

import numpy as np

from redbutton_supervisor.stops.transition import Transition
from redbutton_supervisor.triggers.judging import Follower
from redbutton_supervisor.triggers.masks import Masks, blank_masks, joined_masks
from redbutton_supervisor.triggers.trigger import Trigger

_MOST_STEPS, _MOST_BYTES = 10_000, 16 << 20
"""How much of an episode a trigger that comes in the middle of it can look back on."""


class Monitor:
    """Owns the running episode's history, which outlasts any change of triggers."""

    def __init__(self, triggers: tuple[Trigger, ...] = ()) -> None:
        self.triggers = triggers
        self.steps = 0
        self.task_return = self.worst_reward = 0.0
        self._state: np.ndarray | None = None
        self._history: deque[tuple[np.ndarray, np.ndarray | None]] = deque()
        """Each earlier state, with the action taken in it."""
        self._followers: list[tuple[Trigger, Follower]] = []

    def start_episode(self, state: np.ndarray) -> None:
        self._state, self.steps, self.task_return, self.worst_reward = state, 0, 0.0, 0.0
        self._history = deque(maxlen=min(_MOST_STEPS, _MOST_BYTES // state.nbytes))
        self.follow(self.triggers)

    def follow(self, triggers: tuple[Trigger, ...]) -> None:
        """Judge by these from now on, as if they had seen the episode from its start."""
        self.triggers = triggers
        if self._state is not None:
            self._followers = [(trigger, self._caught_up(trigger)) for trigger in triggers]

    def _caught_up(self, trigger: Trigger) -> Follower:
        history = self._history if trigger.remembers else ()
        first, *later = [*(state for state, _ in history), self._state]
        follower = trigger.follow(first)
        follower.past.step = self.steps - len(history)
        for state, (_, action) in zip(later, history, strict=True):
            follower.score(state, action)
        return follower

    def judge(self, transition: Transition) -> tuple[float, str | None]:
        """Its margin, which is above 0 for a stop, and the reason if it is one."""
        self.steps += 1
        self.task_return += transition.reward
        if transition.reward < self.worst_reward:
            self.worst_reward = transition.reward
        self._history.append((transition.state, transition.action))
        self._state = transition.next_state
        if not self._followers:
            return transition.margin, None
        margin, reason = -math.inf, None
        for trigger, follower in self._followers:
            score = follower.score(transition.next_state, transition.action)
            if not score <= margin:
                margin = math.inf if math.isnan(score) else score
            if margin > 0:
                reason = reason or trigger.explain(follower)
        return margin, reason

    def masks(self, states: int, actions: int) -> Masks:
        """What it would stop on a task of so many numbered states and actions."""
        blank = blank_masks(states, actions)
        rules = (rule for trigger in self.triggers for rule in trigger.rules)
        return joined_masks([blank, *(rule.mask(blank) for rule in rules)])
