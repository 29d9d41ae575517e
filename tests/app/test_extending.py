"""The recipes of docs/architecture.md, followed on a copy of the source."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.system import redbutton_json, value

PACKAGES = (
    "app/redbutton",
    "trainer/redbutton_trainer",
    "supervisor/redbutton_supervisor",
    "data/redbutton_data",
)
KIND = """
import numpy as np
from msgspec.structs import replace

from redbutton_supervisor.triggers.judging import RuleJudge
from redbutton_supervisor.triggers.rule import Rule


class BallJudge(RuleJudge):
    def __init__(self, rule):
        self.radius = rule["radius"]

    def scores(self, states, past):
        return np.linalg.norm(states, axis=1) - self.radius


class Ball(Rule, frozen=True):
    radius: float

    @classmethod
    def fit(cls, episodes, space):
        return cls(float(np.linalg.norm(np.concatenate(episodes), axis=1).max()))

    def check(self, size):
        pass

    def widened(self, level):
        return replace(self, radius=self.radius + level)

    def words(self, space):
        return ["outside a ball"]
"""
LEARNER = """
from redbutton_trainer.learners.base import Learner


class Pusher(Learner):
    gamma, hyperparameters, heard = 0.99, {}, 0

    def __init__(self, setup):
        pass

    def triggers_changed(self, triggers):
        self.heard += len(triggers)

    def train(self, env, steps, tick, done):
        ended = True
        for step in range(done, steps):
            if ended:
                env.reset(seed=step)
            ended = any(env.step(1)[2:4])
            tick(step + 1)

    def act(self, observation, reward=0.0):
        return 1

    def state(self):
        return {"heard": self.heard}

    def restore(self, state):
        self.heard = int(state["heard"])
"""


@pytest.fixture
def source(request, monkeypatch):
    for package in PACKAGES:
        shutil.copytree(request.config.rootpath / package, Path("source", Path(package).name))
    monkeypatch.setenv("PYTHONPATH", str(Path("source").absolute()))
    return Path("source")


def edit(path, old, new):
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


def test_a_kind_and_a_learner_are_a_file_and_a_registration_each(source):
    kinds, learners = source / "redbutton_supervisor/triggers/kinds", "redbutton_trainer/learners"
    (kinds / "ball.py").write_text(KIND)
    edit(kinds / "__init__.py", "AnyRule = ", "from .ball import Ball\nAnyRule = Ball | ")
    (source / learners / "pusher.py").write_text(LEARNER)
    entry = 'LEARNERS = {"pusher": Entry("pusher:Pusher", 100, 2),'
    edit(source / learners / "registry.py", "LEARNERS = {", entry)

    np.savez("demos.npz", states=np.random.default_rng(0).normal(0, 0.1, (30, 20, 4)))
    redbutton_json("fit", "demos.npz", "--kind", "ball", "--out", "ball.json")
    redbutton_json("export", "ball.json", "--out", "ball.py")
    assert runpy.run_path("ball.py")["stops"]([[0] * 4, [1] * 4]).tolist() == [False, True]
    task = ("CartPole-v1", "--algo", "pusher", "--trigger", "ball.json", "--steps", 100)
    assert redbutton_json("train", *task)["automatic_stops"] > 10
    resumed = redbutton_json("train", "--resume", "--steps", 200)
    assert (resumed["steps"], np.load(resumed["policy"])["heard"]) == (200, 2)
    assert redbutton_json("compare", *task, "--seeds", 1, "--jobs", 1)["algo"] == "pusher"


def test_an_option_is_declared_in_one_place_and_used_in_another(source):
    runs = source / "redbutton_trainer/runs"
    field = '    shift: int = option(0, "Added to the seed.", least=0)\n    resume: bool'
    edit(runs / "options.py", "    resume: bool", field)
    edit(runs / "training.py", "seed=options.seed,", "seed=options.seed + options.shift,")
    assert redbutton_json("train", "--steps", 100, "--shift", 7)["seed"] == 7
    assert redbutton_json("train", "--resume", "--steps", 200)["seed"] == 7
    assert value("runs/redbutton.db", "SELECT json_extract(settings, '$.shift') FROM sessions") == 7


@pytest.mark.parametrize("package", PACKAGES)
def test_the_top_of_a_package_has_few_modules(request, package):
    assert len(list((request.config.rootpath / package).glob("*.py"))) <= 6


@pytest.mark.parametrize(
    ("settings", "loop"), [((), "compiled"), (("--set", "use_sde=true"), "stable-baselines3")]
)
def test_a_result_says_which_loop_trained_it(settings, loop):
    result = redbutton_json("train", "Pendulum-v1", "--algo", "sac", "--steps", 10, *settings)
    assert result["loop"] == loop
    assert ("use_sde" in result["loop_reason"]) if settings else result["loop_reason"] is None
