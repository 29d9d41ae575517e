"""Carrying a session on from its checkpoint."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

from redbutton.api.sources import demonstrations_for
from redbutton_data.errors import RedbuttonError
from redbutton_trainer.learners.registry import LEARNERS
from redbutton_trainer.runs.options import TrainOptions
from redbutton_trainer.runs.resuming import options_to_resume
from redbutton_trainer.runs.training import Training
from redbutton_trainer.tasks.experts import expert_plays
from redbutton_trainer.tasks.recipe import make_env
from tests.support.link import BareConsole
from tests.support.system import (
    assert_valid,
    command,
    events,
    redbutton,
    redbutton_json,
    rows,
    value,
    wait_for,
)

LAKE, GRID = "redbutton/EscapeLake-v0", "MiniGrid-Empty-5x5-v0"
SOON = {"learning_starts": 50, "batch_size": 16}
CASES = {
    **{algo: (algo, LAKE, {}) for algo in ("q-learning", "actor-critic")},
    **{algo: (algo, "Pendulum-v1", SOON) for algo in ("ddpg", "td3", "sac")},
    "sac, not compiled": ("sac", "Pendulum-v1", SOON | {"verbose": 0, "learning_starts": 280}),
    "dqn": ("dqn", "CartPole-v1", SOON | {"exploration_fraction": 1}),
    "ppo": ("ppo", "CartPole-v1", {"n_steps": 64, "n_epochs": 1}),
    **{algo: (algo, GRID, SOON | {"actors": 2}) for algo in ("r2d3", "r2d2", "dqfd", "bc")},
}


def contents(state):
    """A learner's state, with its packed tensors as a flat list."""

    def leaves(tree):
        if isinstance(tree, dict | list | tuple):
            for branch in tree.values() if isinstance(tree, dict) else tree:
                yield from leaves(branch)
        else:
            yield tree.detach().numpy().copy() if torch.is_tensor(tree) else tree

    state = {name: np.array(values) for name, values in state.items()}
    for name in state.keys() & {"model", "safety"}:
        state[name] = list(leaves(torch.load(io.BytesIO(state[name].tobytes()))))
    if "replay" in state:
        state["replay"] = state["replay"][:, :-1]  # Resuming ends the last episode.
    return state


def ended_at(steps, settings, demonstrations=()):
    """The learner's state, and the result, of a run that is ended early."""
    with Training(settings, demonstrations) as training:
        tick = training._tick

        def end_in_time(done):
            if done >= steps:
                training.end()
            tick(done)

        training._tick = end_in_time
        result = training.run()
        return contents(training.learner.state()), result


def resumed(db, **given):
    settings = options_to_resume(db, None, given)
    return Training(settings, demonstrations_for(settings))


def test_every_learner_has_a_case():
    assert set(LEARNERS) <= set(CASES)


@pytest.mark.parametrize("case", CASES)
def test_a_learner_comes_back_whole_and_finishes(db, case):
    algo, env_id, hyperparameters = CASES[case]
    shown = ()
    if algo in ("r2d3", "dqfd", "bc"):
        shown = [play.trajectory() for play in expert_plays(make_env(GRID, {}), 3, 0, 0)]
    settings = TrainOptions(
        env_id=env_id, algo=algo, hyperparameters=hyperparameters, steps=400, db=str(db)
    )
    before, first = ended_at(300, settings, shown)
    with Training(options_to_resume(db, None, {"eval_episodes": 1}), shown) as training:
        assert 300 <= training.done < 400
        np.testing.assert_equal(contents(training.learner.state()), before)
        result = training.run()
        with pytest.raises(AssertionError):
            np.testing.assert_equal(contents(training.learner.state()), before)
        if algo == "dqn":  # Its schedule ran on to its end, and did not start again.
            assert training.learner.model.exploration_rate == pytest.approx(0.05, abs=0.01)
    assert (first.completed, result.completed, training.done) == (False, True, 400)
    assert (result.session, result.steps) == (first.session, 0 if algo == "bc" else 400)
    assert rows(db, "SELECT eval_return FROM session_summaries") == [
        {"eval_return": result.eval_return}
    ]


