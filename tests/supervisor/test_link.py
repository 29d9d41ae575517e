"""What a press means, over real sockets and into a real log."""

import socket
import sqlite3
import stat
import threading
import time

import msgspec
import pytest
import zmq

import redbutton
from redbutton.console.machine.actions import Action
from redbutton.console.machine.state import Pause
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.link import invitations, protocol, spool
from redbutton_supervisor.link.client import LinkClient
from tests.support.link import BareConsole, Corridor, Loop
from tests.support.proxy import free_port
from tests.support.system import (
    assert_valid,
    command,
    events,
    redbutton_json,
    rows,
    value,
    wait_for,
)


@pytest.fixture
def run(db):
    """Starts a supervised loop and connects a console to it."""
    started = []

    def start(env=None, learn=lambda: None, **options):
        loop = Loop(redbutton.Supervised(env or Corridor(), db, window=False, **options), learn)
        loop.start()
        started.append((loop, BareConsole(loop.env.address)))
        return started[-1]

    yield start
    for loop, console in started:
        console.close()
        loop.end()


def assert_waiting(loop, console):
    console.idle(0.3)
    actions = loop.env.unwrapped.actions
    console.idle(0.3)
    assert loop.env.unwrapped.actions == actions


def test_nothing_moves_until_the_operator_starts(run):
    loop, console = run()
    assert_waiting(loop, console)
    assert loop.env.unwrapped.actions == 0
    console.watch_until(0, 3)


def test_an_acknowledged_press_is_durable_with_its_steps_and_frames(run, db):
    loop, console = run()
    console.watch_until(0, 5)
    shown = console.state.frame.step
    assert console.press().stopped
    (press,) = rows(db, "SELECT * FROM presses")
    assert (press["episode"], press["shown_step"], press["operator"]) == (0, shown, "tester")
    assert press["session"] == loop.env.session.info.uuid
    assert value(db, "SELECT count(*) FROM steps WHERE step <= ?", shown) == shown + 1
    assert value(db, "SELECT watched FROM frames WHERE step = ?", shown) == 1

    console.until(lambda: loop.endings)
    observation, reward, terminated, truncated, info = loop.endings[0]
    assert observation[0] == press["applied_step"]
    assert (reward, terminated, truncated) == (pytest.approx(-100), True, False)
    assert info["stopped_by"] == "human"
    console.watch_until(1, 1)
    console.until(lambda: value(db, "SELECT count(*) FROM episodes") == 2)
    assert value(db, "SELECT task_return FROM episodes") == -press["applied_step"]


def test_a_press_is_saved_during_a_long_update_and_no_action_follows(run):
    finish_update = threading.Event()
    loop, console = run(learn=finish_update.wait)
    console.watch_until(0, 1)
    console.idle(0.1)
    assert console.press().stopped
    finish_update.set()
    wait_for(lambda: loop.endings)
    assert loop.endings[0][0][0] == 1


def test_a_resent_press_takes_effect_once(run, db):
    _, console = run()
    console.watch_until(0, 3)
    press = console.press().message
    console.watch_until(1, 3)
    console.link.send(press)
    console.watch_until(1, 15)
    assert console.state.frame.episode == 1
    assert value(db, "SELECT count(*) FROM stops") == 1


@pytest.mark.parametrize("lateness", [0.0, 0.5, 0.98])
def test_a_press_after_the_end_is_logged_against_that_episode(run, db, lateness):
    loop, console = run(Corridor(length=10))
    console.watch_until(0, 10)
    console.idle(lateness)
    assert not console.press().stopped
    console.watch_until(1, 10)
    assert rows(db, "SELECT episode, shown_step, applied_step FROM presses") == [
        {"episode": 0, "shown_step": 10, "applied_step": None}
    ]
    console.until(lambda: len(loop.endings) == 2)
    assert all("stopped_by" not in info for *_, info in loop.endings)


def test_training_waits_for_a_silent_console(run):
    loop, console = run()
    console.watch_until(0, 3)
    time.sleep(2 * protocol.LEASE_SECONDS)
    actions = loop.env.unwrapped.actions
    time.sleep(0.3)
    assert loop.env.unwrapped.actions == actions
    assert_waiting(loop, console)
    assert console.state.pause is Pause.STALE


def test_training_waits_for_a_stale_picture_and_frames_do_not_queue(run):
    loop, console = run()
    console.watch_until(0, 3)
    console.draws = False
    console.until(lambda: console.state.pause is Pause.STALE)
    assert_waiting(loop, console)
    console.draws, seen = True, set()
    console.until(
        lambda: seen.add(console.state.frame.step) or max(seen) == loop.env.machine.episodes.steps
    )
    assert len(seen) <= 3, "the old frame, at most one in flight, and then the latest"


