"""Judging an episode that is over, or a stretch from the middle of one."""

import math
from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np

from redbutton_data.episodes import Dataset, Floats, Trajectory
from redbutton_data.errors import RedbuttonError
from redbutton_data.signals.signal import Signal
from redbutton_supervisor.triggers.trigger import Trigger


def _lacks(names: Container[str], signal: Signal) -> bool:
    return not (signal.optional or signal.name in names)


def check_inputs(trigger: Trigger, dataset: Dataset) -> None:
    """Refuse data that hold no trace of a signal that it reads."""
    held = {name for s in dataset.signals for name in (s.name, s.name.removeprefix("info."))}
    stored = (s for s in trigger.inputs if s.source not in ("action", "reward"))
    if missing := ", ".join(repr(signal.name) for signal in stored if _lacks(held, signal)):
        raise RedbuttonError(f"the trigger reads {missing}, which these episodes do not hold")


def _usable(trigger: Trigger, episode: Trajectory) -> Trigger:
    """Less the rules on what this one lacks, as an older session may."""
    held = episode.read(trigger.inputs)
    rules = [r for r in trigger.rules if not any(_lacks(held, signal) for signal in r.inputs)]
    return trigger if len(rules) == len(trigger.rules) else replace(trigger, rules=rules)


def _arguments(trigger: Trigger, episode: Trajectory) -> tuple[Any, Any, dict[str, Any]]:
    """States, actions and signals, after those of the episode's start if that is needed."""
    states, actions, signals = episode.states, episode.actions, episode.read(trigger.inputs)
    if episode.start is None or not trigger.reads_start:
        return states, actions, signals
    opening = episode.start.read(trigger.inputs)
    signals = {n: np.append(opening.get(n, c)[:2], c) for n, c in signals.items()}
    if actions is not None and episode.start.actions is not None:
        taken = episode.start.actions[:1]
        actions = np.concatenate([taken, taken, actions])
    return np.concatenate([episode.start.states[:2], states]), actions, signals


def scores_of(trigger: Trigger, episode: Trajectory) -> Floats:
    """A score for each state. It is NaN where the past that the trigger reads was not stored."""
    trigger = _usable(trigger, episode)
    scores = trigger.scores(*_arguments(trigger, episode))[-len(episode.states) :]
    scores[np.isnan(scores)] = np.inf
    if episode.first_step and trigger.reads_start and episode.start is None:
        scores[:] = np.nan
    elif episode.first_step and (trigger.window or trigger.inputs):
        scores[: 1 + math.ceil(trigger.window / (trigger.step_seconds or 1))] = np.nan
    return scores


def explain_at(trigger: Trigger, episode: Trajectory, step: int) -> str:
    """Why it stops that state."""
    trigger = _usable(trigger, episode)
    states, actions, signals = _arguments(trigger, episode)
    last = step + len(states) - len(episode.states)
    first = 0 if trigger.remembers else last
    follower = trigger.follow(states[first], {n: column[first] for n, column in signals.items()})
    for at in range(first + 1, last + 1):
        now = {name: column[at] for name, column in signals.items()}
        follower.score(states[at], None if actions is None else actions[at - 1], now)
    return trigger.explain(follower)
