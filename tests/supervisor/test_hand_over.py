"""What a hand-over installs, what it says first, and what it builds on."""

import gymnasium as gym
import pytest

import redbutton
from redbutton import RedbuttonError, SimulatedOperator, Trigger
from redbutton_data.log.rows import SessionInfo
from redbutton_supervisor.fitting.review import review
from redbutton_supervisor.live.machine.effects import StartFit
from redbutton_supervisor.live.machine.supervision import Supervision
from redbutton_supervisor.live.shadow import Shadow
from redbutton_supervisor.options import SessionOptions
from redbutton_supervisor.stops.transition import Transition
from redbutton_supervisor.triggers.kinds.box import Box, Face
from tests.support.episodes import SPACE, wandering, watched
from tests.support.signal_tasks import supervise
from tests.support.system import redbutton_json


def box(index, limit, **origin):
    return Trigger("Task-v0", SPACE, [Box((Face(index, "above", limit),))], origin)


@pytest.fixture
def machine():
    info = SessionInfo("id", "", "Task-v0", 0, 0.05, 1.0, SPACE, SPACE, {}, {})
    machine = Supervision(info, SessionOptions(operator="console"), lambda _: False)
    machine.start(None)
    return machine


def test_what_was_called_ready_is_what_is_installed(machine, tmp_path):
    shadow, state = Shadow(machine, tmp_path / "log.db", None), wandering(0, 1)[0][0]

    def quiet_episode(refit=None):
        if refit:
            shadow._take(refit)
        shadow.see(machine.start_episode(0, 0.0), Transition(0, state, None, state))
        return shadow.agreement

    shadow._caught = 5
    assert not quiet_episode(box(0, 1)).ready
    assert [quiet_episode().ready for _ in range(9)] == [False] * 8 + [True]
    assert quiet_episode(box(0, 1.25)).words == ("x above 1.25",)
    shown = quiet_episode(box(1, 2))
    assert (shown.words, shown.ready) == (("x above 1.25",), True)
    machine.hand_over()
    assert (machine.mode, machine.autopilot.in_force[0].words) == ("automatic", shown.words)
    assert StartFit() not in machine.effects


def test_a_trigger_that_stops_too_much_is_handed_over_to_only_on_a_second_request(machine):
    watches = watched(lambda state: state[0] > 1, 20)
    assert review(box(0, 1), watches)["doubt"] is None
    doubtful = box(0, 0.2, presses=review(box(0, 0.2), watches))
    assert doubtful.cautions[0] == doubtful.doubt
    for anyway, mode in ((False, "watching"), (True, "automatic")):
        machine.hand_over(anyway)
        machine.fit_ended(doubtful)
        assert (machine.mode, machine.notice.text) == (mode, doubtful.doubt)
    assert "episodes that were let run" in doubtful.doubt


def test_a_hand_over_builds_on_earlier_sessions(db):
    first = supervise(db, "Courier-v0", 20, operator=lambda env: env.unwrapped.heat > 1)
    with pytest.raises(RedbuttonError, match="no session 'nope'"):
        redbutton.Supervised(gym.make("Courier-v0"), db, operator="none", build_on="nope")
    for build_on, expected in (((), ["far"]), ([first[:8]], ["far", "info.motor.heat"])):
        operator = SimulatedOperator({"far": lambda state: state[0] > 1.2}, seed=1)
        options = {"operator": operator, "presses": 15, "build_on": build_on}
        with redbutton.Supervised(gym.make("Courier-v0"), db, **options) as env:
            env.reset(seed=5)
            while env.machine.episodes.automatic_stops < 20:
                if any(env.step(env.action_space.sample())[2:4]):
                    env.reset()
            trigger = env.machine.autopilot.triggers.as_one()
            ((presses, automatic),) = env.machine.episodes.by_reason()
        assert [line.split()[0].strip(":") for line in trigger.words] == expected
        assert (presses >= 13, automatic == 20) == (True, not build_on)
    redbutton_json("report", db, "--out", "report.html")
    assert "<td>far<td" in (db.parent / "report.html").read_text()


@pytest.mark.parametrize("reasons", [["a", "a"], [""], ["x" * 41], list("abcdefghij"), ["a\nb"]])
def test_bad_reasons_are_refused(reasons):
    with pytest.raises(RedbuttonError, match="reason"):
        SessionOptions(reasons=reasons)
