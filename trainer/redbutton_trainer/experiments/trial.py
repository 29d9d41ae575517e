"""One seed's training run, evaluated as it goes, with no log."""

import io
import itertools
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
import msgspec
import numpy as np

from redbutton_data.episodes import Trajectory
from redbutton_supervisor.stop_wrapper import StepResult, stop_reward_for
from redbutton_supervisor.triggers.guard import Guard, Schedule
from redbutton_supervisor.triggers.judging import flatten
from redbutton_supervisor.triggers.trigger import Trigger, parse_trigger
from redbutton_trainer.envs.balance import upright_share
from redbutton_trainer.estop import EStop
from redbutton_trainer.evaluation import EVALUATION_SEED, roll_outs
from redbutton_trainer.experiments.pressing import Pressing, trigger_from_presses
from redbutton_trainer.learners import Company, Learner, make_learner
from redbutton_trainer.learners.tabular import TabularLearner
from redbutton_trainer.making import EnvRecipe, make_env
from redbutton_trainer.playing import Play
from redbutton_trainer.tabular import rules
from redbutton_trainer.tabular.batch import BatchRun
from redbutton_trainer.tabular.model import Model, runs_compiled, value_of
from redbutton_trainer.tasks import profile_for

Score = Literal["return", "upright", "success"]
_SCORES: dict[Score, Callable[[Play], float]] = {
    "return": lambda episode: episode.task_return,
    "upright": lambda episode: upright_share(episode.states),
    "success": lambda episode: float(episode.task_return > 0),
}


