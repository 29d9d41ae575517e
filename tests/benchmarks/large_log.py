"""The researcher's commands on a log of 5 million steps and 10,000 presses, and on a tenth of it.

The log is assembled from recorded HalfCheetah episodes, with a simulated operator's presses.
"""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid

import numpy as np
import psutil
import pygame

import redbutton
from redbutton.replay.player import Player
from redbutton.replay.screen import ReplayScreen
from redbutton.ui import theme
from redbutton_data import scenes
from redbutton_data.log import Log
from redbutton_data.log.reading import SessionReader
from redbutton_data.log.rows import ConsoleRow, EpisodeRow, EventRow, FrameRow, StepRow, StopRow
from redbutton_trainer.tasks.recipe import make_env
from tests.benchmarks.common import header, row, timed_command
from tests.benchmarks.press_cases import cheetah_states, pitch_operator, watch_episodes
from tests.support.desktop import Window, xvfb

CHEETAH = "HalfCheetah-v5"


def build(path, steps, presses):
    """Every step is watched, which is the worst case."""
    redbutton.Supervised(make_env(CHEETAH, {}), path, operator="none").close()
    episodes = cheetah_states(range(200, 204))
    operator = pitch_operator()
    watches = watch_episodes(episodes, operator, 0.05, None)
    pools = [itertools.cycle([w for w in watches if w.pressed == kind]) for kind in (False, True)]
    total = pressed = 0
    with Log(path) as log:
        log.query("PRAGMA synchronous = OFF")
        log.append(1, [ConsoleRow(0, "console", "simulated", True)])
        for episode in itertools.count():
            if total >= steps and pressed >= presses:
                return
            watch = next(pools[pressed < presses and pressed / presses <= total / steps])
            shift, last = total * 0.05 - watch.times[0], len(watch.times) - 1
            poses = np.insert(watch.states[:, :8], 0, 0, axis=1).astype("<f4")
            batch = [
                EpisodeRow(
                    episode, 0, total, last, 0.0, "stopped" if watch.pressed else "truncated"
                )
            ]
            for step, (state, pose, at) in enumerate(
                zip(watch.states, poses, watch.times.tolist(), strict=True)
            ):
                snapshot = scenes.encode(scenes.Values(pose.tobytes(), b""))
                batch.append(StepRow(episode, step, state.tobytes(), bytes(24), 0.0, snapshot))
                batch.append(FrameRow(0, episode, step, at + shift, True))
            attention = json.dumps({"operator": "simulated", "seconds": last * 0.05})
            batch.append(EventRow(0, total, "attention", attention))
            if watch.pressed:
                stop = StopRow(
                    str(uuid.uuid4()), "simulated", episode, last, episode, last, True, "simulated"
                )
                batch.append(stop._replace(console_uuid="console", pressed_at=watch.until + shift))
            log.append(1, batch)
            total, pressed = total + last, pressed + watch.pressed


def replay_window(path):
    """Seconds to the first frame, and the memory after scrubbing across the whole session."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "redbutton", "replay", path, "--trigger", "trigger.json"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        window = Window()
        while not window.shows(theme.BLUE, (1070, 14, 30, 28)) or window.shows(
            theme.PANEL, (300, 60, 20, 20)
        ):
            time.sleep(0.005)
        seconds = time.perf_counter() - started
        for x in range(110, 750, 10):
            window.click(x, 543)
        megabytes = process.memory_info().rss / 1e6
        window.close()
    return f"{seconds:.1f} s, {megabytes:.0f} MB"


def seeks(path):
    """Reading the episode, judging it, rendering the frame and drawing the whole screen."""
    from redbutton.scenes.views import view_for
    from redbutton.ui.canvas import Canvas

    pygame.font.init()
    canvas, chooser, times = Canvas(pygame.Surface(theme.WINDOW)), random.Random(0), []
    with Log(path) as log:
        reader = SessionReader(log, log.sessions()[0])
        player = Player(reader, redbutton.load_trigger("trigger.json"), "benchmark")
        screen, view = ReplayScreen(player, ""), view_for(log.scene(reader.info.uuid), steady=True)
        for _ in range(501):
            started = time.perf_counter()
            player.seek(chooser.choice(player.stored), chooser.randrange(400))
            snapshot = reader.snapshot(player.view.number, player.step)
            screen.draw(canvas, view.draw(snapshot, screen.view_rect(canvas).size))
            times.append(1000 * (time.perf_counter() - started))
        view.close()
    return f"{np.median(times[1:]):.0f} ms median, {max(times[1:]):.0f} ms worst"


def main():
    logs = {"tenth.db": (500_000, 1000), "large.db": (5_000_000, 10_000)}
    with tempfile.TemporaryDirectory() as folder, xvfb() as display:
        os.chdir(folder)
        os.environ["DISPLAY"] = display
        for path, size in logs.items():
            if not os.fork():  # A child's peak memory starts from its parent's.
                build(path, *size)
                os._exit(0)
        for _ in logs:
            os.wait()
        os.sync()
        header("", "500,000 steps, 1,000 presses", "5 million steps, 10,000 presses")
        for name, *options in (
            ("sessions",),
            ("report",),
            ("fit", "--out", "trigger.json"),
            ("export", "--out", "episodes.parquet"),
        ):
            results = (timed_command(name, path, *options) for path in logs)
            row(
                f"`{name}`",
                *(f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, megabytes in results),
            )
        row("`replay`, to the first frame", *map(replay_window, logs))
        row("500 random seeks", *map(seeks, logs))


if __name__ == "__main__":
    main()
