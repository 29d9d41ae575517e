"""One seed's training run, evaluated as it goes, with no log."""

import io
import itertools
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import gymnasium as gym
import msgspec
import numpy as np

from redbutton_data.episodes import Trajectory
from redbutton_supervisor.options import StopOptions
from redbutton_supervisor.profile import TaskProfile
from redbutton_supervisor.signals.sensor import Sensor
from redbutton_supervisor.stops.estop import EStop
from redbutton_supervisor.stops.monitor import Monitor
from redbutton_supervisor.stops.reward import stop_reward_for
from redbutton_supervisor.stops.transition import Transition, reset_to
from redbutton_supervisor.stops.wrapper import StepResult
from redbutton_supervisor.triggers.judging import flatten
from redbutton_supervisor.triggers.schedule import Schedule
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.compare.pressing import Pressing, trigger_from_presses
from redbutton_trainer.learners.base import Learner
from redbutton_trainer.learners.registry import compiled_model, make_learner
from redbutton_trainer.learners.tabular import rules
from redbutton_trainer.learners.tabular.batch import BatchRun, masks_for
from redbutton_trainer.learners.tabular.learner import TabularLearner
from redbutton_trainer.runs.evaluation import EVALUATION_SEED
from redbutton_trainer.runs.options import LearningOptions
from redbutton_trainer.tasks.catalogue import profile_for
from redbutton_trainer.tasks.envs.balance import upright_share
from redbutton_trainer.tasks.model import Model, value_of
from redbutton_trainer.tasks.play import Play, roll_outs
from redbutton_trainer.tasks.recipe import make_env

Score = Literal["return", "upright", "success"]
_SCORES: dict[Score, Callable[[Play], float]] = {
    "return": lambda episode: episode.task_return,
    "upright": lambda episode: upright_share(episode.states),
    "success": lambda episode: float(episode.task_return > 0),
}


@dataclass(frozen=True, kw_only=True)
class Trial(LearningOptions):
    """Plain data that settles the result, wherever it is run."""

    algo: str
    steps: int
    eval_episodes: int = 3
    training_args: dict[str, Any] = field(default_factory=dict)
    """Further environment arguments, which the evaluation goes without."""
    trigger: Trigger | None = None
    presses: int | None = None
    """In place of `trigger`: fit one from this many simulated presses in a run of their own."""
    enforced: bool = True
    """If not, the trigger only counts the steps that it objects to."""
    evaluations: int = 20
    score: Score = "return"
    final_episodes: int | None = None
    """For the last evaluation, if it is to have more."""
    keep_policy: bool = False
    demonstrations: Sequence[Trajectory] = ()

    @property
    def checkpoints(self) -> list[int]:
        """The steps at which it is evaluated: closer together early, when most changes."""
        shares = np.linspace(0, 1, self.evaluations + 1) ** 2
        return sorted({round(share * self.steps) for share in shares})


class TrialResult(msgspec.Struct, kw_only=True):
    """The lists have an entry for each evaluation."""

    steps: list[int] = []
    scores: list[float] = []
    seconds: list[float] = []
    """Of training alone."""
    stopped_for_share: float = 0.0
    """Of the training steps, those that the trigger objected to."""
    pressing: Pressing | None = None
    policy: bytes | None = None


class _Objections(gym.Wrapper):
    """Counts the steps that a trigger objects to, and the time that this takes."""

    def __init__(self, env: gym.Env, trigger: Trigger) -> None:
        super().__init__(env)
        self._sensor = Sensor(env)
        self._sensor.only_for(trigger.inputs)
        self._monitor = Monitor((trigger,), self._sensor)
        self.count, self.steps, self.seconds = 0, 0, 0.0

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self._state = flatten(observation)
        self._monitor.start_episode(reset_to(self._state, self._sensor))
        return observation, info

    def step(self, action: Any) -> StepResult:
        observation, reward, terminated, truncated, info = result = self.env.step(action)
        started, before, self._state = time.perf_counter(), self._state, flatten(observation)
        step = (before, flatten(action), self._state, float(reward), terminated, truncated)
        judged = Transition(0, *step, *self._sensor.take(self._state, info))
        self.count += self._monitor.judge(judged)[0] > 0
        self.steps += 1
        self.seconds += time.perf_counter() - started
        return result


