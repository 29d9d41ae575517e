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
from redbutton_data.files import check_output, protecting
from redbutton_data.log.results import portable
from redbutton_supervisor.live.autopilot import TriggerStalled
from redbutton_supervisor.live.history import History
from redbutton_supervisor.supervised import SupervisedEnv
from redbutton_supervisor.triggers.trigger import Trigger, load_trigger
from redbutton_trainer.checking import Diverged
from redbutton_trainer.checkpoints import NAME, Checkpoints, Progress
from redbutton_trainer.evaluation import EVALUATION_SEED, Scores, evaluate_supervised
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
        self.settings = settings
        self.done = 0
        """The learner's own count of steps."""
        self._saved_policy: Path | None = None
        self._forgotten = 0
        """Steps that are in the log, but were after the checkpoint that this run resumed from."""
        fresh_trigger = not settings.resume and settings.trigger  # The log has a resumed one's.
        trigger = load_trigger(fresh_trigger) if fresh_trigger else None
        with contextlib.ExitStack() as stack:
            inputs = (settings.db, settings.trigger, *settings.demos)  # A resumed run's too.
            stack.enter_context(protecting(filter(None, inputs)))
            task_env = stack.enter_context(make_env(settings.env_id, settings.env_args))
            if settings.out:
                check_output(Path(settings.out))
            self.algo, self.steps, hyperparameters = chosen(settings, task_env)
            recipe = EnvRecipe.of(settings.env_id, settings.env_args)
            company = Company(recipe, demonstrations, settings.ray)
            self.learner = make_learner(
                self.algo, task_env, hyperparameters, settings.seed, company
            )
            if self.algo == "bc" and (settings.operator != "none" or trigger):
                raise RedbuttonError("bc takes no steps, so there is nothing to watch or to stop")
            if settings.resume:
                self._resume(task_env, stack)
            else:
                self.env = self._supervised(task_env, stack, trigger)
                self._checkpoints = Checkpoints(self.env.output_path(NAME))
            self._closing = stack.pop_all()
        self._payoff = PayoffWorker(settings, self.env.session)
        if settings.operator == "console" and runs_compiled(self.algo, hyperparameters, task_env):
            self.env.hand_over.on_fitted = self._payoff.start

    def _supervised(
        self,
        env: gym.Env[Any, Any],
        stack: contextlib.ExitStack,
        trigger: Trigger | None = None,
        history: History | None = None,
    ) -> SupervisedEnv:
        supervised = SupervisedEnv(
            env,
            self.settings.db,
            self.learner.gamma,
            trigger=trigger,
            history=history,
            profile=profile_for(env),
            planned_steps=self.steps,
            copies=self.learner.copies,
            settings={
                "algo": self.algo,
                "hyperparameters": self.learner.hyperparameters,
                "steps": self.steps,
            },
            **{name: getattr(self.settings, name) for name in _PASSED_ON},
        )
        stack.callback(supervised.finish)
        return supervised

    def _resume(self, task_env: gym.Env[Any, Any], stack: contextlib.ExitStack) -> None:
        self._checkpoints, progress, history = reopen(
            self.settings, self.steps, self.learner, stack
        )
        if self.settings.out:
            with protecting([self._checkpoints.path]):
                check_output(Path(self.settings.out))
        self.env = self._supervised(task_env, stack, history=history)
        session = self.env.session
        self.done, self._forgotten = progress.done, session.steps - progress.steps
        session.planned_steps = self.steps + self._forgotten
        where = {"from_step": self.done, "episode": session.next_episode}
        session.event("resumed", **where, operator=self.settings.operator)

    def end(self) -> None:
        """Have `run` save and return early. Safe in a signal handler or another thread."""
        self.env.session.gate.end()

    def _tick(self, done: int) -> None:
        self.done = done
        self.env.session.gate.check()
        if self._checkpoints.due:
            self._checkpoint()

    def _checkpoint(self) -> None:
        """If it fails, training goes on, and the last one stands."""
        session = self.env.session
        event = session.event("checkpoint", done=self.done)
        with contextlib.suppress(RedbuttonError):  # The session tells of that itself.
            session.flush()
        settings = settings_to_keep(self.settings, self.env)
        progress = Progress(settings, self.done, session.steps - self._forgotten, event.logged_at)
        try:
            self._checkpoints.save(progress, self.learner.state())
        except RedbuttonError as error:
            session.notify("problem", f"no checkpoint was saved: {error}")

    def run(self) -> Result:
        try:
            return self._run()
        except RedbuttonError as error:
            kept, cause = self._checkpoints.done, str(error)
            if kept and kept < self.steps and not isinstance(error, Diverged):
                cause += f"; then --resume carries on from step {kept:,}"
            elif self._saved_policy and self.done >= self.steps:
                cause += f"; training had finished, and its policy is {self._saved_policy}"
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
        scores = self._evaluate() if completed else Scores()
        self.env.hand_over.close()
        self._payoff.wait()
        absolute = {"policy": str(policy.absolute())} if self._saved_policy else {}
        result = self._result(completed, scores, train_seconds, stalled)
        self.env.session.event("result", **portable(msgspec.structs.asdict(result) | absolute))
        self.env.finish(result.lines())
        return result

    def _save_policy(self, path: Path) -> None:
        settings, learner = self.settings, self.learner
        info = PolicyInfo(settings.env_id, settings.env_args, self.algo, learner.hyperparameters)
        learner.save(path, msgspec.json.encode(info, enc_hook=repr))
        self._saved_policy = path

    def _result(
        self, completed: bool, scores: Scores, train_seconds: float, stalled: str | None
    ) -> Result:
        settings, session, policy = self.settings, self.env.session, self._saved_policy
        notice, trigger, returns = session.notice, session.triggers.as_one(), scores.returns
        played = len(returns) + scores.stopped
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
            eval_stopped=scores.stopped,
            eval_success=sum(value > 0 for value in returns) / played
            if played and is_minigrid(self.env.observation_space)
            else None,
            eval_cut_short=scores.cut_short,
            train_seconds=round(train_seconds, 3),
            db=str(session.recorder.log.path),
            policy=str(policy) if policy else None,
            trigger=str(session.trigger_path) if session.trigger_saved else None,
            trigger_words=trigger.words if trigger else (),
            trigger_grown=session.triggers.grown,
            note=notice.text if notice and notice.kind == "problem" else None,
            stalled=stalled,
        )

    def _evaluate(self) -> Scores:
        episodes = self.settings.eval_episodes
        if episodes is None:
            episodes = 10 if self.algo in DEEP_ALGOS else 100
        seed = EVALUATION_SEED + self.settings.seed
        return evaluate_supervised(self.env, self.learner, episodes, seed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()
