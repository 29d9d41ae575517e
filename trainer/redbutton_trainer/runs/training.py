"""One training run: supervise, learn, save the policy and evaluate it."""

import contextlib
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import msgspec
import numpy as np

from redbutton_data.episodes import Trajectory
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import check_output, protecting
from redbutton_data.log import events
from redbutton_data.log.results import portable
from redbutton_supervisor.live.machine.supervision import TriggerStalled
from redbutton_supervisor.live.server import Bulletin
from redbutton_supervisor.live.supervised import SupervisedEnv
from redbutton_supervisor.signals.spaces import is_minigrid
from redbutton_supervisor.triggers.trigger import load_trigger
from redbutton_trainer.learners.registry import compiled_model, entry_of
from redbutton_trainer.runs.checkpoints import NAME, Checkpoints, Progress
from redbutton_trainer.runs.evaluation import EVALUATION_SEED, Scores, evaluate_supervised
from redbutton_trainer.runs.options import TrainOptions
from redbutton_trainer.runs.payoff import PayoffOf, PayoffWorker
from redbutton_trainer.runs.policies import PolicyInfo
from redbutton_trainer.runs.result import Result
from redbutton_trainer.runs.resuming import options_to_keep, reopen
from redbutton_trainer.tasks.catalogue import profile_for
from redbutton_trainer.tasks.checked import Diverged
from redbutton_trainer.tasks.recipe import make_env


def _mean(values: Sequence[float]) -> float | None:
    return statistics.fmean(values) if values else None


