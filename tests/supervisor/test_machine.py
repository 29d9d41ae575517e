"""The rules of supervision under any order of events, against a record kept apart from them."""

import collections
import contextlib

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from redbutton import RedbuttonError, Trigger, TriggerStalled
from redbutton_data.log import events
from redbutton_data.log.rows import ConsoleRow, EpisodeRow, SessionInfo, StopRow
from redbutton_data.spaces import Space
from redbutton_supervisor.link import protocol
from redbutton_supervisor.live.machine.effects import SaveTrigger, StartFit
from redbutton_supervisor.live.machine.evaluation import EvaluationSkipped
from redbutton_supervisor.live.machine.history import History
from redbutton_supervisor.live.machine.supervision import NoTrigger, Supervision
from redbutton_supervisor.options import SessionOptions
from redbutton_supervisor.stops.transition import Stop, Transition
from redbutton_supervisor.triggers.kinds.box import Box, Face

SPACE, STATE = Space(1, "<f8"), np.zeros(1)
INFO = SessionInfo("session", "", "Task", 0, 0.02, 0.1, SPACE, SPACE, {}, {})
TRIGGER = Trigger(None, SPACE, [Box((Face(0, "above", 1),))], {})
consoles, places = st.sampled_from(["ada", "grace"]), st.integers(0, 99)


REACHED = collections.Counter()
"""Shows that the examples go where the rules are at stake."""


class Supervised(RuleBasedStateMachine):
    @initialize(
        envs=st.integers(1, 3),
        budget=st.sampled_from([None, 2]),
        given=st.sampled_from([None, TRIGGER]),
        stalls=st.sampled_from([False, False, True]),
    )
    def start(self, envs, budget, given, stalls):
        options = SessionOptions(operator="console", presses=budget)
        self.make = lambda: Supervision(INFO, options, lambda _: stalls, envs)
        self.machine, self.envs, self.given, self.now = self.make(), envs, given, 100.0
        self.machine.start(given)
        self.logged, self.sent, self.saved = [], [], {}
        self.pressed, self.stopped_at = set(), {}
        self.handed_over = self.fitting = self.evaluating = False
        self.begin_run()

    def begin_run(self):
        self.watching_at, self.shown, self.stepping, self.actions = {}, [], set(), {}
        self.running = [self.machine.start_episode(e, self.now).number for e in range(self.envs)]
        self.show()

    def show(self):
        number = self.machine.attendance.frame_captured(self.now)
        self.shown.append((number, self.now, self.running[self.machine.front]))

    def check_watched(self):
        """Before a hand-over, somebody has just said that they see a recent frame."""
        assert not self.fitting
        REACHED["unwatched move" if self.handed_over else "watched move"] += 1
        assert self.handed_over or any(
            self.now < at + protocol.LEASE_SECONDS for at in self.watching_at.values()
        )

    @rule(seconds=st.sampled_from([0.02, 0.2, 0.4, 0.6, 5, 100]), link_alive=st.booleans())
    def time_passes(self, seconds, link_alive):
        self.now += seconds
        if link_alive:
            self.machine.tick(seconds, self.now)

    @rule(name=consoles, pause=st.sampled_from(["paused", "focus lost", protocol.BUTTON_DOWN]))
    def lapse(self, name, pause):
        self.watching_at.pop(name, None)
        beat = protocol.Heartbeat(name, self.now, True, pause)
        self.machine.attendance.heartbeat(name, beat, self.now)

    @rule(name=consoles, wait=st.sampled_from([0, 0.4]), env=places)
    def watch(self, name, wait, env):
        self.now += wait
        self.watching_at[name] = self.now
        beat = protocol.Heartbeat(name, self.now, True, None, drawn=self.shown[-1][0])
        self.machine.attendance.heartbeat(name, beat, self.now)
        self.move(env, None)

    @rule(env=places, ending=st.sampled_from([None, None, "task", "trigger"]))
    def move(self, env, ending):
        """Whatever that environment's loop would do next."""
        env, machine = env % self.envs, self.machine
        with contextlib.suppress(TriggerStalled, EvaluationSkipped):
            if env in self.stepping:
                self.end_step(env, ending)
            elif (leave := machine.begin_step(env, self.now)) == "act":
                self.check_watched()
                episode = self.running[env]
                assert episode not in self.pressed, "an action followed an acknowledged press"
                self.actions[episode] = self.actions.get(episode, 0) + 1
                self.stepping.add(env)
            elif leave == "ended":
                machine.leave_episode(env, self.now)
                if machine.may_reset(env, self.now):
                    self.check_watched()
                    self.running[env] = machine.start_episode(env, self.now).number
                    self.show()

    def end_step(self, env, ending):
        self.stepping.remove(env)
        fires = ending == "trigger" and self.machine.autopilot.in_force
        stop = Stop("trigger", "why", 0.0) if fires else None
        step = Transition(env, STATE, STATE, STATE, 1.0, ending == "task", stop=stop)
        self.machine.end_step(step, self.now)
        self.show()

    @rule(name=consoles, age=st.sampled_from([1, 1, 2, 5]), knows=st.booleans())
    def press(self, name, age, knows):
        """On a frame that may be old, from a console that may not have heard of a hand-over."""
        episode = self.shown[-min(age, len(self.shown))][2]
        is_label = not (self.handed_over and knows)
        who = (str(len(self.sent)), INFO.uuid, name, name, "keyboard")
        self.sent.append(protocol.Press(*who, episode, 0, self.now, is_label))
        self.deliver(self.sent[-1])

    @precondition(lambda self: self.sent)
    @rule(which=places)
    def resend(self, which):
        REACHED["resend"] += 1
        self.deliver(self.sent[which % len(self.sent)])

    def deliver(self, press):
        row = self.machine.press(press, self.now)
        if press.id in self.saved:
            assert (row, self.machine.effects) == (self.saved[press.id], [])
            return
        self.saved[press.id] = row
        meant = press.episode if press.is_label else self.running[self.machine.front]
        assert row.applied_episode in (None, meant), "it was applied to another episode"
        assert row.applied_step in (None, self.actions.get(meant, 0))
        self.pressed.add(meant)
        self.handed_over &= press.is_label
        REACHED["late" if row.applied_step is None else "stop" if press.is_label else "back"] += 1

    @rule(insist=st.booleans())
    def hand_over(self, insist):
        self.machine.hand_over(insist)

    @precondition(lambda self: self.fitting)
    @rule(result=st.sampled_from([TRIGGER, TRIGGER, NoTrigger("none"), RedbuttonError("crash")]))
    def fit_ends(self, result):
        self.fitting = False
        self.machine.fit_ended(result)
        logged = any(isinstance(effect, events.HandOver) for effect in self.machine.effects)
        assert logged == (result is TRIGGER) or isinstance(result, NoTrigger)
        self.handed_over = logged

    @precondition(lambda self: len(self.sent) > 2 and not (self.fitting or self.stepping))
    @rule(leave=st.booleans(), skip=st.booleans())
    def evaluate(self, leave, skip):
        if not self.evaluating:
            self.evaluating = True
            self.machine.start_evaluation(3, 5)
        elif leave:
            self.machine.leave_evaluation("ada", skip=skip)
            self.handed_over |= not skip

    @precondition(lambda self: self.sent and not self.evaluating)
    @rule()
    def crash_and_resume(self):
        """With all that was acknowledged in the log."""

        def rows(kind):
            return [effect for _, effect in self.logged if isinstance(effect, kind)]

        summaries = rows(EpisodeRow) + [one.row() for one in self.machine.episodes.latest]
        episodes = sorted({row.episode: row for row in summaries}.values())
        past = [(steps, event) for steps, event in self.logged if isinstance(event, events.Event)]
        self.logged += [(0, row) for row in episodes]
        before, self.machine, used = self.machine, self.make(), set(self.running)
        self.machine.resume(History(episodes, rows(StopRow), rows(ConsoleRow), set(), past, 0.0))
        assert (self.machine.mode, self.machine.episodes.labels) == (
            before.mode,
            before.episodes.labels,
        )
        self.begin_run()
        assert not used & set(self.running)
        self.fitting = False
        REACHED["resume"] += 1

    @invariant()
    def take_effects(self):
        machine = self.machine
        for effect in machine.effects:
            self.logged.append((machine.episodes.steps, effect))
            if isinstance(effect, StartFit):
                assert not self.fitting
                self.fitting = True
            self.handed_over &= not isinstance(effect, events.CallBack)
            if isinstance(effect, StopRow) and effect.applied_episode is not None:
                assert effect.applied_episode not in self.stopped_at, "it was stopped twice"
                self.stopped_at[effect.applied_episode] = effect.applied_step
        machine.effects.clear()
        names = [effect.uuid for _, effect in self.logged if isinstance(effect, StopRow)]
        assert len(names) == len(set(names))
        assert self.saved.keys() <= set(names), "an acknowledged press is not in the log"
        assert (machine.mode == "automatic") == self.handed_over

        saved = [effect.trigger for _, effect in self.logged if isinstance(effect, SaveTrigger)][-1]
        in_force = [rule for trigger in machine.autopilot.in_force for rule in trigger.rules]
        if self.evaluating:
            assert not in_force
        elif self.handed_over:
            assert in_force == list(saved.rules if saved else ())
        else:
            assert in_force == list(self.given.rules if self.given else ())


