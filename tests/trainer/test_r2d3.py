"""R2D3's maths against values worked out by hand, and what the agent can learn."""

import json
import statistics
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import tests.support.memory_tasks  # noqa: F401
from redbutton import RedbuttonError
from redbutton_data.episodes import Trajectory
from redbutton_data.spaces import Space
from redbutton_trainer.learners.r2d3 import returns
from redbutton_trainer.learners.r2d3.actors import Actors, InForce
from redbutton_trainer.learners.r2d3.network import Network, Unrolled, td_errors
from redbutton_trainer.learners.r2d3.replay import Replay
from redbutton_trainer.learners.r2d3.sequences import from_demonstrations
from redbutton_trainer.learners.r2d3.settings import Settings, settings_for
from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.tasks.play import roll_outs
from redbutton_trainer.tasks.recipe import EnvRecipe

LINE = gym.spaces.Box(0, 100, (1,))


def h(value):
    return np.sign(value) * (np.sqrt(abs(value) + 1) - 1) + 0.001 * value


def counting(steps, settings, terminated=True):
    """The sequences of an episode whose state and reward are its step."""
    values = np.arange(steps + 1.0)
    demo = Trajectory(values[:, None], np.ones((steps, 1), int), values[1:], terminated)
    return from_demonstrations([demo], Space(1, "<f4"), range(2), settings)


@given(st.floats(-1e4, 1e4))
def test_rescaling_is_undone(value):
    scaled = returns.rescaled(torch.tensor(value))
    assert scaled.item() == pytest.approx(h(value), abs=1e-4)
    assert returns.unscaled(scaled).item() == pytest.approx(value, rel=1e-5, abs=1e-5)


def test_targets_by_hand():
    # Three sequences: one that goes on, one that terminates, and one cut short by a time limit.
    online = torch.tensor([[1.0, 0], [0, 1], [1, 0], [0, 1]])[:, None].expand(4, 3, 2)
    worth = np.array([[0, 0], [99, 4], [8, 99], [99, 16]])
    target = torch.tensor(h(worth), dtype=torch.float32)[:, None].expand(4, 3, 2)
    rewards = torch.tensor([1.0, 2, 3])[:, None].expand(3, 3)
    ends = torch.tensor([3, 2, 2]), torch.tensor([False, True, False])
    wanted = returns.targets(online, target, rewards, *ends, gamma=0.5, n_steps=2).numpy()
    assert wanted[:, 0] == pytest.approx(h(np.array([1 + 1 + 2, 2 + 1.5 + 4, 3 + 8])), abs=1e-5)
    assert wanted[:2, 1] == pytest.approx(h(np.array([1 + 1, 2])), abs=1e-5)
    assert wanted[:2, 2] == pytest.approx(h(np.array([1 + 1 + 2, 2 + 4])), abs=1e-5)


def test_priorities_by_hand():
    errors, lengths = torch.tensor([[1.0, -2], [-4, 0], [1, 0]]), torch.tensor([3, 1])
    assert returns.priorities(errors, lengths, 1.0).tolist() == [4, 2]
    assert returns.priorities(errors, lengths, 0.9).tolist() == pytest.approx([3.6 + 0.2, 2])


def test_sequences_overlap_by_the_burn_in_and_the_first_has_none():
    cut = counting(7, Settings(sequence=5, burn_in=2))
    assert cut["burns_in"].tolist() == [False, True, True]
    assert (cut["length"].tolist(), cut["terminated"].tolist()) == ([3, 3, 1], [False, False, True])
    states = cut["states"][..., 0]
    assert states[0, 2:].tolist() == [0, 1, 2, 3]
    assert states[1].tolist() == [1, 2, 3, 4, 5, 6]
    assert states[2, :4].tolist() == [4, 5, 6, 7]
    assert (cut["actions"][0, 2], cut["rewards"][0, 2]) == (-1, 0), "nothing led to the start"


@given(st.integers(1, 40), st.integers(1, 8), st.integers(0, 8))
def test_every_step_is_trained_on_exactly_once(steps, trained, burn_in):
    burn_in = min(burn_in, trained)
    cut = counting(steps, Settings(sequence=trained + burn_in, burn_in=burn_in))
    paid = [reward for one in cut for reward in one["rewards"][burn_in + 1 :][: one["length"]]]
    assert paid == list(range(1, steps + 1))


