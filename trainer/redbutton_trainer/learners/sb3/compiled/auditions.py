"""Choosing the policy to keep. One swings as it learns, and the last is often not the best."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from redbutton_trainer.learners.sb3.compiled.kernels import Array

_LAST_SHARE, _MOST_STEPS = 0.3, 20_000
_STEPS_OF_EACH, _MOST_EPISODES = 500, 5
_FEWEST, _MOST = 3, 8
"""The best of fewer says too little to be preferred to the latest."""


@dataclass
class _Episode:
    began_at: int
    rewards: list[float] = field(default_factory=list)
    approved: int | None = None
    """The steps before its first objection, if it drew one."""


@dataclass
class Candidate:
    weights: Array
    episodes: list[_Episode] = field(default_factory=list)

    def merit(self) -> tuple[int, float]:
        clean = sum(episode.approved is None for episode in self.episodes)
        return clean, sum(sum(episode.rewards[: episode.approved]) for episode in self.episodes)


class Auditions:
    """Late in a run, frozen copies of the policy take turns with the learner, in its own steps.

    Each plays from the same starts, with no noise and no shield. The cleanest is kept, and of
    those the one that earns most.
    """

    def __init__(self, steps: int, random: np.random.Generator) -> None:
        self.playing: Candidate | None = None
        self.chosen: Array | None = None
        self._heard: list[Candidate] = []
        self._random = random
        self._seeds: list[int] = random.integers(2**31, size=_MOST_EPISODES).tolist()
        self._span = min(round(_LAST_SHARE * steps), _MOST_STEPS)
        self._next_at = steps - self._span
        self._episodes = 0
        self._episode_began_at: int | None = None

    def _choose(self) -> None:
        if len(self._heard) >= _FEWEST:
            self.chosen = max(reversed(self._heard), key=Candidate.merit).weights

    def start_episode(self, done: int, freeze: Callable[[], Array]) -> int | None:
        """Gives the seed for its reset, if it needs one."""
        began_at, self._episode_began_at = self._episode_began_at, done
        if self.playing and len(self.playing.episodes) == self._episodes:
            self._heard.append(self.playing)
            self._next_at = self.playing.episodes[0].began_at + self._span // _MOST
            self.playing = None
            self._choose()
            return int(self._random.integers(2**31))  # Or the same starts would follow each.
        if not self.playing and began_at is not None and done >= self._next_at:
            enough = 1 + _STEPS_OF_EACH // (done - began_at)
            self._episodes = self._episodes or min(enough, _MOST_EPISODES)
            self.playing = Candidate(freeze())
        if not self.playing:
            return None
        self.playing.episodes.append(_Episode(done))
        return self._seeds[len(self.playing.episodes) - 1]

    def add(self, reward: float, objected: bool) -> None:
        if self.playing:
            episode = self.playing.episodes[-1]
            if objected and episode.approved is None:
                episode.approved = len(episode.rewards)
            episode.rewards.append(reward)

    def judge_again(self, margins: Array, done: int) -> None:
        """By a new trigger's margins for the latest of the `done` steps."""
        for candidate in filter(None, (*self._heard, self.playing)):
            for episode in candidate.episodes:
                if (first := episode.began_at - done + len(margins)) >= 0:
                    past = np.flatnonzero(margins[first : first + len(episode.rewards)] > 0)
                    episode.approved = int(past[0]) if len(past) else episode.approved
        self._choose()
