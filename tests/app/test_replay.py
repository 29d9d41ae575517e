"""Replay, from the log alone."""

import json
import sys
import time

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

import redbutton as api
from redbutton.replay.player import Player
from redbutton.ui import theme
from redbutton_data.log import Log
from redbutton_data.log.reading import SessionReader
from redbutton_supervisor.triggers.kinds.box import Box, Face
from tests.support.desktop import Window, xdotool
from tests.support.link import Corridor, play, punctual
from tests.support.system import command, events, redbutton, redbutton_json, rows, value, wait_for

LIVE_VIEW, VIEW = (16, 82, 758, 486), (16, 52, 758, 460)
MODE, EPISODE_BAR = (1070, 14, 30, 28), (100, 562, 658, 18)


@pytest.fixture
def player(db):
    """Eight episodes pressed 0.3 s after step 200, then two that a trigger stops."""
    with api.Supervised(Corridor(400), db, operator=punctual(200, 0.3), presses=8) as env:
        play(env, 10)
    with Log(db) as log:
        yield Player(
            SessionReader(log, log.sessions()[0]), env.machine.autopilot.triggers.as_one(), "Grace"
        )


def test_stops_gaps_and_decisions_are_found(player):
    player.jump_to_stop(1)
    (press,) = player.view.stops
    assert (player.view.number, player.step) == (0, press.shown_step)
    assert player.view.decisions[press.uuid] == (player.view.scores > 0).argmax() < player.step
    assert player.view.watched.all()
    assert "above" in player.view.reason(player.step)
    assert player.view.reason(0) is None

    player.seek(9)
    assert player.step == player.view.row.steps - 102, "only the lead-up is stored"
    assert not player.view.watched.any()
    player.jump_to_stop(-1)
    assert (player.view.number, player.view.stops[0].source) == (8, "trigger")


def test_playing_keeps_the_pace_and_goes_on_to_the_next_episode(player):
    player.change_speed(2)
    player.toggle_play()
    for now in np.arange(0, 1.005, 0.001):
        player.tick(now)
    assert (player.view.number, player.step) == (0, 100)
    for now in np.arange(1.005, 3.5, 0.03):
        player.tick(now)
    assert player.view.number == 1


def test_it_jumps_to_where_a_trigger_and_the_person_disagree(player):
    def search():
        player.jump_to_disagreement()
        while player.searching:
            player.tick(0)
        return player.view.number, player.step, player.message

    assert "agree from here" in search()[2]
    player.lay_over(api.Trigger(None, player.trigger.space, [Box((Face(0, "above", 50),))], {}))
    assert search() == (0, 51, "The trigger fires long before simulated's press.")
    assert search()[:2] == (1, 51)


def test_a_recorded_run_is_supervised_afterwards(db):
    with api.Supervised(Corridor(100), db, operator="none", keep_all=True) as env:
        play(env, 6)
    with Log(db) as log:
        player = Player(SessionReader(log, log.sessions()[0]), None, "Grace")
        player.supervising = player.playing = True
        for now in np.arange(0, 60, 0.005):
            player.tick(now)
            player.shown(player.view.number, player.step, now)
            if player.step >= 60:
                player.press(now)
    assert value(db, "SELECT count(*) FROM all_stops WHERE source = 'relabelled'") == 6
    assert value(db, "SELECT minutes_watched FROM session_summaries") == pytest.approx(
        0.12, abs=0.01
    )
    assert 30 < api.fit(db).rules[0].faces[0].limit < 56, "a reaction time before the presses"


def test_record_replay_move_stops_and_refit(display, spawn, db):
    """The operator presses far too late; the researcher moves each stop to a lean of 0.15."""
    live = spawn(command("run", "redbutton/Balance-v0", "--db", db, "--name", "Ada", "--json"))
    window = Window()
    wait_for(lambda: window.shows(theme.GREEN, MODE), "ready")
    window.key("Return")
    for episode in range(6):
        wait_for(
            lambda e=episode: value(
                db, "SELECT max(step) FROM frames WHERE episode = ? AND step > 14", e
            ),
            "steps",
        )
        window.key("space")
    wait_for(lambda: value(db, "SELECT count(*) FROM presses") == 6, "the presses")
    window.close()
    folder = db.parent / f"Balance-v0-{json.loads(live.communicate(timeout=60)[0])['session'][:8]}"

    replay = spawn(command("replay", db, "--name", "Grace", "--json"))
    window, refitted = Window(), folder / "refitted.json"
    wait_for(lambda: window.shows(theme.AGENT, VIEW, 500), "the pendulum")
    assert window.shows(theme.RED_LIGHT, EPISODE_BAR)
    assert window.shows(theme.WATCHED, EPISODE_BAR)
    before = (
        redbutton("fit", db, "--out", "before.json").returncode
        or api.load_trigger("before.json").rules
    )

    with Log(db) as log:
        reader = SessionReader(log, log.sessions()[0])
        leans = [abs(reader.stretches(e)[0].trajectory.states[:, 0] - np.pi) for e in range(6)]
    wanted = [int((lean > 0.15).argmax()) for lean in leans]
    for step in wanted:
        window.key(*["Right"] * step, "m", "Down")
    marks = "SELECT shown_step FROM all_stops WHERE operator = 'Grace' ORDER BY episode"
    wait_for(lambda: [row["shown_step"] for row in rows(db, marks)] == wanted, "the moved stops")
    window.key("f")
    wait_for(refitted.exists, "the refit")
    trigger = api.load_trigger(refitted)
    assert trigger.rules != before
    with Log(db) as log:
        episodes = [
            SessionReader(log, log.sessions()[0]).stretches(e)[0].trajectory for e in range(6)
        ]
    fired = [int(trigger.stops(episode.states).argmax()) for episode in episodes]
    assert np.median(np.abs(np.subtract(fired, wanted))) <= 1
    assert value(db, "SELECT count(*) FROM presses WHERE undone") == 6, "the originals stay"
    window.close()
    assert json.loads(replay.communicate(timeout=60)[0]) == {"changes": 6}


