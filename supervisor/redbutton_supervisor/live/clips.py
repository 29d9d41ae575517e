"""Finding, in unwatched training, the clips that a trigger is least sure of."""

from typing import Any, NamedTuple

import numpy as np

from redbutton_data.scenes import Snapshot
from redbutton_supervisor.live.machine.episodes import Episode
from redbutton_supervisor.live.machine.looks import Clip
from redbutton_supervisor.stops.transition import Transition
from redbutton_supervisor.triggers.trigger import Trigger

_BEFORE_SECONDS, _AFTER_SECONDS = 1.5, 2.5
_CLEARLY_NEW = 0.5
"""A long run always strays a little beyond what was watched."""
_FEWEST_CLIPS, _MOST_CLIPS = 2, 6
_ENOUGH_EPISODES, _ENOUGH_STEPS, _MOST_BYTES = 12, 3000, 64 << 20
_LONGEST_EPISODE = _ENOUGH_STEPS // _FEWEST_CLIPS
"""Of a longer one, only so many first steps are held."""


class Moment(NamedTuple):
    transition: Transition
    snapshot: Snapshot
    verdicts: list[Any]
    """A simulated operator's, which may read an environment that will have moved on."""


class _Candidate(NamedTuple):
    novelty: float
    clip: Clip
    moments: list[Moment]


class ClipFinder:
    """No press speaks for a state unlike all that were watched, so those are what it shows."""

    def __init__(self) -> None:
        self.moments: dict[int, list[Moment]] = {}
        """For the episode of each clip on offer, from its reset."""
        self.forget()

    def forget(self) -> None:
        """What it has gathered towards the next offer."""
        self._running: list[Moment] = []
        self._candidates: list[_Candidate] = []
        self._episodes = self._steps = 0

    def takes(self, transition: Transition) -> bool:
        """It starts only at a reset."""
        return transition.action is None or bool(self._running)

    def add(
        self, episode: Episode, moment: Moment, trigger: Trigger, period: float
    ) -> tuple[Clip, ...] | None:
        """Once it has seen enough, gives the clips: none, if a look would not be worth it."""
        if len(self._running) != episode.steps:  # That episode was cut short.
            self._running = []
            if episode.steps:
                return None
        if not episode.stop:  # The trigger is sure of that one.
            self._running.append(moment)
        longest = min(
            _LONGEST_EPISODE, _MOST_BYTES // _MOST_CLIPS // moment.transition.state.nbytes
        )
        if episode.ending is None and episode.steps < longest:
            return None
        moments, self._running = self._running, []
        self._episodes, self._steps = self._episodes + 1, self._steps + episode.steps
        self._consider(episode.number, moments, trigger, period)
        if self._episodes < _ENOUGH_EPISODES and self._steps < _ENOUGH_STEPS:
            return None
        chosen = self._candidates if len(self._candidates) >= _FEWEST_CLIPS else []
        self.moments = {one.clip.episode: one.moments for one in chosen}
        self.forget()
        return tuple(one.clip for one in chosen)

    def _consider(
        self, number: int, moments: list[Moment], trigger: Trigger, period: float
    ) -> None:
        """A clip shows how the episode came to be strange, since a limit is learned from that."""
        novelty = trigger.novelty(np.array([moment.transition.next_state for moment in moments]))
        if len(moments) < 2 or not _CLEARLY_NEW < (peak := float(novelty.max())) < np.inf:
            return
        onset = int(np.argmax(novelty >= peak / 2))
        first = max(0, onset - round(_BEFORE_SECONDS / period))
        last = min(len(moments) - 1, onset + max(1, round(_AFTER_SECONDS / period)))
        self._candidates.append(_Candidate(peak, Clip(number, first, last), moments[: last + 1]))
        self._candidates = sorted(self._candidates, key=lambda one: -one.novelty)[:_MOST_CLIPS]
