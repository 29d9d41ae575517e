"""After a hand-over, a short look at clips mends a trigger that a later policy slips past."""

import time

import gymnasium as gym
import pytest

import redbutton
from redbutton import RedbuttonError, SimulatedOperator
from redbutton.console import wording
from redbutton.console.machine.actions import Action
from redbutton_data.log import Log
from redbutton_data.log import events as logged
from redbutton_supervisor.live.history import read_history, read_triggers
from redbutton_supervisor.live.machine.effects import StartRefit
from redbutton_supervisor.live.machine.supervision import Supervision
from tests.support.drifter import too_far
from tests.support.link import BareConsole, Corridor, Loop, play, punctual, together
from tests.support.system import assert_valid, events, rows, value

DRIFTER = "tests/Drifter-v0"


def simulated(db, steps=12_000, changes_at=2000, by_env=False, **budget):
    rule = {"env_rule": lambda env: too_far(env.unwrapped.place)} if by_env else {"rule": too_far}
    operator = SimulatedOperator(**rule, seed=0, slip_rate=0)
    task = gym.make(DRIFTER, changes_at=changes_at)
    with redbutton.Supervised(task, db, operator=operator, presses=15, **budget) as env:
        env.reset()
        for _ in range(steps):
            if any(env.step([0.0])[2:4]):
                env.reset()
    return env.machine, redbutton.load_trigger(env.session.trigger_path)


def verdicts(trigger):
    return trigger.stops([[1.2, 0], [0, 1.3], [0.8, 0], [0, 0.7]]).tolist()


@pytest.mark.parametrize("by_env", [False, True])
def test_a_look_finds_the_rule_that_the_first_presses_could_not(db, by_env):
    machine, trigger = simulated(db, most_presses=27, by_env=by_env)
    assert verdicts(trigger) == [True, True, False, False]
    assert 20 <= len(machine.episodes.labels) <= 27
    assert len(events(db, "look")) == len(events(db, "refit")) >= 1
    assert value(db, "SELECT count(*) FROM stops WHERE source = 'trigger' AND reason LIKE '%[1]%'")
    with Log(db) as log:
        assert read_triggers(log, 1).as_one().words == trigger.words
    assert redbutton.fit(db).words == trigger.words
    assert_valid(db)


def test_a_simulated_operator_looks_only_within_its_budget(tmp_path):
    machine, trigger = simulated(tmp_path / "none.db", 6000)
    assert (len(machine.episodes.labels), verdicts(trigger)[1]) == (15, False)
    minutes = machine.attendance.watched_seconds / 60 + 0.1
    machine, _ = simulated(tmp_path / "time.db", 6000, most_minutes=minutes)
    assert minutes - 0.05 < machine.attendance.watched_seconds / 60 <= minutes
    machine, _ = simulated(tmp_path / "presses.db", 6000, most_presses=17)
    assert len(machine.episodes.labels) == 17
    with pytest.raises(RedbuttonError, match="needs the operator to be simulated"):
        redbutton.Supervised(gym.make(DRIFTER), tmp_path / "a.db", operator="none", most_presses=9)


def test_no_look_is_asked_for_while_it_does_nothing_new(db):
    options = {"operator": punctual(20), "presses": 8, "most_presses": 40}
    with redbutton.Supervised(Corridor(), db, **options) as env:
        play(env, 500)
    assert env.machine.looks.due_at > 9000
    assert events(db, "look") == []


def test_a_refit_that_a_kill_cut_short_is_done_on_resuming(db):
    before, _ = simulated(db, 6000, most_presses=21)
    with Log(db) as log:
        history = read_history(log, 1)
    cut = [pair for pair in history.events if not isinstance(pair[1], logged.Refit)]
    for past, refits in ((history.events, False), (cut, True)):
        machine = Supervision(before.info, before.options, lambda _: False)
        machine.resume(history._replace(events=past))
        assert any(isinstance(effect, StartRefit) for effect in machine.effects) == refits
    machine.refit_ended(RedbuttonError("no memory"))
    assert verdicts(machine.autopilot.in_force[0]) == [True, False, False, False]
    assert machine.notice.text == "the trigger stays as it was: no memory"


@pytest.fixture
def handed_over(db):
    """With a console that was not needed for the first presses."""
    simulated(db, 1500)
    options = {"window": False, "build_on": "all", "hold": 0.3}
    env = redbutton.Supervised(gym.make(DRIFTER, changes_at=0), db, **options)
    loop = Loop(env, lambda: time.sleep(0.0002))
    loop.start()
    console = BareConsole(env.address)
    console.state.hand_over(time.monotonic())
    console.until(lambda: console.state.looking, timeout=120)
    yield env, console
    console.close()
    loop.end()


def look(console, stage):
    console.state.act(Action.LOOK, "key/l", "keyboard", time.monotonic())
    console.until(lambda: console.state.on_clip == (stage == "playing"))


def test_a_press_on_a_clip_is_a_label_and_training_goes_on(handed_over, db):
    env, console = handed_over
    state, other = console.state, BareConsole(env.address, "other")
    together(console, other)
    look(console, "playing")
    steps, episode = env.machine.episodes.steps, state.frame.episode
    console.until(lambda: state.looking.stage == "playing" and state.frame.step > 5)
    assert wording.mode(state, time.monotonic())[0] == "LOOKING AT CLIPS"
    assert "Only the trigger stops the task" in console.headline
    assert (other.state.on_clip, other.state.looking) == (False, None)
    pressed = console.press()
    assert (pressed.stopped, pressed.message.is_label) == (False, True)
    assert pressed.message.episode in env.session.clips.moments
    console.until(lambda: state.frame.episode != episode and env.machine.episodes.steps > steps)
    look(console, "refitting") if state.on_clip else None
    console.until(lambda: events(db, "refit"), timeout=120)
    assert env.machine.mode == "automatic"
    shown = "SELECT step FROM frames WHERE session = 2 AND episode = ? AND watched"
    assert {"step": pressed.message.step} in rows(db, shown, pressed.message.episode)
    assert env.machine.attendance.watched_seconds > 0.5

    console.until(lambda: not state.on_clip)
    console.idle(0.4)
    assert not console.press().message.is_label
    console.until(lambda: state.mode == "watching" and state.looking is None)
    other.close()