def test_burn_in_sets_the_memory_and_takes_no_gradient():
    settings = Settings(sequence=4, burn_in=2)
    torch.manual_seed(0)
    network, batch = Network(LINE, 2, settings), Unrolled.of(counting(5, settings), 2)
    whole = Unrolled.of(counting(5, Settings(sequence=5, burn_in=0)), 0).frames
    batch.burn_in.rewards.requires_grad_()
    values = network.unroll(batch)
    torch.testing.assert_close(values[:, :1], network(whole, None)[0][:3])
    torch.testing.assert_close(values[:, 1:2], network(whole, None)[0][2:5])
    torch.testing.assert_close(values[:2, 2:], network(whole.part(slice(2, 6)), None)[0][2:])
    errors = td_errors(values, values.detach(), batch, settings)
    assert errors[0, 2].item() == pytest.approx(h(5) - values[0, 2, 1].item(), abs=1e-5)
    assert errors[1, 2] == 0, "padding is masked"
    errors.sum().backward()
    assert batch.burn_in.rewards.grad is None


@pytest.mark.parametrize("ratio", [0, 1 / 256, 1 / 4])
def test_each_element_is_a_demonstration_by_chance(ratio):
    settings = Settings(demo_ratio=ratio)
    replay = Replay(counting(1, settings), settings, seed=0)
    replay.agent.add(counting(120, settings, terminated=False))
    shown = [replay.draw().sequences["terminated"].sum() for _ in range(3000)]
    assert np.mean(shown) == pytest.approx(32 * ratio, rel=0.12)
    assert np.var(shown) == pytest.approx(32 * ratio * (1 - ratio), rel=0.15)


def test_each_buffer_has_its_own_priorities_and_weights():
    settings = Settings(
        demo_ratio=0.5, batch_size=4000, priority_exponent=0.5, sequence=1, burn_in=0
    )
    replay = Replay(counting(2, settings), settings, seed=0)
    replay.agent.add(counting(2, settings))
    replay.demos.prioritise(np.arange(2), np.array([100, 900]))
    replay.agent.prioritise(np.arange(2), np.array([0.16, 0.01]))
    batch = replay.draw()
    assert batch.demo_places.mean() == pytest.approx(3 / 4, abs=0.03)
    assert batch.agent_places.mean() == pytest.approx(1 / 5, abs=0.03)
    by_hand = [
        *np.array([1, 3**-0.6])[batch.demo_places],
        *np.array([4**-0.6, 1])[batch.agent_places],
    ]
    assert batch.weights == pytest.approx(by_hand)


def test_the_papers_preset_and_the_baselines():
    paper = settings_for("r2d3", {"preset": "paper"})
    assert (paper.sequence, paper.burn_in, paper.demo_ratio, paper.action_repeat) == (
        80,
        40,
        1 / 256,
        2,
    )
    exponents = np.log(paper.epsilons()) / np.log(0.4)
    assert exponents == pytest.approx(np.linspace(1, 8, 256))
    assert settings_for("r2d2", {"preset": "paper"}).demo_ratio == 0
    with pytest.raises(RedbuttonError, match="r2d2 is r2d3 with demo_ratio at 0"):
        settings_for("r2d2", {"demo_ratio": 0.5})


def test_actions_are_repeated_in_demonstrations_and_by_actors():
    settings = Settings(action_repeat=2, burn_in=0, sequence=4, actors=2)
    (cut,) = counting(5, settings)
    assert (cut["states"][:4, 0].tolist(), cut["rewards"][1:4].tolist()) == (
        [0, 2, 4, 5],
        [3, 7, 5],
    )
    unsteady = Trajectory(np.zeros((3, 1)), np.array([[0], [1]]), np.zeros(2))
    with pytest.raises(RedbuttonError, match="--repeat 2"):
        from_demonstrations([unsteady], Space(1, "<f4"), range(2), settings)

    recipe = EnvRecipe.of("MountainCar-v0", {"max_episode_steps": 5})
    weights = Network(recipe.make().observation_space, 3, settings).state_dict()
    collected = Actors(recipe, settings, [1], 0).collect(5, weights, InForce())
    assert collected.sequences["rewards"][0, 1:4].tolist() == [-2, -2, -1]
    assert [episode[:4] for episode in collected.episodes] == [(1, 5, -5, "truncated")]


