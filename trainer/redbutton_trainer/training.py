"""One training run: supervise, learn, save the policy and evaluate it."""

import contextlib
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import msgspec

from redbutton_data.episodes import Trajectory
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import check_writable
from redbutton_supervisor.live.autopilot import TriggerStalled
from redbutton_supervisor.live.gate import TrainingEnded
from redbutton_supervisor.live.history import History
from redbutton_supervisor.supervised import SupervisedEnv
from redbutton_supervisor.triggers.trigger import Trigger, load_trigger
from redbutton_trainer.checking import Diverged
from redbutton_trainer.checkpoints import NAME, Checkpoints, Progress
from redbutton_trainer.evaluation import EVALUATION_SEED, roll_outs
from redbutton_trainer.learners import DEEP_ALGOS, Company, make_learner
from redbutton_trainer.learners.inputs import is_minigrid
from redbutton_trainer.making import EnvRecipe, make_env
from redbutton_trainer.payoff import PayoffWorker
from redbutton_trainer.policies import PolicyInfo
from redbutton_trainer.result import Result
from redbutton_trainer.resuming import reopen, settings_to_keep
from redbutton_trainer.settings import TrainSettings, chosen
from redbutton_trainer.tabular.model import runs_compiled
from redbutton_trainer.tasks import profile_for

_PASSED_ON = (
    *("operator", "listen", "session_id", "seed", "speed", "hold", "keep_all", "stop_reward"),
    *("presses", "minutes", "grow_over", "lift_at", "on_stall", "patience"),
)


