"""The signals of an episode that is over."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from redbutton_data import scenes
from redbutton_data.errors import RedbuttonError
from redbutton_data.signals.flat import GridSignals, SketchSignals
from redbutton_data.signals.scene import SceneSignals


def signals_of(scene: scenes.Scene, example: scenes.Snapshot | None) -> SceneSignals:
    """`example` is any snapshot of it."""
    if isinstance(scene, scenes.MujocoScene):
        from redbutton_data.signals.mujoco import MujocoSignals

        return MujocoSignals(scene)
    if isinstance(scene, scenes.GridScene):
        return GridSignals(scene)
    if isinstance(scene, scenes.SketchScene) and isinstance(example, scenes.Sketch):
        return SketchSignals(scene, example)
    return SceneSignals()


class StoredSignals:
    """A column for each name, with a value for each state. The scene's are worked out on demand.

    NaN stands for a value that the task did not report at that step.
    """

    def __init__(
        self,
        columns: dict[str, np.ndarray] | None = None,
        scene: SceneSignals | None = None,
        snapshots: Sequence[bytes] = (),
    ) -> None:
        self._columns = columns or {}
        self._scene, self._snapshots = scene or SceneSignals(), snapshots

    def first(self, count: int) -> StoredSignals:
        """Those of so many states."""
        columns = {name: column[:count] for name, column in self._columns.items()}
        return StoredSignals(columns, self._scene, self._snapshots[:count])

    def read(self, names: Iterable[str]) -> dict[str, np.ndarray]:
        """Those of the names that it has."""
        names = list(names)
        wanted = [n for n in names if n not in self._columns and n in self._scene.signals]
        if wanted:
            try:
                snapshots = map(scenes.decode_snapshot, self._snapshots)
                rows = [self._scene.read(snapshot, wanted) for snapshot in snapshots]
            except (AttributeError, TypeError, ValueError, msgspec.DecodeError) as error:
                raise RedbuttonError(f"a stored snapshot is damaged: {error}") from error
            self._columns |= zip(wanted, np.array(rows, np.float32).T, strict=True)
        return {name: self._columns[name] for name in names if name in self._columns}
