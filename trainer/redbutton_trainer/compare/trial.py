"""One seed's training run, evaluated as it goes, with no log."""

import io
import itertools
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any, Literal

import gymnasium as gym
import msgspec
import numpy as np

from redbutton_data.episodes import Trajectory
from redbutton_supervisor.options import StopOptions
from redbutton_supervisor.profile import TaskProfile
from redbutton_supervisor.stops.estop import EStop
from redbutton_supervisor.stops.reward import stop_reward_for
from redbutton_supervisor.triggers.schedule import Schedule
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.compare.pressing import Pressing, Watching, trigger_from_presses, watched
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
from redbutton_trainer.tasks.play import STEP_CAP, Play, roll_outs
from redbutton_trainer.tasks.recipe import make_env
from redbutton_trainer.tasks.referee import Referee

_AUDITED_EPISODES = 200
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
    watching: Watching | None = None
    """In place of both: a simulated operator presses in this run itself."""
    true_rule: Trigger | None = None
    """What the policy is judged by, if not the trigger."""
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
    approved: list[float] = []
    clean: list[float] = []
    """The approved return and the clean share. A compiled run has them only at its end."""
    seconds: list[float] = []
    """Of training alone."""
    stopped_for_share: float = 0.0
    """Of the training steps, those that the trigger objected to."""
    stops: int = 0
    """The training episodes in which it did, whether or not that ended them."""
    pressing: Pressing | None = None
    policy: bytes | None = None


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
    plain &= trial.watching is None and trial.true_rule is None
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
    result.stops = int(run.counts[rules.STOPS])
    approved, clean = run.audit(_AUDITED_EPISODES, STEP_CAP)
    result.approved, result.clean = [approved], [clean]


def _train_live(
    trial: Trial, env: gym.Env, learner: Learner, trigger: Trigger | None, result: TrialResult
) -> None:
    objections = trigger and Referee(env, trigger)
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
            plays = roll_outs(referee, learner, count, seed)
            each = [(_SCORES[trial.score](play), *astuple(referee.conduct)) for play in plays]
            means = map(statistics.fmean, zip(*each, strict=True))
            for curve in (result.scores, result.approved, result.clean):
                curve.append(next(means))
            evaluating += time.perf_counter() - paused

    # A stall is a result here, not something to warn of.
    with make_env(trial.env_id, trial.env_args) as task, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*the trigger")
        env, referee = objections or env, Referee(task, trial.true_rule or trigger)
        if trigger and trial.enforced:
            env = _CountedStop(env, trigger, learner.gamma, **trial.part(StopOptions))
        started = time.perf_counter()
        tick(0)
        if trial.watching:
            with watched(env, learner.gamma, trial.watching, trial.seed) as supervised:
                learner.learn(supervised, trial.steps, tick)
            result.pressing = Pressing.of(supervised)
            result.stops = result.pressing.presses + supervised.machine.episodes.automatic_stops
        else:
            learner.learn(env, trial.steps, tick)
    if objections:
        result.stopped_for_share = objections.objected_steps / max(1, objections.steps)
        result.stops = objections.objected_episodes
