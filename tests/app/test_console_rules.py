"""The console's rules, on a clock that the test turns."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redbutton.console import wording
from redbutton.console.bindings import Bindings
from redbutton.console.machine.actions import Action
from redbutton.console.machine.state import ConsoleState, Pause
from redbutton.console.reaction import ReactionCheck
from redbutton_data.scenes import Cells
from redbutton_supervisor.link.protocol import (
    Frame,
    Heartbeat,
    Press,
    Saved,
    Status,
    TriggerSummary,
    Welcome,
)


def frame(episode, step, paced=True):
    return Frame(1, episode, step, 0.0, paced, Cells(0, 0))


def running():
    state = ConsoleState("console", "Ada")
    state.receive(Welcome("session", "Task-v0", "", "", "log.db"), 0)
    state.receive(Status(0, 0, "watching"), 0)
    state.drew(frame(0, 7), 0)
    state.resume(0)
    return state


def tap(state, now):
    state.press("key/space", "keyboard", now)
    state.button.up("key/space", now + 0.005)


def presses(state, now):
    return [message for message in state.outgoing(now) if isinstance(message, Press)]


@pytest.mark.parametrize(("after", "meant"), [(0.0, (0, 7)), (0.149, (0, 7)), (0.151, (1, 2))])
def test_a_press_in_an_episodes_first_150_ms_belongs_to_the_one_before(after, meant):
    state = running()
    state.drew(frame(1, 0), 1.0)
    state.drew(frame(1, 2), 1.0)
    tap(state, 1.0 + after)
    assert [(press.episode, press.step) for press in presses(state, 1.2)] == [meant]


def test_a_press_names_the_frame_drawn_not_the_one_received():
    state = running()
    state.receive(frame(0, 8), 0.1)
    tap(state, 0.1)
    assert presses(state, 0.1)[0].step == 7


@given(st.lists(st.floats(0.006, 0.29), min_size=1, max_size=40))
def test_hammering_makes_one_press_and_holds_training_up(gaps):
    state, now = running(), 1.0
    for episode, gap in enumerate([0, *gaps], 1):
        now += gap
        tap(state, now)
        state.drew(frame(episode, 0), now)
        beats = [message for message in state.outgoing(now) if isinstance(message, Heartbeat)]
        assert all(beat.pause for beat in beats)
    assert len(state.button.unsaved) == 1


def test_a_press_is_resent_until_it_is_saved():
    state = running()
    tap(state, 0.1)
    (press,) = presses(state, 0.1)
    assert (presses(state, 0.2), presses(state, 0.4)) == ([], [press])
    assert [delivery.message for delivery in state.button.overdue(0.5)] == [press]
    state.receive(Saved(press.id, True), 0.5)
    assert presses(state, 1) == state.button.overdue(1) == []


def test_lapses_need_the_operator_to_resume_but_pause_nothing_after_hand_over():
    state = running()
    state.focused = False
    state.outgoing(0.1)
    state.resume(0.1)
    assert state.pause is Pause.FOCUS
    state.focused = True
    state.outgoing(0.2)
    assert state.pause is Pause.FOCUS

    state.receive(Status(0, 0, "automatic"), 0.3)
    state.focused = False
    state.unplugged()
    state.outgoing(0.3)
    assert state.pause is None
    state.receive(Status(0, 0, "watching"), 0.4)  # Taken back by a gamepad, with no focus.
    state.outgoing(0.4)
    assert state.pause is Pause.FOCUS


def test_frame_age_needs_no_shared_clock():
    state = ConsoleState("console", "Ada")
    state.receive(Status(echo=10.0, clock=5000.1, mode="watching"), 10.2)
    state.drew(Frame(1, 0, 0, 5000.5, True, Cells(0, 0)), 10.63)
    assert state.frame_age == pytest.approx(0.13)


def test_the_reaction_check_times_from_when_the_light_was_shown():
    check, now = ReactionCheck(0.0), 0.0
    check.press(0.5)
    assert check.seconds == [], "a press before the light is no reaction"
    while not check.over(now):
        now += 0.1
        if check.lit(now):
            check.shown(now, now + 0.05)
            check.press(now := now + 0.35)
    assert len(check.seconds) >= 6
    assert check.median == pytest.approx(0.3)


def test_bindings_are_remembered_and_space_always_stops():
    Bindings().bind("key/b", Action.STOP)
    Bindings().bind("pad/1/button 2", Action.UNDO)
    Bindings().bind("key/space", Action.PAUSE)
    bindings = Bindings()
    controls = ("key/b", "key/space", "pad/1/button 2", "pad/1/button 3", "pad/1/axis 0+", "key/x")
    assert list(map(bindings.action, controls)) == ["stop", "stop", "undo", "stop", None, None]
    bindings.reset()
    assert Bindings().action("key/b") is Action.BIND


def test_damaged_bindings_fall_back_to_the_defaults_and_say_so(tmp_path):
    (tmp_path / "bindings.json").write_text("{")
    bindings = Bindings(tmp_path / "bindings.json")
    assert "unreadable" in bindings.problem
    assert bindings.action("key/h") is Action.HAND_OVER


@pytest.mark.parametrize("on_screen", [None, frame(3, 7), frame(3, 7, paced=False)])
def test_after_a_hand_over_the_button_works_whatever_the_picture_shows(on_screen):
    state = ConsoleState("console", "Ada")
    state.receive(Welcome("session", "Task-v0", "", "", "log.db"), 0)
    state.receive(Status(0, 0, "automatic"), 0)
    if on_screen:
        state.drew(on_screen, 0)
    tap(state, 0.5)
    assert [press.is_label for press in presses(state, 0.5)] == [False]


@pytest.mark.parametrize(
    ("status", "said"),
    [
        ({"trigger": TriggerSummary(("pitch above 1",))}, "The trigger or your button stops it."),
        ({"trigger": TriggerSummary(())}, "no trigger. Only your button stops it."),
        ({}, "no trigger. Only your button stops it."),
        (
            {"trigger": TriggerSummary(("pitch above 1",)), "evaluation": (1, 9)},
            "evaluated at full speed. Only your button stops it.",
        ),
    ],
)
def test_after_a_hand_over_the_console_says_what_moves_and_what_can_stop_it(status, said):
    state = running()
    state.receive(Status(0, 0, "automatic", **status), 1)
    assert wording.headline(state, 1)[0].endswith(said)
    assert wording.banner(state, 1, "Enter") is None
    state.refused = True  # As a tunnel with a dead far end makes it seem.
    assert "cannot reach" in wording.headline(state, 9)[0]
    assert "may still be moving" in wording.banner(state, 9, "Enter").detail
