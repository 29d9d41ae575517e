"""Consoles that come by invitation, through a proxy that delays and cuts the link."""

import stat
import threading
import time
import uuid
from pathlib import Path

import pytest
import zmq
from msgspec.structs import replace
from zmq.utils import z85

import redbutton
from redbutton.console import wording
from redbutton.console.connection import Connection
from redbutton.console.machine.state import Pause
from redbutton_data.errors import RedbuttonError
from redbutton_data.log import Log
from redbutton_supervisor.link import invitations, protocol, spool
from redbutton_supervisor.link.client import LinkClient
from redbutton_supervisor.link.sockets import TrainerSockets
from tests.benchmarks.soak import FAULTS, check, soak
from tests.support.link import BareConsole, Corridor, Loop, together
from tests.support.proxy import Proxy
from tests.support.system import events, rows, value, wait_for


@pytest.fixture
def loop(db):
    loop = Loop(redbutton.Supervised(Corridor(), db, window=False, listen="127.0.0.1:0"))
    loop.invitation = invitations.parse(loop.env.invitation)
    loop.start()
    yield loop
    loop.end()


@pytest.fixture
def join():
    consoles = []

    def start(*arguments):
        consoles.append(BareConsole(*arguments))
        return consoles[-1]

    yield start
    for console in consoles:
        console.close()


def test_the_link_is_encrypted_and_the_key_is_only_in_private_files(loop, join, db, capsys):
    with Proxy(loop.invitation.port, record=True) as proxy:
        console = join(proxy.route(loop.invitation), "Grace Hopper")
        console.watch_until(0, 3)
        assert console.press().stopped
    assert len(proxy.traffic) > 1000
    assert b"Grace Hopper" not in proxy.traffic

    key, text = loop.invitation.console_secret, loop.invitation.text.rpartition("/")[2]
    secrets = (key.encode(), z85.decode(key), text.encode())
    files = [path for path in db.parent.rglob("*") if path.is_file()]
    holders = [path for path in files if any(secret in path.read_bytes() for secret in secrets)]
    assert {path.parent.name for path in holders} == {"keys", "trainers"}
    assert {stat.S_IMODE(path.stat().st_mode) for path in holders} == {0o600}
    assert text not in loop.env.how_to_join() + repr(loop.invitation) + capsys.readouterr().err
    assert (
        invitations.parse(Path(loop.env.how_to_join().split()[-1]).read_text()) == loop.invitation
    )


@pytest.mark.parametrize("wrong", ["console_secret", "trainer_key"])
def test_a_wrong_key_gets_nothing_and_is_told_so(loop, wrong):
    stranger = Connection(replace(loop.invitation, **{wrong: zmq.curve_keypair()[0].decode()}), "x")
    press = protocol.Press("p", loop.invitation.session, stranger.id, "x", "keyboard", 0, 0, 0)

    def refused():
        stranger.send()
        stranger.link.send(press)
        stranger.ask_for_frame()
        stranger.receive(0.01)
        return stranger.state.refused

    wait_for(refused, "the refusal")
    stranger.link.close()
    assert (stranger.state.status, stranger.state.next_frame) == (None, None)
    assert (loop.env.machine.episodes.stops, loop.env.machine.episodes.labels) == (0, set())
    assert "refused" in wording.banner(stranger.state, time.monotonic(), "Enter").title


def test_a_plain_socket_gets_nothing(loop):
    with zmq.Context() as context, context.socket(zmq.DEALER) as plain:
        plain.linger = 0
        plain.connect(f"tcp://{loop.invitation.address}")
        plain.send(protocol.encode(protocol.Hello(1.0)), zmq.NOBLOCK)
        assert not plain.poll(500)


def test_over_a_slow_link_frames_do_not_queue_and_a_press_names_the_frame_shown(loop, join, db):
    with Proxy(loop.invitation.port, delay=0.1) as proxy:
        console = join(proxy.route(loop.invitation))
        console.watch_until(0, 30)
        console.draws = False
        console.until(lambda: console.state.pause is Pause.STALE)
        console.idle(0.8)
        console.draws, seen = True, set()
        console.until(
            lambda: (
                seen.add(console.state.frame.step) or max(seen) == loop.env.machine.episodes.steps
            )
        )
        assert len(seen) <= 3, "the one on screen, the last to arrive, and then the latest"

        console.watch_until(0, max(seen) + 30)
        shown = console.state.frame
        assert console.press().stopped
    (press,) = rows(db, "SELECT * FROM presses")
    assert shown.step == press["shown_step"] < press["applied_step"]
    assert (
        value(db, "SELECT shown_at FROM frames WHERE step = ?", shown.step) <= press["pressed_at"]
    )
    (lag,) = events(db, "lag")
    assert (lag["press"], lag["round_trip"] >= 0.2) == (press["id"], True)


