"""The compiled DDPG, TD3 and SAC do what stock stable-baselines3 does."""

import copy

import gymnasium as gym
import msgspec
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.logger import Logger

import redbutton
from redbutton_supervisor.stops.reward import StopReward
from redbutton_supervisor.stops.transition import Stop
from redbutton_supervisor.stops.wrapper import StopWrapper
from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.learners.sb3.settings import OwnSettings

NOT_STOCK = OwnSettings.__struct_fields__
SHARED = {"batch_size": 32, "learning_rate": 1e-3, "buffer_size": 50, "tau": 0.05, "n_steps": 1}


def twins(algo, **settings):
    """Ours and a stock model, with the same weights and the same, overfull, replay."""
    env = gym.make("Hopper-v5", max_episode_steps=15)
    ours = make_learner(algo, env, SHARED | settings, seed=0)
    given = {n: v for n, v in ours.hyperparameters.items() if n not in NOT_STOCK}
    network = {"net_arch": given.pop("net_arch")}
    stock = getattr(sb3, algo.upper())("MlpPolicy", env, policy_kwargs=network, seed=1, **given)
    stock.set_logger(Logger(None, []))
    stock.policy.load_state_dict(copy.deepcopy(ours.model.policy.state_dict()))
    random = np.random.default_rng(0)
    for _ in range(70):
        state, following = random.normal(size=(2, 11)).astype(np.float32)
        action, reward = random.uniform(-1, 1, 3).astype(np.float32), random.normal()
        ends, timed_out = random.random() < 0.3, random.random() < 0.5
        ours.compiled.replay.add(state, action, following, reward, not ends or timed_out, ends)
        info = {"TimeLimit.truncated": ends and timed_out}
        stock.replay_buffer.add(state, following, action, reward, ends, [info])
    return ours, stock


def update_both(ours, stock, seed):
    chosen = np.random.default_rng(seed).integers(50, size=32)
    stock.replay_buffer.sample = lambda *_, **__: stock.replay_buffer._get_samples(chosen)
    torch.manual_seed(seed)
    stock.train(1, 32)
    torch.manual_seed(seed)
    ours.compiled.update._noise = lambda shape: torch.randn(shape).numpy()
    ours.compiled.update(ours.compiled.replay.batch(chosen), 0)


def assert_same_weights(one, other):
    torch.testing.assert_close(one.state_dict(), other.state_dict(), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        ("ddpg", {}),
        ("ddpg", {"n_steps": 3, "net_arch": {"pi": [16], "qf": [24, 8, 16]}}),
        ("td3", {}),
        ("td3", {"policy_delay": 1, "net_arch": [256, 256]}),
        ("sac", {}),
        ("sac", {"ent_coef": 0.3, "n_steps": 2}),
    ],
)
def test_updates_give_the_weights_that_stock_sb3_gives(algo, settings):
    ours, stock = twins(algo, **settings)
    before = copy.deepcopy(ours.model.policy.state_dict())
    for seed in range(4):
        update_both(ours, stock, seed)
        assert_same_weights(ours.model.policy, stock.policy)
    after = ours.model.policy.state_dict()
    assert all(
        (after[name] - before[name]).abs().max() > 3e-5 for name in after if "weight" in name
    )
    # Adam hides a gradient's scale from the weights, but not from its own averages.
    for part in ("actor", "critic"):
        states = [getattr(m, part).optimizer.state_dict()["state"] for m in (ours.model, stock)]
        torch.testing.assert_close(*states, atol=1e-6, rtol=1e-3)
    if algo == "sac" and not settings:
        assert ours.model.log_ent_coef.item() == pytest.approx(stock.log_ent_coef.item(), abs=1e-6)


@pytest.mark.parametrize("algo", ["ddpg", "td3", "sac"])
def test_stock_sb3_acts_alike_and_trains_on(tmp_path, algo):
    env = gym.make("Pendulum-v1")
    ours = make_learner(algo, env, {"learning_starts": 20}, seed=0)
    ours.learn(env, 100)
    ours.save(tmp_path / "policy.zip", b"{}")
    stock = getattr(sb3, algo.upper()).load(tmp_path / "policy.zip", env)
    stock.set_logger(Logger(None, []))
    state = env.reset(seed=1)[0]
    assert stock.predict(state, deterministic=True)[0] == pytest.approx(ours.act(state), abs=1e-5)
    stock.learn(5, reset_num_timesteps=False)
    assert {int(state["step"]) for state in stock.critic.optimizer.state.values()} == {85}


def test_a_setting_that_is_not_compiled_is_left_to_sb3():
    env = gym.make("Pendulum-v1")
    learner = make_learner("sac", env, {"use_sde": True, "learning_starts": 5}, seed=0)
    learner.learn(env, 10)
    assert learner.compiled is None
    assert learner.model._n_updates == 5
    with pytest.raises(redbutton.RedbuttonError, match="huber is for plain"):
        make_learner("sac", env, {"use_sde": True, "huber": 1}, seed=0)


@pytest.mark.parametrize("settings", [{}, {"optimize_memory_usage": False}])
def test_an_automatic_stop_keeps_most_of_the_next_value_and_a_press_none(settings):
    class Stopping(StopWrapper):
        sources = iter(["trigger", "human"])

        def step(self, action):
            observation, stop = self._act(action)[0], Stop(next(self.sources), "", -100.0)
            self.transition = msgspec.structs.replace(self.transition, reward=2.0, stop=stop)
            return self._stopped(observation, {})

    env = Stopping(gym.make("Pendulum-v1"), StopReward(0.9))
    learner = make_learner("ddpg", env, {"gamma": 1.0, "relabel": False, **settings}, seed=0)
    learner.learn(env, 2)
    if settings:
        buffer = learner.model.replay_buffer
        rewards, carried = buffer.rewards[:2], 1 - buffer.dones[:2]
    else:
        rewards, carried = learner.compiled.replay.batch(np.arange(2))[3:5]
    assert rewards[:2, 0] == pytest.approx([0.9 * 2 + 0.1 * -100, -100])
    assert carried[:2, 0] == pytest.approx([0.9, 0])