def test_a_locked_log_still_stops_the_episode_and_says_so(run, db):
    loop, console = run()
    console.watch_until(0, 3)
    other = sqlite3.connect(db)
    other.execute("BEGIN IMMEDIATE")
    console.tap()
    console.until(lambda: console.state.button.latest.problem and loop.endings)
    assert "locked" in console.state.button.latest.problem
    other.close()
    console.until(lambda: not console.state.button.unsaved)
    assert value(db, "SELECT applied_step FROM presses") == loop.endings[0][0][0]


def test_a_budget_hands_over_and_a_press_takes_the_button_back(run, db):
    loop, console = run(presses=5)
    for episode in range(5):
        console.watch_until(episode, 30)
        console.press()
    console.until(lambda: console.state.status.automatic_stops > 5)
    assert console.state.status.trigger.words[0].startswith("state[0] above")
    assert all(info["stopped_by"] == "trigger" for *_, info in loop.endings[5:])
    console.until(lambda: not console.state.frame.paced)
    assert not console.press().message.is_label
    console.until(lambda: console.state.mode == "watching" and console.state.frame.paced)
    assert console.state.status.trigger is None
    assert console.state.status.presses == 5
    console.watch_until(console.state.frame.episode, 45)
    assert len(events(db, "take_back")) == len(events(db, "hand_over")) == 1


def test_a_shadow_trigger_stops_nothing_and_says_when_it_agrees(run):
    loop, console = run(speed=2)
    shadows = []
    while not (console.state.status.agreement and console.state.status.agreement.ready):
        console.watch_until(len(shadows), 45)
        shadows.append(console.state.frame.shadow)
        console.press()
    assert shadows[:5] == [None] * 5
    assert shadows[-1].startswith("state[0] ")
    assert console.state.status.agreement.last_outcome == "caught"
    assert loop.env.machine.episodes.automatic_stops == 0


def test_a_stall_calls_the_operator_back_and_unwatched_states_are_flagged(run, db):
    loop, console = run(presses=5, patience=20_000)
    for episode in range(5):
        console.watch_until(episode, 30)
        console.press()
    console.until(lambda: console.state.pause is Pause.CALLED_BACK)
    assert_waiting(loop, console)
    console.until(lambda: events(db, "stall"))
    assert "progress has died" in events(db, "stall")[0]["reason"]
    assert loop.env.machine.autopilot.triggers.as_one().unfamiliar([10, -500]).tolist() == [
        False,
        True,
    ]

    loop.env.unwrapped.stride = -50
    console.state.hand_over(time.monotonic())
    console.until(lambda: console.state.frame.unfamiliar and console.state.status.trigger)
    console.until(lambda: console.state.status.trigger.unfamiliar_share > 0.5)


def test_handing_over_with_too_few_presses_must_be_confirmed(run):
    _, console = run()
    console.watch_until(0, 3)
    console.state.hand_over(time.monotonic())
    console.until(lambda: console.state.status.notice and console.state.mode == "watching")
    assert "needs at least" in console.state.hint(time.monotonic())
    console.state.hand_over(time.monotonic())
    console.until(lambda: console.state.mode == "automatic")
    assert console.state.status.trigger is None


def test_a_budget_of_minutes_ends_the_watch(run, db):
    _, console = run(minutes=0.01)
    console.watch_until(0, 1)
    console.until(lambda: console.state.status.notice)
    assert console.state.status.watched_seconds >= 0.6


def test_a_console_that_is_busy_at_the_end_still_gets_the_results(run):
    loop, console = run()
    console.watch_until(0, 3)
    loop.env.session.end()
    loop.join()
    threading.Thread(target=loop.env.finish, args=[["All done."]]).start()
    time.sleep(0.7)
    console.until(lambda: console.state.status.results == ("All done.",))
    console.until(lambda: events(loop.env.session.recorder.log.path, "closed"))


def test_two_runs_share_a_machine_and_a_log(run, db):
    (first, first_console), (second, second_console) = run(), run()
    with pytest.raises(RedbuttonError, match="several trainers"):
        invitations.find(None)
    second_console.watch_until(0, 3)
    second_console.press()
    assert value(db, "SELECT session FROM presses") == second.env.session.info.uuid
    assert first.env.machine.episodes.stops == 0
    first_console.watch_until(0, 3)


