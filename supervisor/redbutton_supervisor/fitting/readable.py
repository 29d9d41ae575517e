"""Readable rules from presses: a table of discrete states, or a few faces of a box."""

import math
from typing import Literal

import numpy as np

from redbutton_data.episodes import Floats
from redbutton_supervisor.fitting.likelihood import Delay, Evidence
from redbutton_supervisor.fitting.search import Part, choose
from redbutton_supervisor.triggers.rules import Box, Face, Table

_LONGEST_REACTION = 2.5
_STATE_LOG_ODDS = -2.0
_START_STATE_LOG_ODDS = -12.0
_MOST_LIMITS = 128


def fit_table(evidence: Evidence) -> tuple[Table, list[Delay]]:
    """Only a state seen shortly before a press can be listed: an unseen one is allowed."""
    watches = evidence.watches
    before_press = [w.states[w.until - w.times < _LONGEST_REACTION] for w in watches if w.pressed]
    suspects = sorted({tuple(row) for states in before_press for row in states.tolist()})
    index = {state: position for position, state in enumerate(suspects)}
    first = np.tile(evidence.never, (len(suspects), 1))
    for episode, watch in enumerate(watches):
        states, frames = np.unique(watch.states, axis=0, return_index=True)
        for state, frame in zip(map(tuple, states.tolist()), frames, strict=True):
            if state in index:
                first[index[state], episode] = evidence.starts[episode] + frame
    starts = {tuple(watch.states[0].tolist()) for watch in watches}
    parts = [
        Part(row[None], _START_STATE_LOG_ODDS if state in starts else _STATE_LOG_ODDS)
        for state, row in zip(suspects, first, strict=True)
    ]
    choice = choose(evidence, parts)
    return Table(tuple(tuple(map(int, suspects[part])) for part in choice.variants)), choice.delays


def _limits(records: Floats) -> Floats:
    """Limits to try: between the extremes that episodes reached shortly before a press."""
    values = np.unique(records)
    if len(values) <= _MOST_LIMITS and not (values % 1).any():
        return values[1:] - 0.5  # Whole numbers may be codes: allow those that were never seen.
    if len(values) > _MOST_LIMITS:
        values = np.quantile(values, np.linspace(0, 1, _MOST_LIMITS))
    return (values[1:] + values[:-1]) / 2


def fit_box(evidence: Evidence) -> tuple[Box, list[Delay]]:
    watches = evidence.watches
    size = watches[0].states.shape[1]
    sides: tuple[tuple[Literal["above", "below"], int], ...] = (("above", 1), ("below", -1))
    parts, faces = [], []
    for side, sign in sides:
        # A face first fires where the running extreme passes it, which a binary search finds.
        records = [np.maximum.accumulate(sign * watch.states).T.copy() for watch in watches]
        before_press = np.hstack(
            [
                record[:, watch.until - watch.times < _LONGEST_REACTION]
                for record, watch in zip(records, watches, strict=True)
                if watch.pressed
            ]
        )
        for index in range(size):
            limits = _limits(before_press[index])
            if len(limits):
                frames = [record[index].searchsorted(limits, side="right") for record in records]
                parts.append(Part(np.array(frames).T + evidence.starts, -math.log(2 * size)))
                faces.append([Face(index, side, sign * float(limit)) for limit in limits])
    choice = choose(evidence, parts)
    return Box(tuple(faces[part][variant] for part, variant in choice.variants.items())), (
        choice.delays
    )
