"""A trigger, and its file."""

import functools
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from redbutton_data.errors import RedbuttonError
from redbutton_data.files import write_atomically
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.judging import NOT_FINITE, Follower, Judge
from redbutton_supervisor.triggers.kinds import AnyRule
from redbutton_supervisor.triggers.kinds.neighbours import Neighbours
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.rule import Arrival

FORMAT_VERSION = 2
_MOST_BYTES = 100 << 20
_MOST_CELLS = 1 << 16


class Delay(NamedTuple):
    """An operator's log-normal reaction time."""

    median: float = 0.4
    spread: float = 0.28
    """The standard deviation of its logarithm."""


class _StoredDelay(msgspec.Struct):
    median: Annotated[float, msgspec.Meta(gt=0, le=60)]
    spread: Annotated[float, msgspec.Meta(ge=0, le=5)]


class _PressOrigin(msgspec.Struct):
    delays: dict[str, _StoredDelay] = {}
    cautions: tuple[str, ...] = ()
    doubt: str | None = None


class _Header(msgspec.Struct, frozen=True):
    format: Literal["redbutton-trigger"]
    version: int


class _Document(_Header, frozen=True, omit_defaults=True):
    env_id: str | None
    observation_space: Space
    action_space: Space | None
    rules: tuple[AnyRule, ...]
    familiar: Table | Neighbours | None
    origin: dict[str, Any]
    spares_endings: bool = False


@dataclass(eq=False, repr=False)
class Trigger:
    """Presses the button wherever any of its rules says so, and in any state that is not finite.

    Attributes:
        env_id: The environment that it is for. None if it came from data that named none.
        origin: What it was fitted from, and how.
        familiar: A rule that "stops" wherever the state is unlike any that a person watched.
        spares_endings: Whether a wrapper lets pass the step on which the task itself terminates.
        inputs: The signals that it reads besides the observation.
        cautions: What the fit found that a user should know before relying on it.
        doubt: The one of those that should stop a hand-over, if any: that it stops too much.
        delays: The reaction time that the fit found for each operator.
        words: When it stops, one alternative a line.
        cells: On a grid, the cells that it always stops in.
    """

    env_id: str | None
    space: Space
    rules: Sequence[Any]
    origin: dict[str, Any]
    action_space: Space | None = None
    familiar: Table | Neighbours | None = None
    spares_endings: bool = False

    def __post_init__(self) -> None:
        self.rules = rules = tuple(self.rules)
        space, familiars = self.space, [self.familiar] if self.familiar else []
        for rule in (*rules, *familiars):
            rule.check(space.size)
        self.judge = Judge(
            space.size, msgspec.to_builtins(list(rules)), [self.in_words(rule) for rule in rules]
        )
        self._familiarity = Judge(space.size, msgspec.to_builtins(familiars))
        self.words = tuple(rule.named(line) for rule in rules for line in rule.words(space))
        self.inputs = tuple({s.name: s for rule in rules for s in rule.inputs}.values())
        found = msgspec.convert(self.origin.get("presses", {}), _PressOrigin)
        self.delays = {name: Delay(one.median, one.spread) for name, one in found.delays.items()}
        self.cautions, self.doubt = found.cautions, found.doubt
        self.cells: tuple[int, ...] = ()
        if space.grid and space.size == 1 and space.grid[0] * space.grid[1] <= _MOST_CELLS:
            every_cell = np.arange(space.grid[0] * space.grid[1])
            by_state = msgspec.to_builtins([rule for rule in rules if not rule.remembers])
            self.cells = tuple(every_cell[Judge(1, by_state).stops(every_cell)].tolist())

    def words_for(self, reason: str) -> list[str]:
        return [line for r in self.rules if r.reason == reason for line in r.words(self.space)]

    def in_words(self, rule: Any) -> str:
        return str(rule.named("; or ".join(rule.words(self.space))))

    @property
    def remembers(self) -> bool:
        """Whether it reads anything of an episode besides the state that it judges."""
        return any(rule.remembers for rule in self.rules)

    @property
    def window(self) -> float:
        """The longest of its rules', in seconds."""
        return max((r.looks_back for r in self.rules if r.looks_back < math.inf), default=0.0)

    @property
    def reads_start(self) -> bool:
        return any(rule.looks_back == math.inf for rule in self.rules)

    @property
    def step_seconds(self) -> float | None:
        """How long a step is taken to last, if it is known."""
        stated = (rule.step_seconds for rule in self.rules if getattr(rule, "seconds", 0))
        fitted = self.origin.get("step_seconds")
        return next(stated, fitted if isinstance(fitted, float) else None)

    def at_rate(self, step_seconds: float | None) -> Trigger:
        """With windows of the same seconds, on steps of another length."""
        same = math.isclose(step_seconds or 0, self.step_seconds or 0, rel_tol=0.01)
        if same or not (step_seconds and self.window and self.env_id):  # Or it knows only steps.
            return self
        return replace(self, rules=[rule.at_rate(step_seconds) for rule in self.rules])

    def stops(self, states: Any, actions: Any = None, signals: Any = None) -> NDArray[np.bool_]:
        """For one episode's states, in order, whether each is a stop.

        `actions[t]` is the action taken in `states[t]`. `signals` has a value for each state and
        each of `inputs`, by name or in order. Only a trigger that reads them needs either.
        """
        return ~(self.scores(states, actions, signals) <= 0)

    def scores(self, states: Any, actions: Any = None, signals: Any = None) -> NDArray[np.float64]:
        """Like `stops`, but how far past the boundary each state is: above 0 is a stop."""
        try:
            scores: NDArray[np.float64] = self.judge.scores(states, actions, signals)
        except ValueError as error:
            raise RedbuttonError(str(error)) from error
        return scores

    def unfamiliar(self, states: Any) -> NDArray[np.bool_]:
        """Whether each state is unlike any that was watched, so that no press speaks for it."""
        unfamiliar: NDArray[np.bool_] = self._familiarity.stops(states)
        return unfamiliar

    def novelty(self, states: Any) -> NDArray[np.float64]:
        """How unlike those each state is: above 0 is unfamiliar."""
        scores: NDArray[np.float64] = self._familiarity.scores(states)
        return scores

    def follow(self, first_state: Any, signals: Any = None) -> Follower:
        """Start judging an episode a step at a time."""
        return self.judge.follow(first_state, signals)

    def explain(self, follower: Follower) -> str:
        """Why `follower` has just stopped, such as "pitch above 0.91"."""
        values = follower.state[0].tolist()
        for rule, judge, score in zip(self.rules, self.judge.rules, follower.scores, strict=False):
            arrival = Arrival(self.space, follower.past, judge)
            if 0 < score < math.inf and (why := rule.explain(values, arrival)):
                return str(rule.named(why))
        return NOT_FINITE

    def loosened(self, share: float) -> Trigger:
        """Itself at 0, wider as `share` grows, and with no rule left at 1."""
        if not 0 <= share <= 1:
            raise RedbuttonError(f"a trigger is loosened by a share from 0 to 1, not {share}")
        rules = [rule.loosened(share) for rule in self.rules] if share < 1 else []
        return replace(self, rules=rules)

    def check_fits(self, env_id: str | None, space: Space, actions: Space | None = None) -> None:
        """Refuse an environment, or data, other than what it was fitted for."""
        if None not in (env_id, self.env_id) and env_id != self.env_id:
            raise RedbuttonError(f"the trigger is for {self.env_id}, not {env_id}")
        both_known = None not in (env_id, self.env_id)
        if space.size != self.space.size or (both_known and space.counts != self.space.counts):
            giver = env_id or "the data"
            raise RedbuttonError(f"the trigger judges {self.space}, but {giver} gives {space}")
        if actions is not None:
            for rule in self.rules:
                rule.check_actions(actions)

    def to_json(self) -> bytes:
        return self._json

    @functools.cached_property
    def _json(self) -> bytes:
        spaces = (self.env_id, self.space, self.action_space)
        contents = (*spaces, tuple(self.rules), self.familiar, self.origin)
        newer = self.spares_endings or any(r.reason or r.kind == "limit" for r in self.rules)
        version = FORMAT_VERSION if newer else 1  # Which older releases can read.
        document = _Document("redbutton-trigger", version, *contents, self.spares_endings)
        return msgspec.json.encode(document)

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path), self.to_json() + b"\n")

    def __deepcopy__(self, _memo: object) -> Trigger:
        return self  # It never changes.

    def __repr__(self) -> str:
        return f"<Trigger for {self.env_id}: {'; '.join(self.words)}>"


