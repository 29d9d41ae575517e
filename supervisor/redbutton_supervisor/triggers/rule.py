"""What every kind of rule offers. A rule is plain data, as it is stored in a trigger's file."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_data.signals.signal import Signal
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.graph import Graph
from redbutton_supervisor.triggers.judging import Past, compile_rule
from redbutton_supervisor.triggers.masks import Masks

Episodes = Sequence[np.ndarray]
"""Each has the shape (states, values)."""
State = tuple[int, ...]
Vector = tuple[float, ...]
Matrix = tuple[Vector, ...]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Natural = Annotated[int, msgspec.Meta(ge=1)]


def require(condition: object, problem: str) -> None:
    if not condition:
        raise RedbuttonError(problem)


def state_in_words(values: list[float] | State, space: Space) -> str:
    state = [int(value) for value in values]
    if space.grid and len(state) == 1:
        row, column = divmod(state[0], space.grid[1])
        return f"row {row}, column {column}"
    if len(state) == 1:
        return f"state {state[0]}"
    return ", ".join(f"{space.name(index)} {value}" for index, value in enumerate(state[:8]))


class Arrival(NamedTuple):
    """How an episode came to the state that a rule is asked about."""

    space: Space
    past: Past
    judge: Any
    """The rule, compiled."""


class Rule(msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", tag=str.lower):
    """The kind `Name` is judged by the `RuleJudge` called `NameJudge`, which shares its file."""

    reason: str | msgspec.UnsetType = msgspec.UNSET
    """The name that an operator gave to the objection."""
    remembers: ClassVar[bool] = False
    """Whether it reads anything of the episode besides the state that it judges."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def inputs(self) -> tuple[Signal, ...]:
        """The signals that it reads besides the observation."""
        return ()

    @property
    def looks_back(self) -> float:
        """Over how many seconds of its signals; infinity if it reads the episode's start."""
        return 0.0

    def at_rate(self, step_seconds: float) -> Self:
        """For a task whose steps last this long."""
        return self

    def named(self, words: str) -> str:
        return f"{self.reason}: {words}" if self.reason else words

    def compile(self) -> Any:
        return compile_rule(msgspec.to_builtins(self))

    @classmethod
    def fit(cls, episodes: Episodes, space: Space) -> Self:
        """Optional: to demonstrations. The fitter then widens it to let held-out ones through."""
        raise NotImplementedError

    def check(self, size: int) -> None:
        """Refuse it unless it can judge states of this many values."""
        raise NotImplementedError

    def check_actions(self, actions: Space) -> None:
        """Refuse it if it judges actions, and not such as these."""

    def widened(self, level: float) -> Self:
        """The rule that stops where this one scores above `level`."""
        raise NotImplementedError

    def loosened(self, share: float) -> Self:
        """Goes from the rule as it is, at 0, towards no rule at all, at 1."""
        return self.widened(share / (1 - share))

    def rescaled(self, size_of: Callable[[Rule], float]) -> Self:
        """Optional: it stops the same states, with each part's score divided by its `size_of`."""
        return self

    def words(self, space: Space) -> list[str]:
        """When it stops, one alternative a line."""
        raise NotImplementedError

    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        """Why it stops the state with these values, or None if it does not."""
        stops = arrival.judge.scores(np.array([values]), arrival.past)[0] > 0
        return self.words(arrival.space)[0] if stops else None

    def mask(self, blank: Masks) -> Masks:
        """Its stops on a task of numbered states. A kind that remembers must say them itself."""
        if self.remembers:
            return blank._replace(exact=False)
        states = np.arange(len(blank.moves), dtype=float)[:, None]
        return blank._replace(arrivals=self.compile().scores(states, Past())[None] > 0)

    def to_onnx(self, graph: Graph, states: str) -> str:
        """Optional: add nodes that give the score of each of `states`, and name the last."""
        raise RedbuttonError(
            f"ONNX takes tables, boxes, limits and networks, not the kind {self.kind}; "
            "export it to Python"
        )
