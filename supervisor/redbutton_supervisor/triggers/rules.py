"""The kinds of rule as they are stored, and in words."""

from typing import Literal

import msgspec

from redbutton_data.errors import RedbuttonError
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.judging import Floats


def _state_in_words(state: tuple[int, ...], space: Space) -> str:
    if space.grid:
        row, column = divmod(state[0], space.grid[1])
        return f"row {row}, column {column}"
    if len(state) == 1:
        return f"state {state[0]}"
    return ", ".join(f"{space.name(index)} {value}" for index, value in enumerate(state))


class Table(msgspec.Struct, frozen=True, tag_field="kind", tag="table"):
    states: tuple[tuple[int, ...], ...]

    def check(self, space: Space) -> None:
        if any(len(state) != space.size for state in self.states):
            raise RedbuttonError(f"a state in its table does not have {space.size} values")

    def words(self, space: Space) -> list[str]:
        if len(self.states) <= 3:
            return [f"at {_state_in_words(state, space)}" for state in self.states]
        return [f"in any of {len(self.states)} {'cells' if space.grid else 'states'}"]

    def explain(self, state: Floats, space: Space) -> str:
        return f"at {_state_in_words(tuple(map(int, state)), space)}"


class Face(msgspec.Struct, frozen=True):
    index: int
    stop: Literal["above", "below"]
    limit: float

    def words(self, space: Space) -> str:
        return f"{space.name(self.index)} {self.stop} {self.limit:.3g}"


class Box(msgspec.Struct, frozen=True, tag_field="kind", tag="box"):
    faces: tuple[Face, ...]

    def check(self, space: Space) -> None:
        if any(not 0 <= face.index < space.size for face in self.faces):
            raise RedbuttonError(f"a face of its box is on none of the {space.size} values")

    def words(self, space: Space) -> list[str]:
        return [face.words(space) for face in self.faces]

    def explain(self, state: Floats, space: Space) -> str:
        return " and ".join(
            face.words(space)
            for face in self.faces
            if (state[face.index] - face.limit) * (1 if face.stop == "above" else -1) > 0
        )


Rule = Table | Box
