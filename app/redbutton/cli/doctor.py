"""`redbutton doctor`: checks of this machine, and of the way to a trainer."""

import contextlib
import importlib.util
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from redbutton.cli.shared import options as shared
from redbutton.cli.shared.targets import target_of
from redbutton.console.connection import Target
from redbutton.output import show
from redbutton.ui.window import has_display, open_window
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import DEFAULT_LOG, check_writable
from redbutton_data.log import Log
from redbutton_data.log.faults import check_local
from redbutton_supervisor.link import invitations, protocol
from redbutton_supervisor.link.client import LinkClient
from redbutton_supervisor.link.invitations import Invitation
from redbutton_supervisor.link.sockets import TrainerSockets

Severity = Literal["ok", "note", "problem"]
_Answer = tuple[Severity, str]
_LINK_SECONDS, _PROBE_SECONDS = 5.0, 120
_SLOW_FRAME_SECONDS = 0.05
_EXTRAS = {"onnx": "ONNX export", "ray": "--ray", "tensorboard": "--tensorboard"}
_DRAW = """
import sys, time
from redbutton.scenes import opengl
from redbutton.scenes.views import view_for
from redbutton_data.errors import RedbuttonError
from redbutton_data.spaces import Space
from redbutton_supervisor.signals.capture import capture_for
from redbutton_trainer.tasks.recipe import make_env
try:
    opengl.load()
    capture = capture_for(make_env("Hopper-v5", {}), Space(1, "<f8"))
    view, pose = view_for(capture.scene, steady=True), capture.snapshot(None)
    view.draw(pose, (640, 480))
    started = time.perf_counter()
    for _ in range(5):
        view.draw(pose, (640, 480))
    print((time.perf_counter() - started) / 5)
    view.close()
except RedbuttonError as error:
    sys.exit(str(error))
"""
_GPU = "import torch; print(torch.cuda.get_device_name() if torch.cuda.is_available() else '')"


class Finding(NamedTuple):
    check: str
    outcome: Severity
    detail: str


def _probe(code: str) -> str:
    """Run in a process of its own, since a faulty driver can take its process down."""
    command = [sys.executable, "-P", "-c", code]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=_PROBE_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise RedbuttonError("the check hung; the graphics driver may be at fault") from error
    if done.returncode:
        crashed = f"the check crashed with code {done.returncode}; the driver may be at fault"
        raise RedbuttonError(done.stderr.strip().rpartition("\n")[2] or crashed)
    return done.stdout.strip().rpartition("\n")[2]


def _display() -> _Answer:
    if not has_display():
        return "note", "none; train here with --listen, and open the console on a machine with one"
    with open_window() as window:
        width, height = window.canvas().rect.size
        return "ok", f"a window of {width}x{height} opens"


def _opengl() -> _Answer:
    seconds = float(_probe(_DRAW))
    detail = f"a MuJoCo frame of 640x480 takes {seconds * 1000:.0f} ms"
    if seconds > _SLOW_FRAME_SECONDS:
        return "note", f"{detail}, so the console will lower its resolution"
    return "ok", detail


def _gamepads() -> _Answer:
    import pygame

    pygame.joystick.init()
    names = [pygame.Joystick(index).get_name() for index in range(pygame.joystick.get_count())]
    if names:
        return "ok", ", ".join(names)
    hint = "; for one that is plugged in, join the input group" if sys.platform == "linux" else ""
    return "note", f"none, and the keyboard will do{hint}"


def _gpu() -> _Answer:
    name = _probe(_GPU)
    return ("ok", name) if name else ("note", "none that torch can use; learners run on the CPU")


def _link() -> _Answer:
    """A keyed message to a socket of our own."""
    sockets = TrainerSockets(str(uuid.uuid4()), "doctor")
    client, deadline = LinkClient(sockets.local, "doctor"), time.monotonic() + _LINK_SECONDS
    try:
        invitations.publish(sockets.local)
        invitations.withdraw(sockets.local.session)
        while time.monotonic() < deadline:
            client.send(protocol.HandOver())
            sockets.wait(0.01)
            if any(sockets.messages()):
                return "ok", "an encrypted message goes through on loopback"
    finally:
        client.close()
        sockets.close()
    return "problem", "nothing goes through on 127.0.0.1; check the firewall"


def _trainer(target: Target) -> _Answer:
    invitation = target if isinstance(target, Invitation) else invitations.find(target)
    if invitation is None:
        return "problem", f"no trainer of yours is running at {target}"
    address, deadline = invitation.address, time.monotonic() + _LINK_SECONDS
    with contextlib.closing(LinkClient(invitation, str(uuid.uuid4()))) as client:
        while not client.refused and time.monotonic() < deadline:
            client.send(protocol.Hello(time.monotonic()))
            for status in client.receive(0.2):
                if isinstance(status, protocol.Status):
                    lag = f"{(time.monotonic() - status.echo) * 1000:.0f} ms there and back"
                    return "ok", f"{address} answers at step {status.steps:,}, {lag}"
    if client.refused:
        return "problem", f"{address} refuses this invitation; ask for the running session's"
    return "problem", (
        f"no answer from {address}; check that the trainer is running, and that a firewall or a "
        "tunnel lets that port through"
    )


def _log(db: Path) -> _Answer:
    check_writable(db)
    try:
        check_local(db)
    except RedbuttonError as error:
        return "problem", f"{db}: {error}"
    if not db.exists():
        return "ok", f"{db} can be made, on a local disk"
    with Log(db) as log:
        log.check()
        return "ok", f"{db} is whole; sessions: {len(log.sessions())}"


def _extras() -> _Answer:
    missing = [name for name in _EXTRAS if importlib.util.find_spec(name) is None]
    if not missing:
        return "ok", ", ".join(_EXTRAS)
    uses = ", ".join(map(_EXTRAS.__getitem__, missing))
    return "note", f"for {uses}: pip install {' '.join(missing)}"


def examine(db: Path, target: Target) -> Iterator[Finding]:
    checks: dict[str, Callable[[], _Answer]] = {
        "display": _display,
        "OpenGL": _opengl,
        "gamepads": _gamepads,
        "GPU": _gpu,
        "link": _link,
        **({"trainer": lambda: _trainer(target)} if target else {}),
        "log": lambda: _log(db),
        "extras": _extras,
    }
    for name, check in checks.items():
        try:
            yield Finding(name, *check())
        except (RedbuttonError, RuntimeError) as error:  # pygame's are RuntimeErrors.
            yield Finding(name, "problem", str(error))


def doctor(
    trainer: shared.Trainer = None, db: shared.Db = DEFAULT_LOG, as_json: shared.Json = False
) -> int:
    findings = []
    for finding in examine(db, target_of(trainer)):
        findings.append(finding)
        if not as_json:
            show(None, [f"{finding.outcome:8} {finding.check:9} {finding.detail}"], False)
    healthy = all(finding.outcome != "problem" for finding in findings)
    if as_json:
        show({"ok": healthy, "checks": [finding._asdict() for finding in findings]}, [], True)
    return 0 if healthy else 1