def test_an_actors_memory_is_wiped_at_a_reset_and_kept_while_it_waits():
    settings, recipe = Settings(actors=4, epsilon=0.0), EnvRecipe.of("CartPole-v1", {})
    torch.manual_seed(0)
    network = Network(recipe.make().observation_space, 2, settings)
    actors, weights = Actors(recipe, settings, [1, 2, 3], 0), network.state_dict()
    firsts = [s for _ in range(40) for s in actors.collect(7, weights, InForce()).sequences]
    batch = Unrolled.of(np.array([s for s in firsts if not s["burns_in"]]), settings.burn_in)
    seen = []
    actors._network.register_forward_hook(lambda _, given, out: seen.append((given[0], out[0])))
    actors.collect(120, weights, InForce())
    starts = [(f, v, i) for f, v in seen[:-1] for i in range(3) if f.actions[0, i] == -1]
    assert starts
    for frames, values, index in starts:
        torch.testing.assert_close(values[0, index], network(frames, None)[0][0, index])
    real = returns.real_steps(batch.lengths, settings.trained_steps)
    assert (network.unroll(batch)[:-1].argmax(2) == batch.frames.actions[1:])[real].all()


def score(algo, env_id, steps, demonstrations=(), **settings):
    recipe = EnvRecipe.of(env_id, {})
    small = {"width": 32, "core": 32, "learning_starts": 100, "learning_rate": 3e-3, "burn_in": 0}
    learner = make_learner(
        algo, recipe.make(), small | settings, 0, recipe=recipe, demonstrations=demonstrations
    )
    learner.learn(recipe.make(), steps)
    return statistics.fmean(play.task_return for play in roll_outs(recipe.make(), learner, 100, 1))


@pytest.mark.parametrize(("algo", "solves"), [("r2d3", True), ("bc", True), ("dqfd", False)])
def test_only_a_recurrent_agent_remembers_a_cue(algo, solves):
    env = gym.make("tests/Cue-v0")
    plays = roll_outs(env, lambda seen: env.unwrapped.side * (seen == 3), 10, 0)
    demonstrations = [play.trajectory() for play in plays]
    result = score(algo, "tests/Cue-v0", 5000, demonstrations, sequence=4, steps_per_update=12)
    assert result == 1 if solves else 0.3 < result < 0.7


def test_it_learns_from_pixels_and_a_feature_together():
    assert (
        score("r2d2", "tests/Spot-v0", 4000, sequence=1, steps_per_update=12, batch_size=16) > 0.9
    )


KILLING_AN_ACTOR = """
import json, os, signal, statistics, psutil
import tests.support.memory_tasks
from redbutton_trainer.tasks.play import roll_outs
from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.tasks.recipe import EnvRecipe

recipe = EnvRecipe.of("tests/Cue-v0", {"wait": 1})
settings = {"width": 32, "core": 32, "learning_starts": 0, "sequence": 2, "burn_in": 0}
settings |= {"steps_per_update": 16, "learning_rate": 3e-3}
learner = make_learner("r2d2", recipe.make(), settings, 0, recipe=recipe, ray="local")
pids, lags, programs = [], [], []

def tick(done):
    lags.append(done / 16 - learner.updates)
    if done > (1000, 5000, 1e9)[len(pids)]:
        import ray
        calls = [one.__ray_call__.remote(lambda _: os.getpid()) for one in learner.fleet.processes]
        try:
            pids.append(ray.get(calls))
        except ray.exceptions.RayActorError:
            return
        if len(pids) == 1:
            programs.extend(str(child.cmdline()) for child in psutil.Process().children())
            os.kill(pids[0][0], signal.SIGKILL)

learner.learn(recipe.make(), 6000, tick)
score = statistics.fmean(play.task_return for play in roll_outs(recipe.make(), learner, 50, 1))
print(json.dumps([pids, max(map(abs, lags)), learner.updates, score, programs]))
"""


def test_on_ray_two_actors_train_and_a_killed_one_is_replaced(spawn):
    process = spawn([sys.executable, "-c", KILLING_AN_ACTOR])
    printed, errors = process.communicate(timeout=220)
    assert process.returncode == 0, errors
    (before, after), lag, updates, result, programs = json.loads(printed.splitlines()[-1])
    assert len(set(before)) == 2
    assert (after[0] != before[0], after[1] == before[1]) == (True, True)
    assert "a Ray actor died, and was replaced" in errors
    assert (lag < 1, updates, result) == (True, 6000 / 16, 1)
    assert not any("dashboard.py" in program for program in programs), "it would call the cloud"
