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

import numpy as np

from redbutton_supervisor.link import invitations
from tests.benchmarks.common import header, row
from tests.support.proxy import Proxy, free_port
from tests.support.system import command, rows, value, wait_for

TASK = "tests.support.soaked:tests/Named-v0"
FAULTS = ("acknowledged but lost", "applied twice or unasked", "stopped the wrong episode")
_DELAYS = (0, 0, 0, 0.002, 0.002, 0.01, 0.1)
_SECONDS_WITHOUT_A_PRESS = 90


def _journal(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


class _Sides:
    def __init__(self, port, stack):
        self._stack, self._consoles, self.invitation = stack, 0, None
        self._first = ("--listen", f"127.0.0.1:{port}", "--algo", "q-learning", "--steps", 10**9)
        self.running = {}

    def start(self, side):
        if side == "trainer":
            options = ("--resume",) if side in self.running else (*self._first, "--hold", 0.004)
            arguments, text = command("train", TASK, "--speed", 1, *options), ""
        else:
            self._consoles += 1
            arguments = [sys.executable, "-m", "tests.support.soaked", str(self._consoles)]
            text = f"{self.invitation.text}\n"
        with Path("errors.txt").open("a") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": errors, "stderr": errors}
            process = self.running[side] = subprocess.Popen(arguments, text=True, **pipes)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        with process.stdin:
            process.stdin.write(text)

    def restart(self, side):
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


def _findings(db):
    made = {press["id"]: press for press in _journal("made.jsonl")}
    saved = {press["id"] for press in _journal("saved.jsonl")}
    logged = {press["id"]: press for press in rows(db, "SELECT * FROM presses")}
    names = {
        start["episode"]: np.frombuffer(start["observation"], np.int64)[:2].tolist()
        for start in rows(db, "SELECT episode, observation FROM steps WHERE step = 0")
    }
    applied = [press for press in logged.values() if press["applied_step"] is not None]
    asked = {tuple(press["name"]): press["step"] for press in made.values()}
    cut = _journal("cut.jsonl")
    counts = (
        len(saved - logged.keys()),
        sum(asked.get(tuple(episode["name"]), np.inf) > episode["steps"] for episode in cut)
        + sum(n - 1 for n in Counter(press["applied_episode"] for press in applied).values()),
        sum(
            names.get(press["episode"]) != made[press["id"]]["name"]
            or press["applied_episode"] not in (None, press["episode"])
            for press in logged.values()
        ),
    )
    return {
        "presses acknowledged": len(saved),
        "episodes stopped": len(cut),
        **dict(zip(FAULTS, counts, strict=True)),
        "unacknowledged, and gone with a killed console": len(made.keys() - logged.keys() - saved),
        "integrity_check": value(db, "PRAGMA integrity_check"),
    }


def soak(presses, kills, seed=0):
    """Runs in the current folder, and returns what it found."""
    chance, port = random.Random(seed), free_port()
    harms = ["trainer", "console"] * (kills // 2) + ["link"] * kills
    chance.shuffle(harms)
    for journal in ("made", "saved", "cut"):
        Path(f"{journal}.jsonl").touch()
    with contextlib.ExitStack() as stack:
        proxy, sides = stack.enter_context(Proxy(port)), _Sides(port, stack)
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
                sides.restart(harm)
            saved = len(_journal("saved.jsonl"))
        proxy.delay = 0
        sides.wait_for_presses(max(presses, saved + 3))
        Path("enough").touch()
        sides.running["console"].wait(60)
        sides.running["trainer"].terminate()
        sides.running["trainer"].wait(60)
    done = Counter(harms)
    harmed = {f"kills of the {side}": done[side] for side in ("trainer", "console")}
    return harmed | {"cuts of the link": done["link"]} | _findings("runs/redbutton.db")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presses", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, (Path(__file__).parents[2], *sys.path)))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["XDG_STATE_HOME"] = folder
        findings = soak(options.presses, options.kills, options.seed)
    header("", "count")
    for finding in findings.items():
        row(*finding)
    sys.exit(any(map(findings.get, FAULTS)) or findings["integrity_check"] != "ok")


if __name__ == "__main__":
    main()