def test_no_order_of_events_breaks_the_promises():
    many = settings(max_examples=150, stateful_step_count=60)
    Supervised.TestCase.settings = many
    Supervised.TestCase().runTest()
    at_stake = ("watched move", "unwatched move", "stop", "late", "back", "resend", "resume")
    assert [name for name in at_stake if REACHED[name] < 10] == []


@pytest.fixture
def watched():
    machine = Supervision(INFO, SessionOptions(operator="console"), lambda _: False, envs=2)
    machine.start(None)
    for env in (0, 1):
        machine.start_episode(env, 0.0)
    return machine


def beat(machine, now, drawn=0):
    machine.attendance.heartbeat("ada", protocol.Heartbeat("ada", now, True, None, (), drawn), now)


def test_only_the_environment_in_front_is_paced_and_all_wait_for_a_watcher(watched):
    def leaves(now):
        return [watched.begin_step(env, now) for env in (0, 1)]

    assert leaves(0.005) == ["wait", "wait"]
    beat(watched, 0.01)
    assert leaves(0.01) == ["wait", "act"]
    assert leaves(0.05) == ["act", "act"]
    assert leaves(0.52) == ["wait", "wait"]


def test_heartbeats_from_a_console_that_draws_nothing_give_no_leave(watched):
    frame = watched.attendance.frame_captured(0.0)
    for now, may_move in ((0.0, True), (0.7, True), (0.8, False)):
        beat(watched, now)
        assert watched.may_move(1, now) == may_move
    beat(watched, 0.9, drawn=frame)
    assert watched.may_move(1, 0.9)