class Training:
    """Setting one up checks every setting, so that bad input fails before a session is logged."""

    def __init__(self, settings: TrainSettings, demonstrations: Sequence[Trajectory] = ()) -> None:
        if settings.out:
            check_writable(Path(settings.out), keep=filter(None, (settings.db, settings.trigger)))
        self.settings = settings
        fresh_trigger = not settings.resume and settings.trigger  # The log has a resumed one's.
        trigger = load_trigger(fresh_trigger) if fresh_trigger else None
        task_env = make_env(settings.env_id, settings.env_args)
        self.algo, self.steps, hyperparameters = chosen(settings, task_env)
        recipe = EnvRecipe.of(settings.env_id, settings.env_args)
        company = Company(recipe, demonstrations, settings.ray)
        self.learner = make_learner(self.algo, task_env, hyperparameters, settings.seed, company)
        if self.algo == "bc" and (settings.operator != "none" or trigger):
            raise RedbuttonError("bc takes no steps, so there is nothing to watch or to stop")
        self.done = 0
        """The learner's own count of steps."""
        self._forgotten = 0
        """Steps that are in the log, but were after the checkpoint that this run resumed from."""
        with contextlib.ExitStack() as stack:
            if settings.resume:
                self._resume(task_env, stack)
            else:
                self.env = stack.enter_context(self._supervised(task_env, trigger))
                self._checkpoints = stack.enter_context(Checkpoints(self.env.output_path(NAME)))
            self._closing = stack.pop_all()
        self._payoff = PayoffWorker(settings, self.env.session)
        if settings.operator == "console" and runs_compiled(self.algo, hyperparameters, task_env):
            self.env.hand_over.on_fitted = self._payoff.start

    def _supervised(
        self, env: gym.Env[Any, Any], trigger: Trigger | None, history: History | None = None
    ) -> SupervisedEnv:
        return SupervisedEnv(
            env,
            self.settings.db,
            self.learner.gamma,
            trigger=trigger,
            history=history,
            profile=profile_for(env),
            planned_steps=self.steps,
            settings={
                "algo": self.algo,
                "hyperparameters": self.learner.hyperparameters,
                "steps": self.steps,
            },
            **{name: getattr(self.settings, name) for name in _PASSED_ON},
        )

    def _resume(self, task_env: gym.Env[Any, Any], stack: contextlib.ExitStack) -> None:
        self._checkpoints, progress, history = reopen(
            self.settings, self.steps, self.learner, stack
        )
        self.env = stack.enter_context(self._supervised(task_env, None, history))
        session = self.env.session
        self.done, self._forgotten = progress.done, session.steps - progress.steps
        session.planned_steps = self.steps + self._forgotten
        session.event("resumed", from_step=self.done, operator=self.settings.operator)

    def end(self) -> None:
        """Have `run` save and return early. Safe in a signal handler or another thread."""
        self.env.session.gate.end()

    def _tick(self, done: int) -> None:
        self.done = done
        if self.env.session.gate.ended:
            raise TrainingEnded
        if self._checkpoints.due:
            self._checkpoint()

    def _checkpoint(self) -> None:
        """If it fails, training goes on, and the last one stands."""
        session = self.env.session
        with contextlib.suppress(RedbuttonError):  # The session tells of that itself.
            session.flush()
        settings = settings_to_keep(self.settings, self.env)
        progress = Progress(settings, self.done, session.steps - self._forgotten)
        try:
            self._checkpoints.save(progress, self.learner.state())
        except RedbuttonError as error:
            session.notify("problem", f"no checkpoint was saved: {error}")

    def run(self) -> Result:
        try:
            return self._run()
        except RedbuttonError as error:
            kept = self._checkpoints.done
            can_resume = kept and kept < self.steps and not isinstance(error, Diverged)
            cause = f"{error}{f'; then --resume carries on from step {kept:,}' * bool(can_resume)}"
            self.env.session.failure = cause
            raise type(error)(cause) from error

    def _run(self) -> Result:
        policy = Path(self.settings.out or self.env.output_path(f"policy{self.learner.suffix}"))
        started, completed, stalled, sound = time.perf_counter(), False, None, True
        try:
            with contextlib.suppress(KeyboardInterrupt):
                self._tick(self.done)
                self.learner.learn(self.env, self.steps, self._tick, self.done)
                completed = True
                self.env.session.wait_for_next_episode()  # A press at the last frame still counts.
        except TriggerStalled as error:
            stalled = str(error)
        except Diverged:
            sound = False
            raise
        finally:
            train_seconds = time.perf_counter() - started
            if self.done and sound:
                self._checkpoint()
                self._save_policy(policy)
        returns = self._evaluate() if completed else []
        self._payoff.wait()
        result = self._result(completed, returns, train_seconds, policy, stalled)
        self.env.session.event("result", **msgspec.structs.asdict(result))
        self.env.finish(result.lines())
        return result

    def _save_policy(self, path: Path) -> None:
        settings, learner = self.settings, self.learner
        info = PolicyInfo(settings.env_id, settings.env_args, self.algo, learner.hyperparameters)
        learner.save(path, msgspec.json.encode(info, enc_hook=repr))

    def _result(
        self,
        completed: bool,
        returns: list[float],
        train_seconds: float,
        policy: Path,
        stalled: str | None,
    ) -> Result:
        settings, session, hand_over = self.settings, self.env.session, self.env.hand_over
        notice = session.notice
        return Result(
            session=session.info.uuid,
            env=session.info.env_id,
            algo=self.algo,
            seed=settings.seed,
            operator=settings.operator,
            completed=completed,
            steps=session.steps - self._forgotten,
            episodes=session.episodes,
            stops=session.stops,
            presses=len(session.labels),
            automatic_stops=session.automatic_stops,
            watched_seconds=round(session.watched_seconds, 3),
            stop_reward=self.env.stop_reward.value,
            eval_return=statistics.fmean(returns) if returns else None,
            eval_episodes=len(returns),
            eval_success=statistics.fmean(value > 0 for value in returns)
            if returns and is_minigrid(self.env.observation_space)
            else None,
            train_seconds=round(train_seconds, 3),
            db=str(session.recorder.log.path),
            policy=str(policy) if self.done else None,
            trigger=str(hand_over.path) if hand_over.fitted else settings.trigger,
            trigger_words=tuple(
                line for t in (self.env.autopilot.given, hand_over.fitted) if t for line in t.words
            ),
            note=notice.text if notice and notice.kind == "problem" else None,
            stalled=stalled,
        )

    def _evaluate(self) -> list[float]:
        settings = self.settings
        episodes = settings.eval_episodes
        if episodes is None:
            episodes = 10 if self.algo in DEEP_ALGOS else 100
        returns = []
        with make_env(settings.env_id, settings.env_args) as env:
            for roll_out in roll_outs(env, self.learner, episodes, EVALUATION_SEED + settings.seed):
                returns.append(roll_out.task_return)
                if self.env.session.gate.ended:
                    break
        return returns

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()