def parse_trigger(data: bytes, name: str) -> Trigger:
    try:
        text = data.decode("utf-8-sig")
        version = msgspec.json.decode(text, type=_Header).version
        if version > FORMAT_VERSION:
            raise RedbuttonError(f"it is in format {version}; upgrade redbutton to read it")
        file = msgspec.json.decode(text, type=_Document)
        known = (file.env_id, file.observation_space, file.rules, file.origin)
        return Trigger(*known, file.action_space, file.familiar, file.spares_endings)
    except (ValueError, OverflowError, RecursionError, msgspec.DecodeError) as error:
        raise RedbuttonError(f"{name} is not a usable trigger: {error}") from error


def combined(given: Trigger, fitted: Trigger) -> Trigger:
    """Stops wherever either does. Its origin says how many of the first rules were given."""
    listed = (trigger.origin.get("episodes") for trigger in (given, fitted))
    episodes = sorted({str(one) for some in listed if isinstance(some, list) for one in some})
    origin = fitted.origin | {"given_rules": len(given.rules), "episodes": episodes}
    rules, spares = (*given.rules, *fitted.rules), given.spares_endings or fitted.spares_endings
    return replace(fitted, rules=rules, origin=origin, spares_endings=spares)


def load_trigger(path: str | Path) -> Trigger:
    """Read a trigger file. It is plain JSON: nothing in it is executed."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise RedbuttonError(f"cannot read the trigger {path}: {error.strerror}") from error
    if len(data) > _MOST_BYTES:
        raise RedbuttonError(f"{path} is too large for a trigger: the limit is 100 MB")
    return parse_trigger(data, str(path))


def as_trigger(trigger: Trigger | str | os.PathLike[str]) -> Trigger:
    return trigger if isinstance(trigger, Trigger) else load_trigger(Path(trigger))
