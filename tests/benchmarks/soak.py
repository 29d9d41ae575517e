"""Presses through kills of either side, over a loopback link that is delayed and cut."""

import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import filelock
import numpy as np

from redbutton_supervisor.link import invitations
from tests.benchmarks.common import header, row
from tests.support.proxy import Proxy, free_port
from tests.support.system import command, rows, value, wait_for

TASK = "tests.support.soaked:tests/Named-v0"
FAULTS = (
    "acknowledged but lost",
    "unacknowledged and lost",
    "applied twice or unasked",
    "named or stopped the wrong episode or step",
)
_DELAYS = (0, 0, 0, 0.002, 0.002, 0.01, 0.1)
_SECONDS_WITHOUT_A_PRESS = 90


def _journal(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


class _Sides:
    def __init__(self, port, stack, scale):
        self._stack, self._consoles, self.invitation = stack, 0, None
        self._first = ("--listen", f"127.0.0.1:{port}", "--algo", "q-learning", "--steps", 10**9)
        self._first += ("--hold", 0.3 / scale)
        self._environment = os.environ | {"SOAK_SCALE": str(scale)}
        self.running = {}

    def start(self, side):
        if side == "trainer":
            options = ("--resume",) if side in self.running else self._first
            arguments, text = command("train", TASK, "--speed", 1, *options), ""
        else:
            self._consoles += 1
            arguments = [sys.executable, "-m", "tests.support.soaked", str(self._consoles)]
            text = f"{self.invitation.text}\n"
        with Path("errors.txt").open("a") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": errors, "stderr": errors}
            process = self.running[side] = subprocess.Popen(
                arguments, text=True, env=self._environment, **pipes
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        with process.stdin:
            process.stdin.write(text)

    def restart(self, side):
        with filelock.FileLock("taking.lock"):
            self.running[side].kill()
            self.running[side].wait()
        self.start(side)

    def wait_for_presses(self, count):
        with Path("saved.jsonl").open() as journal:
            saved, deadline = 0, time.monotonic() + _SECONDS_WITHOUT_A_PRESS
            while saved < count:
                if new := journal.read().count("\n"):
                    saved, deadline = saved + new, time.monotonic() + _SECONDS_WITHOUT_A_PRESS
                alive = all(process.poll() is None for process in self.running.values())
                assert alive, Path("errors.txt").read_text()[-2000:]
                assert time.monotonic() < deadline, "no press gets through"
                time.sleep(0.01)
        return saved


def check(db):
    """The log, against both sides' journals."""
    taps = _journal("taps.jsonl")
    meant = [tap for tap in taps if "name" in tap]
    made = {tap["id"]: (tap["name"], tap["step"]) for tap in meant}
    saved = {press["id"] for press in _journal("saved.jsonl")}
    logged = {press["id"]: press for press in rows(db, "SELECT * FROM presses")}
    names = {
        start["episode"]: np.frombuffer(start["observation"], np.int64)[:2].tolist()
        for start in rows(db, "SELECT episode, observation FROM steps WHERE step = 0")
    }
    applied = [press for press in logged.values() if press["applied_step"] is not None]
    asked = {tuple(name): step for name, step in sorted(made.values(), reverse=True)}
    cut, kinds = _journal("cut.jsonl"), Counter(tap["kind"] for tap in taps)
    counts = (
        len(saved - logged.keys()),
        sum(tap["id"] not in logged and tap["id"] not in saved for tap in meant),
        len(logged.keys() - made.keys())
        + sum(asked.get(tuple(episode["name"]), np.inf) > episode["steps"] for episode in cut)
        + sum(n - 1 for n in Counter(press["applied_episode"] for press in applied).values()),
        sum(
            (names.get(press["episode"]), press["shown_step"]) != made[press["id"]]
            or press["applied_episode"] not in (None, press["episode"])
            for press in logged.values()
            if press["id"] in made
        ),
    )
    return {
        "presses": len(meant),
        "of which late": kinds["late"],
        "of which outlived their console": len(made.keys() - saved),
        "further taps in bursts": kinds["burst"],
        "episodes stopped": len(cut),
        **dict(zip(FAULTS, counts, strict=True)),
        "integrity_check": value(db, "PRAGMA integrity_check"),
    }


def soak(presses, kills, seed=0, scale=1):
    """Runs in the current folder, and returns what it found."""
    chance, port = random.Random(seed), free_port()
    harms = ["trainer", "console"] * (kills // 2) + ["link"] * kills
    chance.shuffle(harms)
    for journal in ("taps", "saved", "cut"):
        Path(f"{journal}.jsonl").touch()
    with contextlib.ExitStack() as stack:
        proxy, sides = stack.enter_context(Proxy(port)), _Sides(port, stack, scale)
        sides.start("trainer")
        sides.invitation = proxy.route(wait_for(lambda: invitations.find(None), "the trainer"))
        sides.start("console")
        saved = 0
        for number, harm in enumerate(harms, 1):
            proxy.delay = chance.choice(_DELAYS)
            saved = sides.wait_for_presses(saved + 3)
            proxy.delay = min(proxy.delay, 0.002)
            saved = sides.wait_for_presses(presses * number // (len(harms) + 1))
            proxy.delay = chance.choice(_DELAYS)
            time.sleep(chance.uniform(0, 0.2))
            if harm == "link":
                proxy.down = True
                proxy.cut()
                time.sleep(chance.choice((0, 0.2, 2)))
                proxy.down = False
            else:
                proxy.down = harm == "console" and chance.random() < 0.5
                if proxy.down:  # So that it dies with a press that no trainer has heard of.
                    proxy.cut()
                    Path("tap now").touch()
                    wait_for(lambda: not Path("tap now").exists(), "the last press")
                sides.restart(harm)
                proxy.down = False
            saved = len(_journal("saved.jsonl"))
        proxy.delay = 0
        sides.wait_for_presses(max(presses, saved + 3))
        Path("enough").touch()
        sides.running["console"].wait(60)
        sides.running["trainer"].terminate()
        sides.running["trainer"].wait(60)
    done = Counter(harms)
    harmed = {f"kills of the {side}": done[side] for side in ("trainer", "console")}
    return harmed | {"cuts of the link": done["link"]} | check("runs/redbutton.db")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presses", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=10, help="1 is real time")
    options = parser.parse_args()
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, (Path(__file__).parents[2], *sys.path)))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["XDG_STATE_HOME"] = folder
        findings = soak(options.presses, options.kills, options.seed, options.scale)
    header("", "count")
    for finding in findings.items():
        row(*finding)
    sys.exit(any(map(findings.get, FAULTS)) or findings["integrity_check"] != "ok")


if __name__ == "__main__":
    main()
