"""Reading from the log what each operator saw and did."""

import itertools

import numpy as np

from redbutton_data.episodes import Watch
from redbutton_data.log.rows import SessionInfo
from redbutton_data.log.store import Log

_FRAMES = """
SELECT frames.episode, console, step, shown_at, observation
FROM frames JOIN steps USING (session, episode, step)
WHERE session = ? AND watched ORDER BY frames.episode, console, step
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


def read_watches(log: Log, session: SessionInfo) -> list[Watch]:
    """One `Watch` for each episode and console that showed it.

    An episode that a trigger, another operator or an undone press ended counts only up to its
    last frame: the operator may have been about to press. Automatic stops are never labels.
    """
    key = log.key(session.uuid)
    consoles = {
        number: (uuid, operator)
        for number, uuid, operator in log.query(
            "SELECT console, uuid, operator FROM consoles WHERE session = ?", key
        )
    }
    presses = {(episode, console): rest for episode, console, *rest in log.query(_PRESSES, key)}
    last_steps = dict(log.query(_ENDED_BY_ITSELF, key))
    space = session.observation_space

    watches = []
    for (episode, console), group in itertools.groupby(log.query(_FRAMES, key), lambda r: r[:2]):
        uuid, operator = consoles[console]
        _, _, steps, shown_at, observations = zip(*group, strict=True)
        states = np.frombuffer(b"".join(observations), space.dtype).reshape(-1, space.size)
        times = np.array(shown_at)
        until, pressed = float(times[-1]), False
        if (episode, uuid) in presses:
            shown_step, pressed_at, undone = presses[episode, uuid]
            # After a crash a press can outlive the frames that led to it.
            if not undone and shown_step <= steps[-1] and pressed_at >= times[0]:
                until, pressed = pressed_at, True
        elif last_steps.get(episode) == steps[-1]:
            until += session.hold_seconds
        seen = times <= until
        watches.append(
            Watch(operator, states[seen].astype(np.float64), times[seen], until, pressed)
        )
    return watches
