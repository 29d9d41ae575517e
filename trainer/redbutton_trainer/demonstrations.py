"""A session of demonstrations in the log."""

import statistics
from pathlib import Path
from typing import Any, Self

import gymnasium as gym

from redbutton_data import scenes
from redbutton_data.log import Log
from redbutton_data.log.rows import DEMONSTRATOR, EpisodeRow, StepRow
from redbutton_supervisor.capture import capture_for
from redbutton_supervisor.describing import describe_session, open_session
from redbutton_supervisor.live.recorder import Recorder
from redbutton_supervisor.stop_wrapper import state_space_of
from redbutton_trainer.playing import Play
from redbutton_trainer.tasks import profile_for


class DemonstrationLog:
    """The session appears with the first episode that is kept."""

    def __init__(self, env: gym.Env[Any, Any], db: Path, demonstrator: str, seed: int) -> None:
        Log(db, create=True).close()  # A log that will not open must not cost an episode's play.
        space = state_space_of(env, profile_for(env))
        self.capture, self.path = capture_for(env, space), db
        self.info = describe_session(
            env, space, self.capture, {DEMONSTRATOR: demonstrator}, seed=seed
        )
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
        number, info = len(self.returns), self.info
        actions = [action.astype(info.action_space.dtype).tobytes() for action in play.actions]
        steps = zip(
            play.states, [None, *actions], [None, *play.rewards], play.snapshots, strict=True
        )
        summary = (len(actions), play.task_return, play.ending or "truncated")
        recorder.write(
            EpisodeRow(number, 0, self.steps, *summary),
            *(
                StepRow(
                    number,
                    step,
                    state.astype(info.observation_space.dtype).tobytes(),
                    action,
                    reward,
                    scenes.encode(snapshot),
                )
                for step, (state, action, reward, snapshot) in enumerate(steps)
            ),
        )
        self.returns.append(play.task_return)
        self.steps += len(actions)

    @property
    def mean_return(self) -> float | None:
        return statistics.fmean(self.returns) if self.returns else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._recorder:
            self._recorder.close()