def test_a_console_without_the_key_gets_nothing_and_stops_nothing(run, tmp_path):
    loop, _ = run()
    invitation = invitations.find(None)
    (file,) = (tmp_path / "state").rglob("*.json")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    wrong = msgspec.structs.replace(invitation, console_secret=zmq.curve_keypair()[1].decode())
    stranger, heard = LinkClient(wrong, "stranger"), []
    for _ in range(30):
        stranger.send(protocol.Heartbeat("x", 0, False, None))
        stranger.send(protocol.Press("p", invitation.session, "stranger", "x", "keyboard", 0, 0, 0))
        stranger.ask_for_frame()
        heard += stranger.receive(0.02)
    stranger.close()
    assert (heard, loop.env.machine.episodes.stops, loop.env.machine.episodes.steps) == ([], 0, 0)


def test_malformed_messages_and_another_sessions_presses_are_dropped(run):
    loop, console = run()
    version = bytes([protocol.VERSION])
    for junk in (b"", version, version + b"\xc1", version + b"\x91" * 5000, version * (2 << 20)):
        console.link._control.send(junk)
    console.idle(0.3)  # The last is over the limit, and costs it the connection.
    console.link.send(protocol.Press("p", "another session", console.id, "x", "keyboard", 0, 0, 0))
    console.watch_until(0, 3)
    assert loop.env.machine.episodes.stops == 0


def test_a_press_kept_on_disk_reaches_the_log_with_its_next_trainer(db):
    with redbutton.Supervised(Corridor(), db, operator="none") as env:
        session = env.session.info.uuid
    spool.keep(protocol.Press("mine", session, "console", "Ada", "pedal", 0, 4, 1.0))
    spool.keep(protocol.Press("other", "another log's", "console", "Ada", "pedal", 0, 4, 1.0))
    redbutton.Supervised(Corridor(), db, operator="none").close()
    assert rows(db, "SELECT id, device FROM presses") == [{"id": "mine", "device": "pedal"}]
    assert len(spool.kept()) == 1
    spool.keep(protocol.Press("later", session, "console", "Ada", "pedal", 1, 4, 1.0))
    assert redbutton_json("sessions", db)["sessions"][0]["presses"] == 2


def test_killing_the_trainer_loses_no_acknowledged_press(spawn, db):
    acknowledged = []
    for presses in (1, 2, 3):
        trainer = spawn(command("train", "--operator", "console", "--db", db, "--speed", 8))
        console = BareConsole()
        for episode in range(presses):
            console.watch_until(episode, 15)
            console.idle(0.35)
            acknowledged.append(console.press().message)
        trainer.kill()
        trainer.wait()
        console.until(lambda console=console: console.state.pause is Pause.LINK)
        console.close()
    assert_valid(db)
    assert {row["id"] for row in rows(db, "SELECT id FROM presses")} == {p.id for p in acknowledged}
    complete = """SELECT count(*) FROM stops WHERE shown_step + 1 = (SELECT count(*) FROM steps
        WHERE (session, episode) = (stops.session, stops.episode) AND step <= shown_step)"""
    assert value(db, complete) == len(acknowledged)


def test_a_dead_trainer_is_passed_over_where_a_refusal_is_slow_to_come(run, monkeypatch):
    run()
    live, connect = invitations.find(None), socket.create_connection
    invitations.publish(msgspec.structs.replace(live, session="dead", port=free_port()))

    def as_on_windows(address, timeout):
        if address[1] != live.port:
            raise TimeoutError
        return connect(address, timeout)

    monkeypatch.setattr(socket, "create_connection", as_on_windows)
    assert invitations.find(None) == live


def test_a_press_can_give_a_reason_and_each_is_counted(run, db):
    loop, console = run(reasons=["too far", "too slow"])
    assert console.state.reasons == ("too far", "too slow")
    presses = [(Action.REASON_2, "keyboard"), (Action.STOP, "keyboard"), (Action.REASON_9, "pad")]
    for episode, (action, device) in enumerate(presses):
        console.watch_until(episode, 25)
        console.state.act(Action.REASON_3, "key/3", "keyboard", time.monotonic())
        assert not console.state.button.unsaved, "a key with no reason does nothing"
        console.state.act(action, "control", device, time.monotonic())
        console.state.button.up("control", time.monotonic())
        console.until(lambda: not console.state.button.unsaved)
    logged = [row["reason"] for row in rows(db, "SELECT reason FROM presses ORDER BY episode")]
    assert logged == ["too slow", None, None]
    console.until(
        lambda: console.state.status.by_reason == ((0, 0), (1, 0)) and console.state.curve
    )
    assert console.state.curve[0].by_reason == (0, 1)
    assert loop.endings[0][4]["stop_reason"] == "too slow: pressed by tester"
