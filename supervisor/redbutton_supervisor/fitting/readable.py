"""Readable rules from presses: a table of discrete states, or a few faces of a box."""

import math

import numpy as np

from redbutton_data.episodes import Floats
from redbutton_data.scenes import Tile
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting.likelihood import LONGEST_REACTION, Evidence
from redbutton_supervisor.fitting.search import Part, choose, limit_part
from redbutton_supervisor.triggers.kinds.box import Box, Face, Side
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.rule import State
from redbutton_supervisor.triggers.trigger import Delay

_STATE_LOG_ODDS = -2.0
_HAZARDS = (Tile.HOLE, Tile.CLIFF, Tile.LAVA)
_HAZARD_LOG_ODDS = -0.5
_SURE_OF_A_STATE = 0.7
_MIRROR_PENALTY = 0.7


def fit_table(evidence: Evidence, space: Space) -> tuple[Table, list[Delay]]:
    """A part is one state seen shortly before a press, or on a map every hazard of one kind.

    Any other unseen state is allowed.
    """
    watches = evidence.watches
    before_press = [w.states[w.lags < LONGEST_REACTION] for w in watches if w.pressed]
    suspects = sorted({tuple(map(int, row)) for states in before_press for row in states.tolist()})
    index = {state: position for position, state in enumerate(suspects)}
    first = np.tile(evidence.never, (len(suspects), 1))
    for episode, watch in enumerate(watches):
        backwards = map(tuple, watch.states[::-1].tolist())
        first_frames = dict(zip(backwards, range(len(watch.times) - 1, -1, -1), strict=True))
        for state in first_frames.keys() & index.keys():
            first[index[state], episode] = evidence.starts[episode] + first_frames[state]
    parts = [Part(row[None], np.array([_STATE_LOG_ODDS])) for row in first]
    members: list[list[State]] = [[state] for state in suspects]
    for hazard in _HAZARDS:
        cells: list[State] = [(cell,) for cell, tile in enumerate(space.tiles) if tile == hazard]
        if index.keys() & cells:
            is_hazard = [np.isin(watch.states[:, 0], cells).astype(float) for watch in watches]
            entered = evidence.first_crossings(is_hazard, np.array([0.5]))
            parts.append(Part(entered, np.array([_HAZARD_LOG_ODDS])))
            members.append(cells)
    choice = choose(evidence, parts, sure=_SURE_OF_A_STATE)
    by_need = tuple(dict.fromkeys(state for part in choice.variants for state in members[part]))
    return Table(tuple(sorted(by_need)), "stop", spare=by_need), choice.delays


def fit_box(evidence: Evidence, start: list[Delay] | None = None) -> tuple[Box, list[Delay]]:
    """A part is one face, or a mirrored pair: people often object to tilt either way."""
    columns = [np.ascontiguousarray(watch.states.T, float) for watch in evidence.watches]
    everything = np.hstack(columns)
    scales = everything.std(axis=1)
    # A person cannot judge a value that jitters, so of two that fit alike the smooth one wins.
    jitter = np.hstack([np.diff(column) for column in columns]).var(axis=1)
    smoothness = scales**2 / np.maximum(jitter, 1e-4 * scales**2 + 1e-300)
    parts: list[Part] = []
    meanings: list[tuple[int, tuple[Side, ...], list[float]]] = []
    for index in np.flatnonzero(scales).tolist():
        values = [column[index] for column in columns]
        log_odds = math.log(smoothness[index] / smoothness.sum() / 2)
        options: dict[tuple[Side, ...], list[Floats]] = {("above",): values}
        options["below",] = [-episode for episode in values]
        if everything[index].min() < 0 < everything[index].max():
            options["above", "below"] = [abs(episode) for episode in values]
        for sides, signed in options.items():
            penalty = _MIRROR_PENALTY * (len(sides) - 1)
            part, limits = limit_part(evidence, signed, log_odds - penalty)
            parts.append(part)
            meanings.append((index, sides, limits.tolist()))

    choice = choose(evidence, parts, start)
    tightest: dict[tuple[int, Side], float] = {}
    for part_number, variant in choice.variants.items():
        index, sides, limits_tried = meanings[part_number]
        for side in sides:
            tightest[index, side] = min(limits_tried[variant], tightest.get((index, side), np.inf))
    faces = (
        Face(index, side, limit if side == "above" else -limit, float(scales[index]))
        for (index, side), limit in sorted(tightest.items())
    )
    return Box(tuple(faces)), choice.delays
