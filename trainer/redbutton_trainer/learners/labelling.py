"""What an off-policy learner is told of each step that it stores, as the triggers change."""

import dataclasses
import itertools
from typing import Any, Protocol

import msgspec
import numpy as np
from scipy.special import ndtr

from redbutton_data.episodes import Floats
from redbutton_supervisor.stops.monitor import Monitor
from redbutton_supervisor.stops.shaping import Shaped, shape
from redbutton_supervisor.stops.transition import Stop, Transition
from redbutton_supervisor.stops.wrapper import StopWrapper
from redbutton_supervisor.triggers.agreement import longest_reaction
from redbutton_supervisor.triggers.recorded import scores_of
from redbutton_supervisor.triggers.rule import Rule
from redbutton_supervisor.triggers.trigger import Delay, Trigger
from redbutton_trainer.learners.experience import Experience, Press, Stretch

_LONGEST_STRETCH, _LARGEST_STRETCH_BYTES = 10_000, 8 << 20
_USUAL_STEPS = 2000
"""The oldest so many show how far inside each limit the task usually is."""
_FIRST_REVIEW, _TAKEN_AS_CLEAN = 256, 10
_NOTHING = np.empty(0)


class Buffer(Protocol):
    def label(self, ages: Any, rewards: Any, carries: Any, margins: Any) -> None:
        """Of one stored step or an array of them, by age: the newest is 0."""


class _State(msgspec.Struct):
    stored: int
    objected: bool
    episodes: int
    objections: int
    stretches: list[Stretch]