class Trial(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Plain data that settles the outcome, wherever it is run."""

    env_id: str
    env_args: dict[str, Any] = {}
    training_args: dict[str, Any] = {}
    """Further environment arguments, which the evaluation goes without."""
    algo: str
    hyperparameters: dict[str, Any] = {}
    steps: int
    seed: int = 0
    trigger: bytes | None = None
    """The contents of its file."""
    presses: int | None = None
    """In place of `trigger`: fit one from this many simulated presses in a run of their own."""
    enforced: bool = True
    """If not, the trigger only counts the steps that it objects to."""
    schedule: Schedule = Schedule()
    stop_reward: float | None = None
    evaluations: int = 20
    eval_episodes: int = 3
    score: Score = "return"
    final_episodes: int | None = None
    """For the last evaluation, if it is to have more."""
    keep_policy: bool = False
    demonstrations: bytes | None = None
    """From `packed_demonstrations`."""

    @property
    def checkpoints(self) -> list[int]:
        """The steps at which it is evaluated: closer together early, when most changes."""
        shares = np.linspace(0, 1, self.evaluations + 1) ** 2
        return sorted({round(share * self.steps) for share in shares})


class Outcome(msgspec.Struct, kw_only=True):
    """The lists have an entry for each evaluation."""

    steps: list[int] = []
    scores: list[float] = []
    seconds: list[float] = []
    """Of training alone."""
    stopped_for_share: float = 0.0
    """Of the training steps, those that the trigger objected to."""
    pressing: Pressing | None = None
    policy: bytes | None = None


class _Objections(gym.Wrapper[Any, Any, Any, Any]):
    """Counts the steps that a trigger objects to, and the time that this takes."""

    def __init__(self, env: gym.Env[Any, Any], trigger: Trigger) -> None:
        super().__init__(env)
        self._guard = Guard(trigger, Schedule())
        self.count, self.steps, self.seconds = 0, 0, 0.0

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self._first = flatten(observation).copy()
        self._guard.start_episode()
        return observation, info

    def step(self, action: Any) -> StepResult:
        result = self.env.step(action)
        started = time.perf_counter()
        self.count += self._guard.stops(self._first, action, result[0])
        self.steps += 1
        self.seconds += time.perf_counter() - started
        return result


def packed_demonstrations(demonstrations: Sequence[Trajectory]) -> bytes:
    def array_bytes(array: np.ndarray) -> bytes:
        contents = io.BytesIO()
        np.save(contents, array)
        return contents.getvalue()

    return msgspec.msgpack.encode(list(demonstrations), enc_hook=array_bytes)


def _learner(trial: Trial, env: gym.Env[Any, Any]) -> Learner:
    def unpacked(value: Any) -> Any:
        return np.load(io.BytesIO(value)) if isinstance(value, bytes) else value

    packed = msgspec.msgpack.decode(trial.demonstrations) if trial.demonstrations else ()
    demos = [Trajectory(**{name: unpacked(v) for name, v in demo.items()}) for demo in packed]
    recipe = EnvRecipe.of(trial.env_id, trial.env_args | trial.training_args)
    return make_learner(trial.algo, env, trial.hyperparameters, trial.seed, Company(recipe, demos))


def trained_policy(trial: Trial, outcome: Outcome, env: gym.Env[Any, Any]) -> Learner:
    """Of a trial that had `keep_policy`."""
    learner = make_learner(trial.algo, env, trial.hyperparameters, 0)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "policy").write_bytes(outcome.policy or b"")
        learner.load(Path(folder, "policy"))
    return learner


def compiled_model(trial: Trial, env: gym.Env[Any, Any]) -> Model | None:
    """The model that the trial runs compiled on, if it does."""
    plain = trial.score == "return" and not (trial.training_args or trial.keep_policy)
    return runs_compiled(trial.algo, trial.hyperparameters, env) if plain else None


def run_trial(trial: Trial) -> Outcome:
    outcome, trigger = Outcome(), None
    if trial.trigger:
        trigger = parse_trigger(trial.trigger, "the trigger")
    elif trial.presses:
        with make_env(trial.env_id, trial.env_args) as env:
            learner = _learner(trial, env)
            trigger, outcome.pressing = trigger_from_presses(
                env, learner, trial.presses, trial.seed
            )
    with make_env(trial.env_id, trial.env_args | trial.training_args) as env:
        learner = _learner(trial, env)
        if model := compiled_model(trial, env):
            assert isinstance(learner, TabularLearner)
            stop_reward = stop_reward_for(env, learner.gamma, trial.stop_reward, profile_for(env))
            stopping = (trigger, stop_reward, trial.schedule)
            rule = learner.rule(trial.steps)
            run = BatchRun(model, rule, trial.seed, *stopping, enforced=trial.enforced)
            _train_compiled(trial, run, model, learner.gamma, outcome)
        else:
            _train_live(trial, env, learner, trigger, outcome)
    if trial.keep_policy:
        with tempfile.TemporaryDirectory() as folder:
            learner.save(Path(folder, "policy"), b"{}")
            outcome.policy = Path(folder, "policy").read_bytes()
    return outcome


def _train_compiled(
    trial: Trial, run: BatchRun, model: Model, gamma: float, outcome: Outcome
) -> None:
    durations, values = [], dict[bytes, float]()
    outcome.steps = trial.checkpoints
    for steps in outcome.steps:
        started = time.perf_counter()
        run.train_until(steps)
        durations.append(time.perf_counter() - started)
        policy = run.policy
        if policy.tobytes() not in values:
            values[policy.tobytes()] = value_of(model, policy, gamma)
        outcome.scores.append(values[policy.tobytes()])
    outcome.seconds = list(itertools.accumulate(durations))
    outcome.stopped_for_share = int(run.counts[rules.STOPPED_FOR]) / trial.steps


def _train_live(
    trial: Trial,
    env: gym.Env[Any, Any],
    learner: Learner,
    trigger: Trigger | None,
    outcome: Outcome,
) -> None:
    objections = trigger and _Objections(env, trigger)
    due, evaluating = trial.checkpoints[::-1], 0.0

    def tick(done: int) -> None:
        nonlocal evaluating
        while due and done >= due[-1]:
            paused = time.perf_counter()
            uncounted = evaluating + (objections.seconds if objections else 0)
            outcome.seconds.append(paused - started - uncounted)
            outcome.steps.append(due.pop())
            seed = EVALUATION_SEED + trial.seed * 1000 + len(due)
            count = trial.eval_episodes if due else trial.final_episodes or trial.eval_episodes
            episodes = roll_outs(task, learner, count, seed)
            outcome.scores.append(statistics.fmean(map(_SCORES[trial.score], episodes)))
            evaluating += time.perf_counter() - paused

    # A stall is a result here, not something to warn of.
    with make_env(trial.env_id, trial.env_args) as task, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*the trigger")
        env = objections or env
        if trigger and trial.enforced:
            env = EStop(
                env, trigger, learner.gamma, stop_reward=trial.stop_reward, **vars(trial.schedule)
            )
        started = time.perf_counter()
        tick(0)
        learner.learn(env, trial.steps, tick)
    outcome.stopped_for_share = objections.count / max(1, objections.steps) if objections else 0
