"""A trigger, and its file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from redbutton_data.errors import RedbuttonError
from redbutton_data.files import write_atomically
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.judging import Follower, Judge
from redbutton_supervisor.triggers.rules import Rule, Table

FORMAT_VERSION = 1
_MOST_BYTES = 100 << 20


class _Header(msgspec.Struct, frozen=True):
    format: Literal["redbutton-trigger"]
    version: int


class _Document(_Header, frozen=True):
    env_id: str
    observation_space: Space
    origin: dict[str, Any]
    rules: tuple[Rule, ...]


class Trigger:
    """Presses the button wherever any of its rules says so."""

    def __init__(
        self, env_id: str, space: Space, rules: Sequence[Rule], origin: dict[str, Any]
    ) -> None:
        for rule in rules:
            rule.check(space)
        self.env_id = env_id
        self.space = space
        self.rules = tuple(rules)
        self.origin = origin
        """What it was fitted from, and how."""
        self._document = _Document(
            "redbutton-trigger", FORMAT_VERSION, env_id, space, origin, self.rules
        )
        self._judge = Judge(msgspec.to_builtins(self._document))
        self.words = tuple(line for rule in rules for line in rule.words(space))
        """When it stops, one alternative a line."""
        tables = [rule for rule in rules if isinstance(rule, Table) and space.grid]
        self.cells = tuple(state[0] for table in tables for state in table.states)
        """On a grid, the cells that it stops in."""

    def stops(self, states: Any) -> NDArray[np.bool_]:
        """For one episode's states, in order, whether each is a stop."""
        return self._judge.stops(states)

    def follow(self, first_state: Any) -> Follower:
        """Start judging an episode a step at a time."""
        return Follower(self._judge, first_state)

    def explain_stop(self, follower: Follower) -> str:
        """Why `follower` stopped its last step, such as "pitch above 0.91"."""
        state = follower.state.astype(np.float64)
        if np.isfinite(state).all():
            for rule, judge in zip(self.rules, self._judge.rules, strict=True):
                if judge.scores(state[None])[0] > 0:
                    return rule.explain(state, self.space)
        return "the state is not a finite number"

    def check_fits(self, env_id: str, space: Space) -> None:
        """Refuse an environment other than the one that it was fitted for."""
        if env_id != self.env_id:
            raise RedbuttonError(f"the trigger is for {self.env_id}, not {env_id}")
        if (space.size, space.counts) != (self.space.size, self.space.counts):
            raise RedbuttonError(f"the trigger judges {self.space}, but {env_id} gives {space}")

    def to_json(self) -> bytes:
        return msgspec.json.encode(self._document)

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path), self.to_json() + b"\n")

    def __repr__(self) -> str:
        return f"<Trigger for {self.env_id}: {'; '.join(self.words)}>"


def parse_trigger(data: bytes, name: str) -> Trigger:
    try:
        text = data.decode("utf-8-sig")
        version = msgspec.json.decode(text, type=_Header).version
        if version > FORMAT_VERSION:
            raise RedbuttonError(f"it is in format {version}; upgrade redbutton to read it")
        document = msgspec.json.decode(text, type=_Document)
        return Trigger(document.env_id, document.observation_space, document.rules, document.origin)
    except (ValueError, RecursionError) as error:
        raise RedbuttonError(f"{name} is not a usable trigger: {error}") from error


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
