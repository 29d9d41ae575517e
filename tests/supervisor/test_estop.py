"""Triggers at work in training."""

import json

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env

import redbutton
from redbutton import EStop, RedbuttonError, Trigger
from redbutton_supervisor.signals.capture import state_space_of
from redbutton_supervisor.stops.watchdog import Watchdog
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_trainer.tasks.catalogue import profile_for
from tests.support.link import Corridor
from tests.support.system import events
from tests.support.system import redbutton as run_command

LAKE = "redbutton/EscapeLake-v0"


def trigger_for(env_id, rule):
    env = gym.make(env_id)
    return Trigger(env_id, state_space_of(env, profile_for(env)), [rule], {})


def cart_trigger():
    return trigger_for("CartPole-v1", Box((Face(2, "above", 0.06), Face(2, "below", -0.06))))


def lake_file(*cells):
    states = tuple((cell,) for cell in cells)
    trigger_for(LAKE, Table(states, spare=states)).save("trigger.json")
    return "trigger.json"


@pytest.mark.filterwarnings("ignore:.*(unwrapped|infinity)")
def test_it_passes_gymnasiums_checker_and_its_spec_remakes_it():
    env = EStop(gym.make("CartPole-v1"), cart_trigger())
    check_env(env, skip_render_check=True)
    remade = gym.make(EnvSpec.from_json(env.spec.to_json()))
    remade.reset(seed=0)
    while not (result := remade.step(0))[2]:
        pass
    _, reward, _, truncated, info = result
    assert (reward, truncated) == (0, False)
    assert info.pop("stop_margin") == pytest.approx(result[0][2] - 0.06)
    assert info.pop("cost") == 1
    assert info == {"stopped_by": "trigger", "stop_reason": "angle above 0.06", "task_reward": 1}


def test_it_works_in_vector_environments_and_in_stable_baselines():
    vector = gym.make_vec(
        "CartPole-v1", 2, "async", wrappers=[lambda env: EStop(env, cart_trigger())]
    )
    vector.reset(seed=0)
    infos = [vector.step(np.array([0, 1]))[4] for _ in range(30)]
    vector.close()
    reasons = {reason for info in infos for reason in info.get("stop_reason", ())}
    assert reasons - {None} == {"angle above 0.06", "angle below -0.06"}

    envs = make_vec_env(lambda: EStop(gym.make("CartPole-v1"), cart_trigger()), 2, seed=0)
    buffer = sb3.DQN("MlpPolicy", envs, buffer_size=400, seed=0).learn(400).replay_buffer
    stopped = abs(buffer.next_observations[..., 2]) > 0.06
    assert stopped.sum() > 10
    assert np.array_equal(buffer.dones == 1, stopped)
    assert not buffer.timeouts.any(), "a stop is never bootstrapped through"


def test_a_mismatched_environment_is_refused():
    with pytest.raises(RedbuttonError, match="for CartPole-v1, not InvertedPendulum-v5"):
        EStop(gym.make("InvertedPendulum-v5"), cart_trigger())
    with pytest.raises(RedbuttonError, match="16 discrete states, but FrozenLake-v1 gives 64"):
        EStop(gym.make("FrozenLake-v1", map_name="8x8"), trigger_for("FrozenLake-v1", Table(())))


def episode_lengths(env, episodes):
    for _ in range(episodes):
        env.reset()
        while not (result := env.step(0))[2]:
            pass
        yield int(result[0][0])


def test_a_set_grows_or_lifts_only_when_asked_and_that_is_logged(db):
    space = state_space_of(Corridor(), profile_for(Corridor()))
    trigger = Trigger(None, space, [Box((Face(0, "above", 4.5, scale=10),))], {})
    assert set(episode_lengths(EStop(Corridor(50), trigger), 30)) == {5}
    assert list(episode_lengths(EStop(Corridor(50), trigger, lift_at=12), 4)) == [5, 5, 50, 50]
    with redbutton.Supervised(
        Corridor(50), db, operator="none", trigger=trigger, grow_over=200
    ) as env:
        lengths = list(episode_lengths(env, 20))
    assert lengths == sorted(lengths)
    assert (lengths[0], lengths[-1], len(set(lengths)) > 6) == (5, 50, True)
    assert [event["share"] for event in events(db, "loosen")] == [n / 20 for n in range(1, 21)]


def test_a_cut_off_goal_ends_training_with_the_reason_unless_loosening_is_asked_for(db):
    arguments = ("train", "--trigger", lake_file(55, 62), "--steps", 3000, "--db", db, "--json")
    done = run_command(*arguments)
    assert (done.returncode, "cuts off every way to the goal" in done.stderr) == (3, True)
    assert events(db, "loosen") == []
    assert run_command(*arguments, "--on-stall", "loosen").returncode == 0
    assert [event["share"] for event in events(db, "loosen")] == [0.25]
    with pytest.warns(UserWarning, match="cuts off"):
        EStop(gym.make(LAKE), "trigger.json")


def test_a_trigger_that_stops_everything_ends_training_and_the_policy_is_saved(tmp_path):
    trigger_for("CartPole-v1", Box((Face(0, "above", -9),))).save("all.json")
    done = run_command("train", "CartPole-v1", "--trigger", "all.json", "--out", "p.zip", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["steps"], result["completed"]) == (3, 200, False)
    assert "stops nearly everything" in result["stalled"]
    assert (tmp_path / "p.zip").is_file()


def first_alarm(reward_at, ending_at, steps=20_000):
    watchdog = Watchdog(2000)
    return next(
        (s for s in range(1, steps) if watchdog.observe(reward_at(s), ending_at(s), 20)), None
    )


def test_the_watchdog_tells_dead_progress_from_healthy_stopping():
    def always_stopped(step):
        return None if step % 20 else "stopped"

    assert first_alarm(lambda _: 0, always_stopped) == 2200
    assert first_alarm(lambda step: step, always_stopped) is None, "the return is rising"
    assert first_alarm(lambda step: min(step, 4000), always_stopped) == 8400, "as long again"
    assert (
        first_alarm(lambda _: 0, lambda s: always_stopped(s) if s % 1500 else "terminated") is None
    )
    assert first_alarm(lambda _: 1, lambda s: always_stopped(s) if s % 60 else "truncated") is None
