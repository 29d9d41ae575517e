"""The kinds of rule as they are stored: each checks itself, loosens, and puts itself in words.

`loosened(share)` goes from the rule as it is, at 0, towards no rule at all, at 1.
"""

import math
from typing import Annotated, Any, Literal, NamedTuple, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from redbutton_data.errors import RedbuttonError
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.judging import Past, compile_rule

State = tuple[int, ...]
Vector = tuple[float, ...]
Matrix = tuple[Vector, ...]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Natural = Annotated[int, msgspec.Meta(ge=1)]


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise RedbuttonError(problem)


def _widening(share: float) -> float:
    return share / (1 - share)


def _state_in_words(values: list[float] | State, space: Space) -> str:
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


class _Rule(msgspec.Struct, frozen=True, tag_field="kind", tag=str.lower):
    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        """Why it stops the state with these values, or None if it does not."""
        raise NotImplementedError

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def compile(self) -> Any:
        return compile_rule(msgspec.to_builtins(self))


class Table(_Rule, frozen=True):
    states: tuple[State, ...]
    listed: Literal["stop", "allow"] = "stop"
    spare: tuple[State, ...] = ()
    """Stopped states in the order that loosening lets them back in."""

    def check(self, size: int) -> None:
        widths = {len(state) for state in (*self.states, *self.spare)}
        _require(widths <= {size}, f"a state in its table does not have {size} values")

    def loosened(self, share: float) -> Self:
        freed = self.spare[: math.ceil(share * len(self.spare))]
        if self.listed == "allow":
            return replace(self, states=self.states + freed)
        return replace(self, states=tuple(set(self.states).difference(freed)))

    def words(self, space: Space) -> list[str]:
        things = "cells" if space.grid else "states"
        if self.listed == "allow":
            return [f"outside {len(self.states)} known {things}"]
        if len(self.states) <= 3:
            return [f"at {_state_in_words(state, space)}" for state in self.states]
        return [f"in any of {len(self.states)} {things}"]

    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        stops = (tuple(values) in self.states) == (self.listed == "stop")
        return f"at {_state_in_words(values, arrival.space)}" if stops else None


class Face(msgspec.Struct, frozen=True):
    index: Annotated[int, msgspec.Meta(ge=0)]
    stop: Literal["above", "below"]
    limit: float
    scale: Positive = 1.0
    """How much this value usually varies: the unit of its score, and of loosening."""

    @property
    def sign(self) -> int:
        return 1 if self.stop == "above" else -1

    def words(self, space: Space) -> str:
        return f"{space.name(self.index)} {self.stop} {self.limit:.3g}"


class Box(_Rule, frozen=True):
    faces: tuple[Face, ...]

    def check(self, size: int) -> None:
        inside = all(face.index < size for face in self.faces)
        _require(inside, f"a face of its box is on none of the {size} values")

    def loosened(self, share: float) -> Self:
        steps = _widening(share)
        moved = (replace(f, limit=f.limit + f.sign * f.scale * steps) for f in self.faces)
        return replace(self, faces=tuple(moved))

    def words(self, space: Space) -> list[str]:
        if len(self.faces) > 8:
            return [f"outside a box on {len({face.index for face in self.faces})} values"]
        return [face.words(space) for face in self.faces]

    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        passed = [face for face in self.faces if (values[face.index] - face.limit) * face.sign > 0]
        return " and ".join(face.words(arrival.space) for face in passed[:3]) or None


class Features(msgspec.Struct, frozen=True):
    mean: Vector
    scale: tuple[Positive, ...]
    blocks: tuple[Natural, ...] = ()
    """For an image: along each axis, the number of blocks and then the pixels in one."""

    def check(self, size: int) -> None:
        fits = not self.blocks or (math.prod(self.blocks) == size and len(self.blocks) in (4, 6))
        width = math.prod(self.blocks[::2]) if self.blocks else size
        _require(fits and len(self.mean) == len(self.scale) == width, "its features are misshapen")


class Layer(msgspec.Struct, frozen=True):
    weights: Matrix
    """Shape (inputs, outputs)."""
    biases: Vector

    def check(self, inputs: int) -> int:
        widths = {len(row) for row in self.weights}
        _require(
            (len(self.weights), widths) == (inputs, {len(self.biases)}), "a layer is misshapen"
        )
        return len(self.biases)


class Measured(_Rule, frozen=True):
    """Stops when a measure of the standardised state passes a threshold."""

    features: Features
    threshold: float
    spread: Positive
    """How much the measure usually varies: the unit of its score, and of loosening."""

    def check(self, size: int) -> None:
        self.features.check(size)
        self.check_model(len(self.features.mean))

    def check_model(self, width: int) -> None:
        raise NotImplementedError

    def loosened(self, share: float) -> Self:
        return replace(self, threshold=self.threshold + self.spread * _widening(share))

    def words(self, space: Space) -> list[str]:
        return [f"in states unlike the demonstrations (by {self.kind})"]

    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        """Names the two values that would lower the score most if they were as usual."""
        judge, state = arrival.judge, np.array([values])
        if judge.scores(state, arrival.past)[0] <= 0:
            return None
        if self.features.blocks or len(values) > 256:
            return self.words(arrival.space)[0]
        usual = np.where(np.eye(len(values), dtype=bool), self.features.mean, state)
        culprits = np.argsort(judge.scores(usual, arrival.past))[:2]
        return " with ".join(f"{arrival.space.name(i)} at {values[i]:.3g}" for i in culprits)


