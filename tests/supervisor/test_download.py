"""A large model reaches a console over a slow link, beside the heartbeats."""

import random
import time
from collections import deque

import pytest
from hypothesis import given
from hypothesis import strategies as st

import redbutton
from redbutton.console import wording
from redbutton.console.connection import Connection
from redbutton_data import scenes
from redbutton_supervisor.link import invitations
from redbutton_supervisor.link.download import SceneDownload
from redbutton_supervisor.link.protocol import SCENE_PART_BYTES, ScenePart
from redbutton_supervisor.signals.capture import Capture
from tests.support.link import Corridor
from tests.support.proxy import Proxy
from tests.support.system import wait_for


def model_of(size):
    return scenes.MujocoScene("0", random.Random(size).randbytes(size), "", {}, 1.0)


def test_a_30_mb_model_arrives_at_1_mb_a_second_with_progress_and_through_a_cut(db, monkeypatch):
    scene, progress = model_of(30_000_000), set()
    capture = Capture(scene, lambda _: scenes.Values(b""), 0.02)
    monkeypatch.setattr("redbutton_supervisor.signals.sensor.capture_for", lambda *_: capture)
    with redbutton.Supervised(Corridor(), db, window=False, listen="127.0.0.1:0") as env:
        invitation = invitations.parse(env.invitation)
        with Proxy(invitation.port, delay=0.02, rate=1e6, record=True) as proxy:
            console = Connection(proxy.route(invitation), "Ada")
            download = console.state.download

            def has(size):
                console.send()
                console.receive(0.001)
                banner = wording.banner(console.state, time.monotonic(), "Enter")
                if banner.title.startswith("Receiving"):
                    progress.add(banner.detail.partition(".")[0])
                    assert "of 30.0 MB" in banner.detail
                return download.scene or download.received > size

            wait_for(lambda: has(20e6), "two thirds of the model", 150)
            proxy.cut()
            wait_for(lambda: has(40e6), "the rest", 80)
            console.close()
    assert download.scene == scene
    assert len(progress) >= 25
    assert len(proxy.traffic) < 40e6, "it carried on where it was cut"


@given(st.integers(0, 600_000), st.randoms(use_true_random=False))
def test_parts_that_are_lost_doubled_or_from_an_earlier_trainer_do_no_harm(size, chance):
    download, scene, now = SceneDownload(), model_of(size), 0.0
    encoded = scenes.encode(scene)
    download.take(ScenePart(b"earlier", 10**6, 0, bytes(SCENE_PART_BYTES)), now)
    while download.scene is None:
        now += 0.5
        for request in download.requests(now, 0.1):
            download.sent(request, now)
            data = encoded[request.offset :][:SCENE_PART_BYTES]
            for _ in range(chance.choice((1, 1, 2, 0)) if now < 30 else 1):
                download.take(ScenePart(b"now", len(encoded), request.offset, data), now)
        assert now < 100
    assert (download.scene, download.requests(now, 0.1)) == (scene, [])


@pytest.mark.parametrize(("rate", "lag"), [(1e5, 0.02), (1e6, 0.001), (1e6, 0.2), (3e7, 0.1)])
def test_it_fills_the_link_without_a_queue_that_would_look_like_a_dead_one(rate, lag):
    """On a clock that the test turns, with the round trip that the console would measure."""
    download, encoded = SceneDownload(), scenes.encode(model_of(int(min(60 * rate, 2e8))))
    now, free_at, longest, under_way = 0.0, 0.0, 0.0, deque()
    while download.scene is None:
        now += 0.002
        for request in download.requests(now, lag + max(0.0, free_at - now)):
            download.sent(request, now)
            data = encoded[request.offset : request.offset + SCENE_PART_BYTES]
            free_at = max(free_at, now) + len(data) / rate
            under_way.append((free_at + lag, ScenePart(b"x", len(encoded), request.offset, data)))
        longest = max(longest, free_at - now)
        while under_way and under_way[0][0] <= now:
            download.take(under_way.popleft()[1], now)
    assert longest + lag < 1.2
    assert now < 1.05 * len(encoded) / rate + 10 * lag
