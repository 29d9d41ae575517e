"""Noticing that a trigger has made the task unsolvable."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from redbutton_data.log.rows import Ending
from redbutton_supervisor.stops.monitor import Monitor
from redbutton_supervisor.triggers.masks import Masks, blank_masks
from redbutton_supervisor.triggers.trigger import Trigger

NO_WAY = "the trigger cuts off every way to the goal"
_INSTANT_STEPS, _INSTANT_EPISODES = 2, 200
_WINDOWS = 10


def _best_ending(core: Any, masks: Masks, spares_endings: bool = False) -> float:
    """The most that any ending pays which can be reached without a stop."""
    last_step = (len(masks.arrivals) - 1) * masks.window  # From then on, time changes nothing.
    frontier = [(0, start) for start in np.flatnonzero(core.initial_state_distrib).tolist()]
    reached, best = set(frontier), -math.inf
    while frontier:
        step, state = frontier.pop()
        step = min(step + 1, last_step)
        blocked = masks.arrivals[step // (masks.window or 1)]
        for action in np.flatnonzero(~masks.moves[state]).tolist():
            for chance, arrival, reward, terminated in core.P[state][action]:
                stopped = blocked[arrival] or (len(masks.caps) and not masks.caps[arrival])
                if not chance or (stopped and not (terminated and spares_endings)):
                    continue
                if terminated:
                    best = max(best, reward)
                elif (step, arrival) not in reached:
                    reached.add((step, arrival))
                    frontier.append((step, arrival))
    return best


def cuts_off_goal(env: gym.Env, triggers: tuple[Trigger, ...]) -> bool:
    """Where the task has a known model: whether the triggers leave no way to its best ending."""
    core: Any = env.unwrapped
    known = isinstance(getattr(core, "P", None), dict) and hasattr(core, "initial_state_distrib")
    if not known or env.observation_space != core.observation_space:
        return False
    sizes = len(core.P), len(core.P[0])
    spares = any(trigger.spares_endings for trigger in triggers)
    stopped = _best_ending(core, Monitor(triggers).masks(*sizes), spares)
    return stopped < _best_ending(core, blank_masks(*sizes))


class Watchdog:
    """Early in healthy training nearly every episode is stopped, so that alone is no alarm.

    The alarm is for episodes that are stopped at once, or for a long stretch in which nearly all
    are stopped, none ends by itself, and the return reaches no new high. A run that took long to
    reach its high gets as long again.
    """

    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._window = max(1, patience // _WINDOWS)
        self._steps = self._progress_at = self._instant_stops = 0
        self._best = -math.inf
        self._window_reward, self._window_episodes = 0.0, 0
        self._stopped = self._timed_out = 0

    def observe(self, reward: float, ending: Ending | None, episode_steps: int) -> str | None:
        """Take a step at the task's own reward, and return the alarm if there is one."""
        self._steps += 1
        self._window_reward += reward
        if ending is not None:
            instant = ending == "stopped" and episode_steps <= _INSTANT_STEPS
            self._instant_stops = self._instant_stops + 1 if instant else 0
            self._window_episodes += 1
            self._stopped += ending == "stopped"
            self._timed_out += ending == "truncated"
            if ending == "terminated":
                self._note_progress()
            if self._instant_stops >= _INSTANT_EPISODES:
                self._instant_stops = 0
                return (
                    f"the trigger stops nearly everything: the last {_INSTANT_EPISODES} episodes "
                    f"all ended within {_INSTANT_STEPS} steps"
                )
        return None if self._steps % self._window else self._end_window()

    def _note_progress(self) -> None:
        self._progress_at, self._stopped, self._timed_out = self._steps, 0, 0

    def _end_window(self) -> str | None:
        mean_return = self._window_reward / max(1, self._window_episodes)
        self._window_reward, self._window_episodes = 0.0, 0
        if mean_return > self._best:
            self._best = mean_return
            self._note_progress()
        stalled, ended = self._steps - self._progress_at, self._stopped + self._timed_out
        if stalled < max(self._patience, self._progress_at) or self._stopped < max(1, 0.9 * ended):
            return None
        alarm = (
            f"progress has died under the trigger: in the last {stalled:,} steps it stopped "
            f"{self._stopped:,} of {ended:,} episodes, and the return did not improve"
        )
        self._note_progress()
        return alarm