def test_a_replayed_frame_matches_the_live_one_and_the_camera_orbits(display, mesa, spawn, db):
    live = spawn(command("run", "HalfCheetah-v5", "--db", db))
    window, top = Window(), 330  # The rows above the banner.
    wait_for(lambda: window.shows(theme.GREEN, MODE), "ready")
    window.key("Return")
    wait_for(lambda: value(db, "SELECT max(step) > 20 FROM frames"), "steps")
    window.key("p")
    wait_for(lambda: {"paused", "stale picture"} & {e["why"] for e in events(db, "pause")}, "pause")

    def at_rest():
        """A frame that was under way is drawn after the pause, and so is not among `frames`."""
        looks = []
        for _ in range(4):
            time.sleep(0.5)
            looks.append((window.pixels(LIVE_VIEW)[:top], value(db, "SELECT max(step) FROM steps")))
        first, step = looks[0]
        same = all((picture == first).all() and last == step for picture, last in looks)
        return same and (first.astype(int), step)

    seen, step = wait_for(at_rest, "the picture to rest")
    window.close()
    live.wait(60)

    spawn(command("replay", db, "--episode", 0, "--step", step))
    window = Window()
    xdotool("windowsize", window.id, 1120, 766)  # Makes the picture as large as the live one.

    def difference():
        return np.abs(window.pixels((16, 52, 758, top)) - seen).mean()

    wait_for(lambda: difference() < 0.05, "the same picture")
    window.key("Home")
    wait_for(lambda: difference() > 0.2, "another picture")
    level = window.pixels(VIEW).astype(int)
    xdotool("mousemove", "--window", window.id, 300, 200, "mousedown", 1)
    xdotool("mousemove", "--window", window.id, 450, 300, "mouseup", 1, "click", 4)
    wait_for(lambda: np.abs(window.pixels(VIEW) - level).mean() > 5, "the camera to move")


CUSTOM = """
import gymnasium as gym, numpy as np, redbutton
class Blink(gym.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    observation_space, action_space = gym.spaces.Box(0, 99, (1,)), gym.spaces.Discrete(1)
    def reset(self, **_):
        self.t = 0
        return np.zeros(1, "f"), {}
    def step(self, action):
        self.t += 1
        return np.full(1, self.t, "f"), 0, False, False, {}
    def render(self):
        return np.full((48, 64, 3), (0, 10 * self.t, 200), np.uint8)
operator = redbutton.SimulatedOperator(lambda state: state[0] > 15, seed=1, spread=0, delay=0.45)
env = redbutton.Supervised(Blink(), "log.db", operator=operator)
env.reset()
while not env.step(0)[2]:
    pass
"""


def test_films_of_an_environment_that_is_gone_need_no_display(spawn, db):
    assert spawn([sys.executable, "-c", CUSTOM]).wait(60) == 0
    assert redbutton_json("replay", db, "--save", "all.mp4")["seconds"] == pytest.approx(
        2.7, abs=0.05
    )
    frames = imageio_ffmpeg.read_frames("all.mp4")
    assert next(frames)["size"] == (640, 480)
    pictures = [np.frombuffer(frame, np.uint8).reshape(480, 640, 3) for frame in frames]
    assert [tuple(p[240, 320]) for p in (pictures[0], pictures[-1])] == [
        pytest.approx((0, 0, 200), abs=8),
        pytest.approx((0, 200, 200), abs=8),
    ]
    assert tuple(pictures[-1][2, 320]) == pytest.approx(theme.RED, abs=12)

    redbutton_json("replay", db, "--save", "part.gif", "--step", 5, "--to-step", 9)
    with Image.open("part.gif") as gif:
        assert gif.convert("RGB").getpixel((320, 240)) == pytest.approx((0, 50, 200), abs=8)
    assert "there is no display" in redbutton("replay", db).stderr


def test_a_mark_keeps_its_reason_when_it_is_moved(player, db):
    player.move(50)
    player.add_stop("too slow")
    player.move(5)
    player.move_stop()
    marks = rows(db, "SELECT shown_step, reason, undone FROM all_stops WHERE source = 'relabelled'")
    assert sorted(tuple(mark.values()) for mark in marks) == [
        (50, "too slow", 1),
        (55, "too slow", 0),
    ]