class Network(Measured, frozen=True):
    layers: Annotated[tuple[Layer, ...], msgspec.Meta(min_length=1)]

    def output_width(self, width: int) -> int:
        return 1

    def check_model(self, width: int) -> None:
        wanted = self.output_width(width)
        for layer in self.layers:
            width = layer.check(width)
        _require(width == wanted, "its network has the wrong number of outputs")

    def inputs_by_weight(self) -> list[int]:
        """The inputs that it uses, the weightiest first."""
        weights = np.linalg.norm(self.layers[0].weights, axis=1)
        return [int(index) for index in np.argsort(-weights) if weights[index] > 0]

    def words(self, space: Space) -> list[str]:
        names = [space.name(index) for index in self.inputs_by_weight()]
        listed = ", ".join(names[:4]) + (f" and {len(names) - 4} more" if names[4:] else "")
        return [f"past a learned boundary in {'the image' if self.features.blocks else listed}"]


class Autoencoder(Network, frozen=True):
    def output_width(self, width: int) -> int:
        return width

    def words(self, space: Space) -> list[str]:
        return Measured.words(self, space)


class Neighbours(Measured, frozen=True):
    points: Matrix

    def check_model(self, width: int) -> None:
        _require({len(point) for point in self.points} == {width}, "its points are misshapen")


class Svm(Neighbours, frozen=True):
    log_weights: Vector
    gamma: Positive

    def check_model(self, width: int) -> None:
        super().check_model(width)
        _require(len(self.log_weights) == len(self.points), "it needs one weight for each point")


class Mixture(Measured, frozen=True):
    log_weights: Annotated[Vector, msgspec.Meta(min_length=1)]
    """Of each component, with its normalising constant."""
    whiten: Layer
    """Maps a state to every component's standard normal at once."""

    def check_model(self, width: int) -> None:
        _require(self.whiten.check(width) == width * len(self.log_weights), "it is misshapen")


class Timed(_Rule, frozen=True):
    window: Natural
    rules: Annotated[tuple[Table | Box, ...], msgspec.Meta(min_length=1)]

    def check(self, size: int) -> None:
        for rule in self.rules:
            rule.check(size)

    def loosened(self, share: float) -> Self:
        return replace(self, rules=tuple(rule.loosened(share) for rule in self.rules))

    def words(self, space: Space) -> list[str]:
        return [f"where no demonstration was at that time (in windows of {self.window} steps)"]

    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        step = arrival.past.step
        rule = self.rules[min(step // self.window, len(self.rules) - 1)]
        why = rule.explain(values, arrival)
        return why and f"{why} at step {step}"


class Visits(_Rule, frozen=True):
    states: tuple[State, ...]
    caps: tuple[Natural, ...]

    def check(self, size: int) -> None:
        Table(self.states).check(size)
        _require(len(self.caps) == len(self.states), "it needs one cap for each state")

    def loosened(self, share: float) -> Self:
        return replace(self, caps=tuple(math.ceil(cap / (1 - share)) for cap in self.caps))

    def words(self, space: Space) -> list[str]:
        return [f"outside {len(self.states)} known states, or on too many visits to one"]

    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        visits = arrival.past.visits[id(arrival.judge)][tuple(values)]
        caps: dict[tuple[float, ...], int] = dict(zip(self.states, self.caps, strict=True))
        stops = visits > caps.get(tuple(values), 0)
        return f"visit {visits} to {_state_in_words(values, arrival.space)}" if stops else None


class Paired(_Rule, frozen=True):
    rule: Table | Box
    """Judges a state's values followed by those of the action taken in it."""
    action_size: Natural

    def check(self, size: int) -> None:
        self.rule.check(size + self.action_size)

    def loosened(self, share: float) -> Self:
        return replace(self, rule=self.rule.loosened(share))

    def words(self, space: Space) -> list[str]:
        return ["on a state and action unlike the demonstrations"]

    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        space, past, judge = arrival
        if past.step == 0:
            return None
        pair = judge.pairs(past)[0].tolist()
        names = [space.name(index) for index in range(space.size)]
        names += [f"action[{index}]" for index in range(self.action_size)]
        pair_space = Space(len(pair), space.dtype, names=tuple(names))
        return self.rule.explain(pair, arrival._replace(space=pair_space))


Rule = Table | Box | Network | Autoencoder | Neighbours | Svm | Mixture | Timed | Visits | Paired