class Labeller:
    """Gives each step a reward, a carry, and a margin: -1 where the task usually is, 0 at a limit.

    A press is late, so the moves that it lands on are mostly innocent. Once a trigger explains it,
    the blame moves to the steps that the trigger objects to.

    Attributes:
        objected: Whether there has been a trigger or a press, so that margins say anything.
        known: The triggers that it labels by.
    """

    def __init__(self, buffer: Buffer, capacity: int, keeps: float, *, relabels: bool) -> None:
        self._buffer, self._capacity = buffer, capacity
        self._keeps, self._relabels = keeps, relabels
        self.objected = False
        self._episodes = self._objections = 0
        self._clean = True
        self._experience, self._monitor = Experience(capacity), Monitor()
        self._stored, self._review_at = 0, _FIRST_REVIEW
        self.known: tuple[Trigger, ...] | None = None
        self._opening: Transition | None = None
        self._running: list[Transition] = []
        """The steps that are in no stretch yet, after the one that they follow."""
        self._first = 0
        """How many were stored before those."""

    @property
    def objected_share(self) -> float:
        """Of the episodes so far, starting from a few that are taken to have been clean."""
        return self._objections / (self._episodes + _TAKEN_AS_CLEAN)

    def add(self, stops: StopWrapper, step: Transition, opening: Transition) -> bool:
        """The buffer has just stored `step`, of the episode that began with `opening`.

        Returns whether a person or a trigger objects to it.
        """
        self._stops, self._monitor.sensor = stops, stops.sensor
        if (known := stops.known_triggers) is None:
            self._pack()
            self._stored, self._opening = self._stored + 1, None
            return False
        if opening is not self._opening:
            self._pack()
            self._opening, self._running = opening, [opening]
            self._monitor.start_episode(opening)
            self._episodes, self._clean = self._episodes + 1, True
        self._stored += 1
        if known != self.known or self._stored >= self._review_at:
            self._review(known)
        pressed = step.stop if step.stop and step.stop.by != "trigger" else None
        if step.action is None:  # The press came first. It stands for a step that went nowhere.
            step = msgspec.structs.replace(self._running[-1], reward=0.0, stop=step.stop)
        margin = 1.0 if step.action is None else self._monitor.judge(step)[0]
        told = shape(step, self._keeps) if step.stop or margin <= 0 else self._stop(step)
        margin = 1.0 if pressed else min(max(margin, -1.0), 1.0)
        self._buffer.label(0, told.reward, told.carry, margin)
        self.objected |= pressed is not None
        if margin > 0 and self._clean:
            self._objections, self._clean = self._objections + 1, False
        if step.action is not None:
            self._running.append(step)
        longest = min(_LONGEST_STRETCH, _LARGEST_STRETCH_BYTES // step.next_state.nbytes)
        if step.ending or len(self._running) > longest:
            stretch = self._pack(Press(told.reward, stops.frame_seconds) if pressed else None)
            if stretch and pressed:
                self._label(stretch)
        return margin > 0

    def _stop(self, step: Transition) -> Shaped:
        """As if a trigger had stopped it."""
        stop = Stop("trigger", "", self._stops.stop_reward.after(step.reward))
        return shape(msgspec.structs.replace(step, stop=stop), self._keeps)

    def _unpacked(self) -> list[Stretch]:
        if not self._relabels or (steps := len(self._running) - 1) < 1:
            return []
        return [Stretch.of(self._first, self._monitor.steps - steps, self._running)]

    def _pack(self, press: Press | None = None) -> Stretch | None:
        stretch = next(iter(self._unpacked()), None)
        self._running, self._first = self._running[-1:], self._stored
        if stretch is not None:
            stretch.press = press
            self._experience.add(stretch)
        return stretch

    def _review(self, known: tuple[Trigger, ...]) -> None:
        """For new triggers, and ever more seldom for the old, as what a stop pays is measured."""
        stretches, sensor = [*self._experience.stretches, *self._unpacked()], self._stops.sensor
        early = itertools.takewhile(
            lambda s: s.first < stretches[0].first + _USUAL_STEPS, stretches
        )
        usual = [stretch.trajectory(sensor) for stretch in (early if known else ())]

        def rescaled(trigger: Trigger) -> Trigger:
            def size_of(rule: Rule) -> float:
                alone = dataclasses.replace(trigger, rules=[rule], familiar=None)
                scores = np.concatenate([_NOTHING, *(scores_of(alone, one) for one in usual)])
                return float(-np.median(scores[scores < 0])) if (scores < 0).any() else 1.0

            rules = [rule.rescaled(size_of) for rule in trigger.rules]
            return dataclasses.replace(trigger, rules=rules)

        paced = (t.at_rate(sensor.step_seconds) if t.window else t for t in known)
        self._monitor.follow(tuple(map(rescaled, paced)))
        for stretch in stretches if known or self.known else ():
            self._label(stretch)
        self.known, self._review_at = known, max(_FIRST_REVIEW, 2 * self._stored)
        self.objected |= any(trigger.rules for trigger in known)

    def _margins(self, stretch: Stretch) -> Floats:
        """For each step. It is NaN where the past that a trigger reads is in another stretch."""
        margins, episode = np.full(stretch.steps, -1.0), stretch.trajectory(self._stops.sensor)
        for trigger in self._monitor.triggers:
            scores = scores_of(trigger, episode)[1:]
            if stretch.terminated and trigger.spares_endings and scores[-1] < np.inf:
                scores[-1] = min(scores[-1], 0.0)
            margins = np.maximum(margins, np.minimum(scores, 1.0))
            if stretch.press:
                reach = round(longest_reaction(trigger) / stretch.press.frame_seconds)
                stretch.press = None if (scores[-1 - reach :] > 0).any() else stretch.press
        return margins

    def _label(self, stretch: Stretch) -> None:
        margins, rewards = self._margins(stretch), stretch.rewards.values()[:, 0].copy()
        carries = np.ones(stretch.steps)
        carries[-1] = not stretch.terminated
        for at in np.flatnonzero(margins > 0):
            step = Transition(0, _NOTHING, None, _NOTHING, float(rewards[at]), not carries[at])
            rewards[at], carries[at], _ = self._stop(step)
        to_the_end = np.arange(stretch.steps)[::-1]
        if press := stretch.press:
            rewards[-1], carries[-1] = press.pays, 0.0
            margins = np.fmax(margins, 2 * _chance_decided(to_the_end * press.frame_seconds) - 1)
        ages = self._stored - stretch.first - stretch.steps + to_the_end
        held = (ages < self._capacity) & ~np.isnan(margins)
        self._buffer.label(ages[held], rewards[held], carries[held], margins[held])

    def state(self) -> dict[str, Any]:
        stretches = [*self._experience.stretches, *self._unpacked()]
        packed = msgspec.msgpack.encode(
            _State(self._stored, self.objected, self._episodes, self._objections, stretches)
        )
        return {"experience": np.frombuffer(packed, np.uint8)}

    def restore(self, state: dict[str, Any]) -> None:
        if "experience" in state:
            found = msgspec.msgpack.decode(state["experience"].tobytes(), type=_State)
            self._stored, self.objected = found.stored, found.objected
            self._episodes, self._objections = found.episodes, found.objections
            for stretch in found.stretches:
                self._experience.add(stretch)


def _chance_decided(seconds: np.ndarray) -> Floats:
    """That a person with the usual delay had objected already, so long before they pressed."""
    median, spread = Delay()
    with np.errstate(divide="ignore"):
        return np.asarray(ndtr(-np.log(seconds / median) / spread))
