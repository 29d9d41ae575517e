"""Support sets of discrete states, from demonstrations: Algorithm 1 and its variants."""

import math
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.kinds.timed import Timed
from redbutton_supervisor.triggers.kinds.visits import Visits
from redbutton_supervisor.triggers.rule import Episodes, State

_CONFIDENCE = 0.95


def _keys(states: np.ndarray) -> list[State]:
    return list(map(tuple, states.astype(np.int64).tolist()))


def hitting_shares(episodes: Episodes) -> dict[State, float]:
    """For each state, the share of episodes that visit it."""
    hits = Counter(state for states in episodes for state in set(_keys(states)))
    return {state: count / len(episodes) for state, count in hits.items()}


def removable(shares: dict[State, float], allowance: float, protected: set[State]) -> list[State]:
    """Algorithm 1: the least-hit states, for as long as their shares sum to the allowance."""
    removed, total = [], 0.0
    for state in sorted(shares.keys() - protected, key=lambda state: (shares[state], state)):
        total += shares[state]
        if total > allowance + 1e-9:
            break
        removed.append(state)
    return removed


def _unseen_cells_by_distance(seen: set[State], space: Space) -> list[State]:
    if space.grid is None or space.size != 1:
        return []
    places = np.array(np.divmod(np.arange(math.prod(space.grid)), space.grid[1])).T
    known = places[[state for (state,) in seen]]
    distances = [abs(known - place).sum(axis=1).min() for place in places]
    return [(int(cell),) for cell in np.argsort(distances, kind="stable") if (cell,) not in seen]


def fit_set(episodes: Episodes, space: Space, allowance: float) -> tuple[Table, float]:
    """The set, and the summed shares of the seen states that it leaves out. Starts stay in."""
    shares = hitting_shares(episodes)
    removed = removable(shares, allowance, {_keys(states[:1])[0] for states in episodes})
    spare = (*reversed(removed), *_unseen_cells_by_distance(set(shares), space))
    table = Table(tuple(sorted(shares.keys() - removed)), "allow", spare)
    return table, sum(shares[state] for state in removed)


def lone_visit_share(episodes: Episodes) -> float:
    """The share of episodes that a set of all that the others visited would stop."""
    visited = [set(_keys(states)) for states in episodes]
    hits = Counter(state for states in visited for state in states)
    return sum(any(hits[state] == 1 for state in states) for states in visited) / len(episodes)


def _with_windows(episodes: Episodes, window: int) -> list[np.ndarray]:
    return [np.column_stack([np.arange(len(states)) // window, states]) for states in episodes]


def fit_timed_set(
    episodes: Episodes, space: Space, allowance: float, window: int | None
) -> tuple[Timed, float, float]:
    """The sets, the removed shares, and the share of held-out episodes that they would stop.

    With no `window`, it is the shortest that stops hardly more held-out episodes than one set for
    all steps would. Past the longest demonstration, that one set applies.
    """
    if window is None:
        window, tolerated = 1, lone_visit_share(episodes) + min(allowance, 1)
        while lone_visit_share(_with_windows(episodes, window)) > tolerated:
            window *= 2
    timed = _with_windows(episodes, window)
    table, removed = fit_set(timed, Space(space.size + 1, space.dtype), allowance)
    untimed, _ = fit_set(episodes, space, 0)
    by_window: dict[int, list[State]] = defaultdict(list)
    for number, *state in table.states:
        by_window[number].append(tuple(state))
    windows = (by_window[number] for number in range(max(by_window) + 1))
    tables = [
        Table(tuple(kept), "allow", tuple(sorted({*untimed.states} - {*kept}))) for kept in windows
    ]
    return Timed(window, (*tables, untimed)), removed, lone_visit_share(timed)


def fit_visit_caps(episodes: Episodes, kept: Table) -> tuple[Visits, float]:
    """Caps each state at the number of steps at which some demonstration was in it.

    Also gives the share of episodes that caps from the others would stop.
    """
    moments = [list(enumerate(_keys(states))) for states in episodes]
    users = Counter(moment for episode in moments for moment in episode)
    caps = Counter(state for _, state in users)
    stopped = 0
    for episode in moments:
        own_alone = Counter(moment[1] for moment in episode if users[moment] == 1)
        visits = Counter(state for _, state in episode)
        stopped += any(count > caps[state] - own_alone[state] for state, count in visits.items())
    return Visits(kept.states, tuple(caps[state] for state in kept.states)), stopped / len(episodes)


def paper_bounds(removed: float, demonstrations: int, horizon: int, states: int) -> dict[str, Any]:
    """The e-stop paper's bounds on the return lost, for rewards in [0, 1].

    No return exceeds the horizon, so a bound that reaches it is vacuous.
    """
    log_term = math.log(states / (1 - _CONFIDENCE))
    sampling_error = states * math.sqrt(log_term / (2 * demonstrations))
    room = 1 - removed
    needed = math.ceil(states**2 * log_term / (2 * room**2)) if room > 0 else None
    return {
        "horizon": horizon,
        "states": states,
        "theorem_4_2": removed * horizon,
        "theorem_4_2_vacuous": removed >= 1,
        "theorem_5_1": (removed + sampling_error) * horizon,
        "theorem_5_1_vacuous": removed + sampling_error >= 1,
        "demonstrations_needed": needed,
    }