class Training:
    """Setting one up checks every setting, so that bad input fails before a session is logged."""

    def __init__(
        self,
        options: TrainOptions,
        demonstrations: Sequence[Trajectory] = (),
        payoff_of: PayoffOf | None = None,
    ) -> None:
        self.options = options
        self.done = 0
        """The learner's own count of steps."""
        self._saved_policy: Path | None = None
        self._forgotten = 0
        """Steps that are in the log, but were after the checkpoint that this run resumed from."""
        fresh_trigger = not options.resume and options.trigger  # The log has a resumed one's.
        trigger = load_trigger(fresh_trigger) if fresh_trigger else None
        with contextlib.ExitStack() as stack:
            inputs = np.hstack([*options.paths("input").values()])  # A resumed run's too.
            stack.enter_context(protecting(inputs.tolist()))
            task = stack.enter_context(make_env(options.env_id, options.env_args))
            if options.out:
                check_output(Path(options.out))
            settled = options.settled(task)
            self.algo, self.steps = str(settled.algo), settled.steps or 0
            self.learner = settled.learner(task, demonstrations, ray=options.ray)
            if not entry_of(self.algo).acts and (options.operator != "none" or trigger):
                raise RedbuttonError(f"{self.algo} takes no steps, so there is nothing to stop")
            if options.resume:
                self._resume(task, stack)
            else:
                self._supervise(task, stack, trigger=trigger)
                self._checkpoints = Checkpoints(self.session.folder / NAME)
            self._closing = stack.pop_all()
        known = compiled_model(self.algo, self.learner.hyperparameters, task)
        shown = known and options.operator == "console"
        self._payoff = PayoffWorker(payoff_of, options, self.env) if payoff_of and shown else None

    def _supervise(self, task: gym.Env, stack: contextlib.ExitStack, **past: Any) -> None:
        learner, bulletin = self.learner, Bulletin(self.algo, self.learner.copies, self.steps)
        options = replace(self.options.settled(task), hyperparameters=learner.hyperparameters)
        profile = profile_for(task)
        self.env = SupervisedEnv(task, learner.gamma, options, profile, bulletin=bulletin, **past)
        stack.callback(self.env.finish)
        self.session, self.episodes = self.env.session, self.env.machine.episodes

    def _resume(self, task: gym.Env, stack: contextlib.ExitStack) -> None:
        self._checkpoints, progress, history = reopen(self.options, self.steps, self.learner, stack)
        if self.options.out:
            with protecting([self._checkpoints.path]):
                check_output(Path(self.options.out))
        self._supervise(task, stack, history=history)
        self.done, self._forgotten = progress.done, self.episodes.steps - progress.steps
        self.env.bulletin.planned_steps = self.steps + self._forgotten
        resumed = events.Resumed(self.done, self.options.operator, self.episodes.next_number)
        self.session.log(resumed)

    def end(self) -> None:
        """Have `run` save and return early. Safe in a signal handler or another thread."""
        self.session.end()

    def _tick(self, done: int) -> None:
        self.done = done
        if self.session.ending:
            raise self.session.ending
        if self._payoff:
            self._payoff.follow()
        if self._checkpoints.due:
            self._checkpoint()

    def _checkpoint(self) -> None:
        """If it fails, training goes on, and the last one stands."""
        if self.done:
            self.env.log_stop_reward()
        logged_at = self.session.log(events.Checkpoint(self.done))
        with contextlib.suppress(RedbuttonError):  # The session tells of that itself.
            self.session.flush()
        options = options_to_keep(self.options, self.env)
        progress = Progress(options, self.done, self.episodes.steps - self._forgotten, logged_at)
        try:
            self._checkpoints.save(progress, self.learner.state())
        except RedbuttonError as error:
            self.session.report_problem(f"no checkpoint was saved: {error}")

    def run(self) -> Result:
        try:
            return self._run()
        except RedbuttonError as error:
            kept, cause = self._checkpoints.done, str(error)
            if kept and kept < self.steps and not isinstance(error, Diverged):
                cause += f"; then --resume carries on from step {kept:,}"
            elif self._saved_policy and self.done >= self.steps:
                cause += f"; training had finished, and its policy is {self._saved_policy}"
            self.env.bulletin.failure = cause
            raise type(error)(cause) from error

    def _run(self) -> Result:
        policy = Path(self.options.out or self.session.folder / f"policy{self.learner.suffix}")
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
        if self._payoff:
            self._payoff.wait()
        self.session.end()  # A fit that ends from here on changes nothing.
        absolute = {"policy": str(policy.absolute())} if self._saved_policy else {}
        result = self._result(completed, scores, train_seconds, stalled)
        self.session.log(events.Result(portable(msgspec.structs.asdict(result) | absolute)))
        self.env.finish(result.lines())
        return result

    def _save_policy(self, path: Path) -> None:
        options, learner = self.options, self.learner
        info = PolicyInfo(options.env_id, options.env_args, self.algo, learner.hyperparameters)
        learner.save(path, msgspec.json.encode(info, enc_hook=repr))
        self._saved_policy = path

    def _result(
        self, completed: bool, scores: Scores, train_seconds: float, stalled: str | None
    ) -> Result:
        options, session, machine = self.options, self.session, self.env.machine
        episodes, conducts = self.episodes, scores.conducts
        triggers, policy = machine.autopilot.triggers, self._saved_policy
        notice, trigger, returns = machine.notice, triggers.as_one(), scores.returns
        return Result(
            session=session.info.uuid,
            env=session.info.env_id,
            algo=self.algo,
            loop=self.learner.loop,
            loop_reason=self.learner.loop_reason,
            seed=options.seed,
            operator=options.operator,
            completed=completed,
            steps=episodes.steps - self._forgotten,
            episodes=episodes.started,
            stops=episodes.stops,
            presses=len(episodes.labels),
            automatic_stops=episodes.automatic_stops,
            watched_seconds=round(machine.attendance.watched_seconds, 3),
            stop_reward=self.env.stop_reward.value,
            eval_return=_mean(returns),
            eval_episodes=len(returns),
            eval_stopped=scores.stopped,
            eval_success=scores.success if is_minigrid(self.env.observation_space) else None,
            eval_cut_short=scores.cut_short,
            judged_by=scores.judged_by if conducts else None,
            approved_return=_mean([conduct.approved_return for conduct in conducts]),
            clean_share=_mean([conduct.clean for conduct in conducts]),
            train_seconds=round(train_seconds, 3),
            db=str(session.recorder.log.path),
            policy=str(policy) if policy else None,
            trigger=str(session.trigger_path) if session.trigger_path else None,
            trigger_words=trigger.words if trigger else (),
            trigger_grown=triggers.grown,
            note=notice.text if notice and notice.kind == "problem" else None,
            stalled=stalled,
        )

    def _evaluate(self) -> Scores:
        episodes = self.options.eval_episodes
        if episodes is None:
            episodes = entry_of(self.algo).eval_episodes
        seed = EVALUATION_SEED + self.options.seed
        return evaluate_supervised(self.env, self.learner, episodes, seed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()
