"""A session of demonstrations in the log."""

import functools
import statistics
from pathlib import Path
from typing import Self

import gymnasium as gym

from redbutton_data import scenes
from redbutton_data.log import Log
from redbutton_data.log.rows import DEMONSTRATOR, EpisodeRow
from redbutton_supervisor.live.opening import describe_session, open_session
from redbutton_supervisor.live.recorder import Recorder
from redbutton_supervisor.live.steps import step_row
from redbutton_supervisor.options import SessionOptions
from redbutton_supervisor.signals.sensor import Sensor
from redbutton_trainer.tasks.catalogue import profile_for
from redbutton_trainer.tasks.play import Play


class DemonstrationLog:
    """The session appears with the first episode that is kept."""

    def __init__(self, env: gym.Env, db: Path, demonstrator: str, seed: int) -> None:
        Log(db, create=True).close()  # A log that will not open must not cost an episode's play.
        options, settings = SessionOptions(seed=seed, hold=0), {DEMONSTRATOR: demonstrator}
        profile = profile_for(env)
        self.capture = Sensor(env, profile=profile).capture
        self.info = describe_session(env, profile, self.capture, options, **settings)
        self.path = db
        self.returns: list[float] = []
        self.steps = 0
        self._recorder: Recorder | None = None

    def keep(self, play: Play) -> None:
        """Save it durably. One that was broken off counts as cut short by a time limit.

        If this fails, it can be called again with the same episode.
        """
        self._recorder = recorder = self._recorder or open_session(
            self.path, self.info, scenes.encode(self.capture.scene)
        )
        number, length = len(self.returns), len(play.actions)
        columns = (play.states, [None, *play.actions], [0.0, *play.rewards], play.snapshots)
        steps = map(
            functools.partial(step_row, self.info, number),
            range(length + 1),
            *columns,
            strict=False,
        )
        summary = (length, play.task_return, play.ending or "truncated")
        recorder.write(EpisodeRow(number, 0, self.steps, *summary), *steps)
        self.returns.append(play.task_return)
        self.steps += length

    @property
    def mean_return(self) -> float | None:
        return statistics.fmean(self.returns) if self.returns else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._recorder:
            self._recorder.close()
