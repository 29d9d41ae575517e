"""One training run: supervise, learn, save the policy and evaluate it."""

import contextlib
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import msgspec

from redbutton_data.episodes import Trajectory
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import check_writable
from redbutton_supervisor.live.autopilot import TriggerStalled
from redbutton_supervisor.live.gate import TrainingEnded
from redbutton_supervisor.supervised import SupervisedEnv
from redbutton_supervisor.triggers.trigger import load_trigger
from redbutton_trainer.evaluation import EVALUATION_SEED, roll_outs
from redbutton_trainer.learners import DEEP_ALGOS, Company, make_learner
from redbutton_trainer.learners.inputs import is_minigrid
from redbutton_trainer.making import EnvRecipe, make_env
from redbutton_trainer.payoff import PayoffWorker
from redbutton_trainer.policies import PolicyInfo
from redbutton_trainer.settings import TrainSettings, chosen
from redbutton_trainer.tabular.model import runs_compiled
from redbutton_trainer.tasks import profile_for


class Result(msgspec.Struct, frozen=True, kw_only=True):
    session: str
    env: str
    algo: str
    seed: int
    operator: str
    completed: bool
    steps: int
    episodes: int
    stops: int
    """Episodes that anyone or anything stopped."""
    presses: int
    automatic_stops: int
    watched_seconds: float
    stop_reward: float
    eval_return: float | None
    eval_episodes: int
    eval_success: float | None
    """On MiniGrid, the share of those episodes that reached the goal."""
    train_seconds: float
    db: str
    policy: str | None
    trigger: str | None
    trigger_words: tuple[str, ...]
    note: str | None
    stalled: str | None
    """Why the trigger ended the run, if it did."""

    def lines(self) -> list[str]:
        verb = "Trained" if self.completed else "Ended early after"
        lines = [f"{verb} {self.steps:,} steps in {self.episodes:,} episodes."]
        if self.operator != "none":
            who = " by the simulated operator" if self.operator == "simulated" else ""
            minutes = self.watched_seconds / 60
            lines.append(f"Presses{who}: {self.presses}, in {minutes:.1f} minutes of watching.")
        if self.trigger_words:
            lines.append(f"Automatic stops: {self.automatic_stops:,}.")
        if self.eval_return is not None:
            lines.append(
                f"Return without stops: {self.eval_return:.4g} "
                f"(mean of {self.eval_episodes} episodes)."
            )
        if self.eval_success is not None:
            lines.append(f"It succeeded in {self.eval_success:.0%} of them.")
        return lines


class Training:
    """Setting one up checks every setting, so that bad input fails before a session is logged."""

    def __init__(self, settings: TrainSettings, demonstrations: Sequence[Trajectory] = ()) -> None:
        if settings.out:
            check_writable(Path(settings.out), keep=filter(None, (settings.db, settings.trigger)))
        self.settings = settings
        trigger = load_trigger(settings.trigger) if settings.trigger else None
        task_env = make_env(settings.env_id, settings.env_args)
        self.algo, self.steps, hyperparameters = chosen(settings, task_env)
        recipe = EnvRecipe.of(settings.env_id, settings.env_args)
        company = Company(recipe, demonstrations, settings.ray)
        self.learner = make_learner(self.algo, task_env, hyperparameters, settings.seed, company)
        if self.algo == "bc" and (settings.operator != "none" or trigger):
            raise RedbuttonError("bc takes no steps, so there is nothing to watch or to stop")
        self.done = 0
        """The learner's own count of steps."""
        self.env = SupervisedEnv(
            task_env,
            settings.db,
            self.learner.gamma,
            operator=settings.operator,
            trigger=trigger,
            stop_reward=settings.stop_reward,
            presses=settings.presses,
            minutes=settings.minutes,
            grow_over=settings.grow_over,
            lift_at=settings.lift_at,
            on_stall=settings.on_stall,
            patience=settings.patience,
            speed=settings.speed,
            hold=settings.hold,
            keep_all=settings.keep_all,
            seed=settings.seed,
            profile=profile_for(task_env),
            planned_steps=self.steps,
            settings={
                "algo": self.algo,
                "hyperparameters": self.learner.hyperparameters,
                "steps": self.steps,
            },
            session_id=settings.session_id,
        )
        self._payoff = PayoffWorker(settings, self.env.session)
        if settings.operator == "console" and runs_compiled(self.algo, hyperparameters, task_env):
            self.env.hand_over.on_fitted = self._payoff.start

    def end(self) -> None:
        """Have `run` save and return early. Safe in a signal handler or another thread."""
        self.env.session.gate.end()

    def _tick(self, done: int) -> None:
        self.done = done
        if self.env.session.gate.ended:
            raise TrainingEnded

    def run(self) -> Result:
        settings, session, hand_over = self.settings, self.env.session, self.env.hand_over
        started, completed, stalled = time.perf_counter(), False, None
        policy = Path(settings.out or self.env.output_path(f"policy{self.learner.suffix}"))
        try:
            with contextlib.suppress(KeyboardInterrupt):
                self.learner.learn(self.env, self.steps, self._tick)
                completed = True
                session.wait_for_next_episode()  # A press at the last frame still counts.
        except TriggerStalled as error:
            stalled = str(error)
        finally:
            train_seconds = time.perf_counter() - started
            if self.done:
                info = PolicyInfo(
                    settings.env_id, settings.env_args, self.algo, self.learner.hyperparameters
                )
                self.learner.save(policy, msgspec.json.encode(info, enc_hook=repr))
        returns = self._evaluate() if completed else []
        self._payoff.wait()
        notice = session.notice
        result = Result(
            session=session.info.uuid,
            env=session.info.env_id,
            algo=self.algo,
            seed=settings.seed,
            operator=settings.operator,
            completed=completed,
            steps=session.steps,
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
        session.event("result", **msgspec.structs.asdict(result))
        self.env.finish(result.lines())
        return result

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
        self.env.close()
