"""Stops when any value passes a face."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.graph import Graph
from redbutton_supervisor.triggers.judging import Floats, Past, Plain, RuleJudge
from redbutton_supervisor.triggers.rule import Arrival, Positive, Rule, require

Side = Literal["above", "below"]


class BoxJudge(RuleJudge):
    def __init__(self, rule: Plain) -> None:
        self._faces = [
            (face["index"], face["limit"], (1 if face["stop"] == "above" else -1) / face["scale"])
            for face in rule["faces"]
        ]
        indices, self.limits, self.weights = np.reshape(self._faces, (-1, 3)).T.copy()
        self.indices = indices.astype(np.intp)

    def score(self, state: Floats, past: Past) -> Any:
        if not 0 < len(self._faces) <= 12:
            return self.scores(state, past)[0]
        return max([(state.item(index) - limit) * weight for index, limit, weight in self._faces])

    def scores(self, states: Floats, past: Past) -> Any:
        margins = (states.take(self.indices, axis=1) - self.limits) * self.weights
        return np.maximum.reduce(margins, axis=1, initial=-1e300)


class Face(msgspec.Struct, frozen=True):
    index: Annotated[int, msgspec.Meta(ge=0)]
    stop: Side
    limit: float
    scale: Positive = 1.0
    """How much this value usually varies: the unit of its score, and of loosening."""

    @property
    def sign(self) -> int:
        return 1 if self.stop == "above" else -1

    def words(self, space: Space) -> str:
        return f"{space.name(self.index)} {self.stop} {self.limit:.3g}"


class Box(Rule, frozen=True):
    faces: tuple[Face, ...]

    def check(self, size: int) -> None:
        inside = all(face.index < size for face in self.faces)
        require(inside, f"a face of its box is on none of the {size} values")

    def widened(self, level: float) -> Self:
        moved = (replace(f, limit=f.limit + f.sign * f.scale * level) for f in self.faces)
        return replace(self, faces=tuple(moved))

    def rescaled(self, size_of: Callable[[Rule], float]) -> Self:
        faces = (replace(face, scale=face.scale * size_of(Box((face,)))) for face in self.faces)
        return replace(self, faces=tuple(faces))

    def words(self, space: Space) -> list[str]:
        if len(self.faces) > 8:
            return [f"outside a box on {len({face.index for face in self.faces})} values"]
        return [face.words(space) for face in self.faces]

    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        passed = [face for face in self.faces if (values[face.index] - face.limit) * face.sign > 0]
        return " and ".join(face.words(arrival.space) for face in passed[:3]) or None

    def to_onnx(self, graph: Graph, states: str) -> str:
        judge = self.compile()
        values = graph("Gather", states, judge.indices.astype(np.int64), axis=1)
        scores = graph("Mul", graph("Sub", values, judge.limits), judge.weights)
        return graph("ReduceMax", scores, np.array([1]), keepdims=0)