def test_a_press_made_while_the_link_is_cut_outlives_its_console(loop, join, db):
    with Proxy(loop.invitation.port) as proxy:
        console = join(proxy.route(loop.invitation))
        console.watch_until(0, 3)
        proxy.down = True
        proxy.cut()
        console.until(lambda: console.state.pause is Pause.LINK)
        proxy.down = False
        console.watch_until(0, loop.env.machine.episodes.steps + 3)

        proxy.down = True
        proxy.cut()
        console.until(lambda: console.state.pause is Pause.LINK)
        console.tap()
        console.until(lambda: console.state.button.latest.on_disk)
    later = join(loop.invitation)
    later.until(lambda: not spool.kept())
    assert rows(db, "SELECT id, applied_episode FROM presses") == [
        {"id": console.state.button.latest.message.id, "applied_episode": 0}
    ]


def test_several_operators_watch_and_simultaneous_presses_stop_one_episode(loop, join, db):
    ada, grace = together(join(loop.invitation, "Ada"), join(loop.invitation, "Grace"))
    grace.watch_until(0, 2)
    ada.watch_until(0, 5)
    ada.until(lambda: ada.state.status.others == ("Grace",))
    ada.tap()
    grace.tap()
    ada.until(lambda: not ada.state.button.unsaved and not grace.state.button.unsaved)
    presses = rows(db, "SELECT operator, episode, applied_step FROM presses ORDER BY operator")
    assert [(p["operator"], p["episode"]) for p in presses] == [("Ada", 0), ("Grace", 0)]
    assert sum(press["applied_step"] is not None for press in presses) == 1

    ada.state.pause = Pause.ASKED
    grace.watch_until(1, 20)
    assert len(loop.endings) == 1
    assert "watched by Grace" in wording.banner(ada.state, time.monotonic(), "Enter").detail
    grace.state.pause = Pause.ASKED
    grace.idle(protocol.LEASE_SECONDS)
    steps = loop.env.machine.episodes.steps
    grace.idle(0.3)
    assert loop.env.machine.episodes.steps == steps
    assert value(db, "SELECT count(*) FROM frames WHERE episode = 1 AND console = 0") == 0


@pytest.mark.parametrize(("change", "side"), [(-1, "the trainer's"), (1, "this console's")])
def test_a_version_mismatch_says_which_side_to_upgrade(loop, change, side):
    other = protocol.VERSION + change
    with pytest.raises(RedbuttonError, match=f"upgrade redbutton on {side} side"):
        invitations.parse(replace(loop.invitation, version=other).text)
    with pytest.raises(RedbuttonError, match=f"upgrade redbutton on {side} side"):
        protocol.decode(bytes([other]), protocol.TO_CONSOLE)
    console = BareConsole(loop.invitation)
    console.link._control.send(bytes([other]) + b"anything")
    while (answer := console.link._control.recv()) != bytes([protocol.VERSION]):
        protocol.decode(answer, protocol.TO_CONSOLE)
    console.close()


def test_an_invitation_survives_a_mail_and_a_cut_one_is_not_repeated(loop):
    text = loop.invitation.text
    assert invitations.parse(f"Run\r\n redbutton console {text[:60]}\n{text[60:]}\nThanks") == (
        loop.invitation
    )
    with pytest.raises(RedbuttonError, match="incomplete") as refusal:
        invitations.parse(text[:-5])
    assert text[40:60] not in str(refusal.value)


def test_a_port_in_use_is_refused_before_a_session_is_logged(loop, db):
    with pytest.raises(RedbuttonError, match="in use; choose another"):
        redbutton.Supervised(Corridor(), db, window=False, listen=loop.invitation.address)
    assert value(db, "SELECT count(*) FROM sessions") == 1


def test_closing_does_not_hang_on_messages_for_a_console_that_is_leaving():
    for unsent in range(40):
        sockets = TrainerSockets(str(uuid.uuid4()), "task")
        client = LinkClient(sockets.local, "console")
        while not any(sockets.messages()):
            client.send(protocol.Hello(1.0))
            sockets.wait(0.001)
        leaving = threading.Thread(target=client.close)
        leaving.start()
        for _ in range(unsent):
            sockets.send("console", protocol.Status(0.0, 0.0, "finished"))
        closing = threading.Thread(target=sockets.close, daemon=True)
        closing.start()
        closing.join(30)
        leaving.join()
        assert not closing.is_alive()


def test_a_short_soak_and_that_it_notices_a_lost_press():
    findings, db = soak(presses=150, kills=4, scale=5), "runs/redbutton.db"
    assert [findings[fault] for fault in FAULTS] == [0, 0, 0, 0]
    assert findings["integrity_check"] == "ok"
    assert findings["presses"] >= 150
    assert min(findings[name] for name in ("episodes stopped", "further taps in bursts")) > 0

    with Log(db) as log, log.transaction():
        log.db.execute("DELETE FROM stops WHERE rowid = 1")
    Path("saved.jsonl").write_text("")
    assert check(db)["unacknowledged and lost"] == 1