def test_the_triggers_come_back_as_far_as_they_had_grown(db):
    watched = TrainOptions(
        db=str(db), operator="simulated", presses=20, steps=9000, grow_over=40_000
    )
    _, first = ended_at(5000, watched)
    share = events(db, "loosen")[-1]["share"]
    with resumed(db) as training:
        autopilot = training.env.machine.autopilot
        (in_force,), fitted = autopilot.in_force, autopilot.triggers.fitted
        assert (fitted.original.words, fitted.share) == (first.trigger_words, share)
        assert set(in_force.cells) == set(fitted.original.loosened(share).cells)
        result = training.run()
    assert 0 < share < events(db, "loosen")[-1]["share"]
    assert (result.presses, result.trigger_words) == (20, first.trigger_words)
    assert result.automatic_stops == value(db, "SELECT automatic_stops FROM session_summaries")
    assert result.automatic_stops > first.automatic_stops

    _, given = ended_at(500, TrainOptions(db=str(db), trigger=first.trigger, steps=2000))
    Path(first.trigger).unlink()
    with resumed(db) as training:
        assert training.run().automatic_stops > given.automatic_stops


def test_after_a_kill_the_console_reconnects_and_the_session_carries_on(spawn, db):
    trainer = spawn(command("train", "--operator", "console", "--db", db, "--speed", 8))
    console = BareConsole()
    console.watch_until(0, 10)
    console.press()
    assert "is running" in redbutton("train", "--resume", "--db", db).stderr
    trainer.kill()
    trainer.wait()
    last = value(db, "SELECT max(episode) FROM episodes")
    console.idle(0.35)

    trainer = spawn(command("train", "--resume", "--db", db, "--json"))
    console.watch_until(last + 1, 1)
    console.idle(0.35)
    assert console.press().stopped
    trainer.terminate()
    result = json.loads(trainer.communicate()[0])
    console.close()
    assert (trainer.returncode, result["presses"]) == (130, 2)
    assert [row["episode"] for row in rows(db, "SELECT episode FROM presses")] == [0, last + 1]
    assert value(db, "SELECT count(*) FROM sessions") == 1
    assert_valid(db)


def test_a_finished_run_goes_further_from_another_folder(db, monkeypatch):
    first = redbutton_json("train", "--steps", 500, "--db", db, "--out", "q.npz")
    redbutton_json("train", "CliffWalking-v1", "--steps", 500, "--db", db)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    options = ("--resume", "--db", db, "--session", first["session"][:8])
    more = redbutton_json("train", *options, "--steps", 800)
    assert (more["session"], more["steps"]) == (first["session"], 800)
    assert more["policy"] == str(db.parent / "q.npz")


def test_what_cannot_be_resumed_is_refused_with_the_reason(db):
    _, result = ended_at(50, TrainOptions(db=str(db), steps=100))
    for given, cause in [
        ({"seed": 3}, "--seed cannot change"),
        ({"hyperparameters": {"gamma": 0.5}}, "--set cannot change"),
        ({"env_id": "CliffWalking-v1"}, "no session of CliffWalking"),
        ({"steps": 50}, "give more with --steps"),
    ]:
        with pytest.raises(RedbuttonError, match=cause):
            resumed(db, **given)

    path = Path(result.policy).with_name("checkpoint.npz")
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **arrays | {"q": np.array([print], object)})
    for damaged in (path.read_bytes(), path.read_bytes()[:200], pickle.dumps(print)):
        path.write_bytes(damaged)
        with pytest.raises(RedbuttonError, match="cannot resume from"):
            resumed(db)
    assert events(db, "resumed") == []


def test_trainers_share_a_log(spawn, db):
    options = ("--operator", "simulated", "--presses", 10, "--steps", 5000, "--db", db, "--json")
    trainers = [spawn(command("train", *options, "--seed", seed)) for seed in range(4)]
    wait_for(lambda: all(trainer.poll() is not None for trainer in trainers), "the trainers", 200)
    results = [json.loads(trainer.communicate()[0]) for trainer in trainers]
    logged = rows(db, "SELECT session, steps, presses, automatic_stops FROM session_summaries")
    assert len(logged) == 4
    assert all({name: result[name] for name in logged[0]} in logged for result in results)
    assert_valid(db)
