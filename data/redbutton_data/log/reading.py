"""Reading a session as evidence: what each operator saw and did, or its whole episodes."""

import itertools
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from redbutton_data.episodes import Dataset, Trajectory, Watch
from redbutton_data.errors import RedbuttonError
from redbutton_data.log.rows import SessionInfo
from redbutton_data.log.store import Log
from redbutton_data.spaces import Space

_STEPS = """
SELECT step, observation, action FROM steps WHERE session = ? AND episode = ? ORDER BY step
"""
_FRAMES = """
SELECT console, step, shown_at FROM frames
WHERE session = ? AND episode = ? AND watched ORDER BY console, step
"""
# Latest first, so that of several presses in one episode the earliest that stands is kept.
_PRESSES = """
SELECT episode, console_uuid, shown_step, pressed_at, retractions.stop IS NOT NULL AS undone
FROM stops LEFT JOIN retractions ON retractions.stop = stops.uuid
WHERE stops.session = ? AND is_label ORDER BY undone DESC, pressed_at DESC
"""
_ENDED_BY_ITSELF = """
SELECT episode, steps FROM episodes WHERE session = ? AND ending IN ('terminated', 'truncated')
"""


class _ReactionCheck(msgspec.Struct):
    operator: str
    seconds: list[float]


def _rows(blobs: tuple[bytes, ...], space: Space) -> NDArray[Any]:
    return np.frombuffer(b"".join(blobs), space.dtype).reshape(len(blobs), space.size)


def _trajectory(log: Log, session: SessionInfo, key: int, episode: int) -> Trajectory | None:
    """The episode from its start up to the first step that was not stored."""
    stored = [row for index, row in enumerate(log.query(_STEPS, key, episode)) if row[0] == index]
    if not stored:
        return None
    _, observations, actions = zip(*stored, strict=True)
    try:
        return Trajectory(
            _rows(observations, session.observation_space), _rows(actions[1:], session.action_space)
        )
    except (TypeError, ValueError) as error:
        raise RedbuttonError(f"{log.path}: episode {episode} is damaged: {error}") from error


def _dataset(session: SessionInfo) -> Dataset:
    space, actions = session.observation_space, session.action_space
    return Dataset(space, session.env_id, actions, sources=[f"session {session.uuid}"])


def read_presses(log: Log, session: SessionInfo) -> Dataset:
    """One `Watch` for each episode and console that showed it.

    An episode that a trigger, another operator or an undone press ended counts only up to its
    last frame: the operator may have been about to press. Automatic stops are never labels.
    """
    key, dataset = log.key(session.uuid), _dataset(session)
    consoles = {
        number: rest
        for number, *rest in log.query(
            "SELECT console, uuid, operator FROM consoles WHERE session = ?", key
        )
    }
    presses = {(episode, console): rest for episode, console, *rest in log.query(_PRESSES, key)}
    last_steps = dict(log.query(_ENDED_BY_ITSELF, key))
    watched = log.query("SELECT DISTINCT episode FROM frames WHERE session = ? AND watched", key)
    for (episode,) in sorted(watched):
        trajectory = _trajectory(log, session, key, episode)
        if trajectory is None:
            continue
        # A state that is not finite stops by itself, and would only spoil the fit.
        usable = np.isfinite(trajectory.states).all(axis=1)
        frames = [
            f for f in log.query(_FRAMES, key, episode) if f[1] < len(usable) and usable[f[1]]
        ]
        for console, group in itertools.groupby(frames, lambda frame: frame[0]):
            uuid, operator = consoles[console]
            _, steps, times = map(np.array, zip(*group, strict=True))
            until, pressed = float(times[-1]), False
            if (episode, uuid) in presses:
                shown_step, pressed_at, undone = presses[episode, uuid]
                # After a crash a press can outlive the frames that led to it.
                if not undone and shown_step in steps and pressed_at >= times[0]:
                    until, pressed = pressed_at, True
            elif last_steps.get(episode) == steps[-1]:
                until += session.hold_seconds
            seen = times <= until
            dataset.watches.append(
                Watch(operator, trajectory, steps[seen], times[seen], until, pressed)
            )
    checks = "SELECT detail FROM events WHERE session = ? AND kind = 'reaction_check'"
    for (detail,) in log.query(checks, key):
        check = msgspec.json.decode(detail, type=_ReactionCheck)
        dataset.reaction_checks.setdefault(check.operator, []).extend(check.seconds)
    return dataset


def read_demonstrations(log: Log, session: SessionInfo) -> Dataset:
    """The episodes that ended by themselves, drew no press, and are stored whole."""
    key, dataset = log.key(session.uuid), _dataset(session)
    pressed = {episode for episode, *_, undone in log.query(_PRESSES, key) if not undone}
    for episode, steps in sorted(log.query(_ENDED_BY_ITSELF, key)):
        trajectory = None if episode in pressed else _trajectory(log, session, key, episode)
        if trajectory and len(trajectory.states) > steps and np.isfinite(trajectory.states).all():
            dataset.demonstrations.append(trajectory)
    return dataset