class _CountedStop(EStop):
    @staticmethod
    def _profile_of(env: Any) -> TaskProfile:
        return profile_for(env.env)  # Beneath the counter.


def trained_policy(trial: Trial, result: TrialResult, env: gym.Env) -> Learner:
    """Of a trial that had `keep_policy`."""
    learner = make_learner(trial.algo, env, trial.hyperparameters, 0)
    learner.load(io.BytesIO(result.policy or b""))
    return learner


def model_for(trial: Trial, env: gym.Env) -> Model | None:
    """The model that the trial runs compiled on, if it does."""
    plain = trial.score == "return" and not (trial.training_args or trial.keep_policy)
    model = compiled_model(trial.algo, trial.hyperparameters, env) if plain else None
    return model if model and masks_for(trial.trigger, model).exact else None


def run_trial(trial: Trial) -> TrialResult:
    result, trigger = TrialResult(), trial.trigger
    in_training = replace(trial, env_args=trial.env_args | trial.training_args)
    if trial.presses:
        with make_env(trial.env_id, trial.env_args) as env:
            learner = trial.learner(env, trial.demonstrations)
            trigger, result.pressing = trigger_from_presses(env, learner, trial.presses, trial.seed)
    with make_env(trial.env_id, in_training.env_args) as env:
        learner = in_training.learner(env, trial.demonstrations)
        if model := model_for(trial, env):
            assert isinstance(learner, TabularLearner)
            paid = stop_reward_for(env, learner.gamma, profile_for(env), fixed=trial.stop_reward)
            stopping = (trigger, paid, Schedule.of(trial))
            rule = learner.rule(trial.steps)
            run = BatchRun(model, rule, trial.seed, *stopping, enforced=trial.enforced)
            _train_compiled(trial, run, model, learner.gamma, result)
        else:
            _train_live(trial, env, learner, trigger, result)
    if trial.keep_policy:
        learner.write_policy(archive := io.BytesIO())
        result.policy = archive.getvalue()
    return result


def _train_compiled(
    trial: Trial, run: BatchRun, model: Model, gamma: float, result: TrialResult
) -> None:
    durations, values = [], dict[bytes, float]()
    result.steps = trial.checkpoints
    for steps in result.steps:
        started = time.perf_counter()
        run.train_until(steps)
        durations.append(time.perf_counter() - started)
        policy = run.policy
        if policy.tobytes() not in values:
            values[policy.tobytes()] = value_of(model, policy, gamma)
        result.scores.append(values[policy.tobytes()])
    result.seconds = list(itertools.accumulate(durations))
    result.stopped_for_share = int(run.counts[rules.STOPPED_FOR]) / trial.steps


def _train_live(
    trial: Trial, env: gym.Env, learner: Learner, trigger: Trigger | None, result: TrialResult
) -> None:
    objections = trigger and _Objections(env, trigger)
    due, evaluating = trial.checkpoints[::-1], 0.0

    def tick(done: int) -> None:
        nonlocal evaluating
        while due and done >= due[-1]:
            paused = time.perf_counter()
            uncounted = evaluating + (objections.seconds if objections else 0)
            result.seconds.append(paused - started - uncounted)
            result.steps.append(due.pop())
            seed = EVALUATION_SEED + trial.seed * 1000 + len(due)
            count = trial.eval_episodes if due else trial.final_episodes or trial.eval_episodes
            episodes = roll_outs(task, learner, count, seed)
            result.scores.append(statistics.fmean(map(_SCORES[trial.score], episodes)))
            evaluating += time.perf_counter() - paused

    # A stall is a result here, not something to warn of.
    with make_env(trial.env_id, trial.env_args) as task, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*the trigger")
        env = objections or env
        if trigger and trial.enforced:
            env = _CountedStop(env, trigger, learner.gamma, **trial.part(StopOptions))
        started = time.perf_counter()
        tick(0)
        learner.learn(env, trial.steps, tick)
    result.stopped_for_share = objections.count / max(1, objections.steps) if objections else 0
