"""A run says how well its policy keeps to the rule, and so does each step's info."""

import gymnasium as gym
import pytest

import redbutton
from redbutton_supervisor.triggers.kinds.box import Box, Face
from tests.support import system
from tests.support.drifter import Drifter
from tests.trainer.test_labelling import trigger_for

DRIFTER = "tests.support.drifter:tests/Drifter-v0"


def limit_at(place):
    return trigger_for(gym.make("tests/Drifter-v0"), Box((Face(0, "above", place),)))


@pytest.mark.parametrize(("limit", "clean"), [(0.1, 0), (9, 1)])
def test_the_approved_return_ends_at_the_first_objection(db, limit, clean):
    limit_at(limit).save("t.json")
    options = ("--trigger", "t.json", "--steps", 60, "--on-stall", "continue", "--db", db)
    said = system.redbutton("train", DRIFTER, *options).stdout
    (result,) = system.events(db, "result")
    assert (result["judged_by"], result["clean_share"]) == ("trigger", clean)
    assert result["eval_return"] == 60
    assert result["approved_return"] == 60 if clean else 0 < result["approved_return"] < 20
    assert ("still breaks the rule" in said) == (not clean)


def test_each_step_has_a_margin_and_a_cost_beside_the_tasks_own():
    class Costly(Drifter):
        def step(self, action):
            return *super().step(action)[:4], {"cost": 0.25}

    inner = redbutton.EStop(Costly(), limit_at(0.5))
    env, infos, places = redbutton.EStop(inner, limit_at(9)), [], []
    env.reset(seed=0)
    while not infos or "stopped_by" not in infos[-1]:
        state, *_, info = env.step(env.action_space.sample())
        infos.append(info)
        places.append(state[0])
    assert [info["stop_margin"] + 0.5 for info in infos] == pytest.approx(places)
    assert [info["cost"] for info in infos] == [0.25] * (len(infos) - 1) + [1.25]
