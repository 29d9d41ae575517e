"""Built-in experts, which see the whole task: for MiniGrid, and where the model is known."""

import heapq
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.signals.capture import Capture
from redbutton_supervisor.signals.spaces import env_id_of, is_minigrid
from redbutton_trainer.tasks.model import best_action_values, model_of
from redbutton_trainer.tasks.play import STEP_CAP, Play

LEFT, RIGHT, FORWARD, PICK_UP, DROP, TOGGLE = range(6)
_AHEAD = ((1, 0), (0, 1), (-1, 0), (0, -1))
_GAMMA = 0.99
_MOST_FAILURES_IN_A_ROW = 50
Cell = tuple[int, int]
_IN_HAND, _NOWHERE = (-1, -1), (-2, -2)


class _Pose(NamedTuple):
    cell: Cell
    heading: int
    key: Cell
    locked: bool


class _Maze:
    """A MiniGrid map with a goal or a thing to fetch, and at most one locked door in the way."""

    def __init__(self, core: Any) -> None:
        cells = {(i % core.width, i // core.width): t for i, t in enumerate(core.grid.grid) if t}
        locked = [thing for thing in cells.values() if getattr(thing, "is_locked", False)]
        colour = locked[0].color if locked else None
        keys = [
            cell for cell, thing in cells.items() if (thing.type, thing.color) == ("key", colour)
        ]
        key = _IN_HAND if core.carrying else keys[0] if keys else _NOWHERE
        self._things = {cell: thing for cell, thing in cells.items() if cell != key}
        self._mission = core.mission
        x, y = map(int, core.agent_pos)
        self._start = _Pose((x, y), int(core.agent_dir), key, bool(locked))

    def _moves(self, pose: _Pose) -> Iterator[tuple[tuple[int, ...], _Pose | None]]:
        """Actions, and the pose that they lead to. None is success."""
        yield (LEFT,), pose._replace(heading=(pose.heading - 1) % 4)
        yield (RIGHT,), pose._replace(heading=(pose.heading + 1) % 4)
        (x, y), (across, down) = pose.cell, _AHEAD[pose.heading]
        ahead, holding = (x + across, y + down), pose.key == _IN_HAND
        thing, entered = self._things.get(ahead), pose._replace(cell=ahead)
        if ahead == pose.key:
            yield (PICK_UP,), pose._replace(key=_IN_HAND)
        elif thing is None:
            yield (FORWARD,), entered
            if holding and not pose.locked:
                yield (DROP,), pose._replace(key=ahead)
        elif thing.type == "goal":
            yield (FORWARD,), None
        elif thing.type == "door" and thing.is_locked and pose.locked:
            if holding:
                yield (TOGGLE,), pose._replace(locked=False)
        elif thing.type == "door":
            yield (FORWARD,) if thing.is_open or thing.is_locked else (TOGGLE, FORWARD), entered
        elif not holding and self._mission.endswith(f"{thing.color} {thing.type}"):
            yield (PICK_UP,), None

    def plan(self) -> list[int]:
        """The quickest way, or none. It may toggle a door that it has opened already."""
        queue: list[tuple[int, tuple[int, ...], _Pose | None]] = [(0, (), self._start)]
        seen = set()
        while queue:
            _, actions, pose = heapq.heappop(queue)
            if pose is None:
                return list(actions)
            if pose not in seen:
                seen.add(pose)
                for more, reached in self._moves(pose):
                    heapq.heappush(queue, (len(actions) + len(more), actions + more, reached))
        return []


class _MiniGridExpert:
    def __init__(self, core: Any, sloppiness: float, draws: random.Random) -> None:
        self._core, self._sloppiness, self._draws = core, sloppiness, draws
        self._plan: list[int] = []

    def __call__(self, _observation: Any) -> int:
        core = self._core
        if self._draws.random() < self._sloppiness:
            self._plan = []
            return self._draws.choice((LEFT, RIGHT, FORWARD))
        if not self._plan or core.step_count == 0:
            self._plan = _Maze(core).plan() or [LEFT]
        if self._plan[0] == TOGGLE and core.grid.get(*core.front_pos).is_open:
            del self._plan[0]
        return self._plan.pop(0)


def expert_for(env: gym.Env, sloppiness: float, seed: int) -> Callable[[Any], int]:
    """`sloppiness` is the share of its moves that are random."""
    if not 0 <= sloppiness < 1:
        raise RedbuttonError(f"the sloppiness must be from 0 to under 1, not {sloppiness}")
    draws = random.Random(seed)
    if is_minigrid(env.unwrapped.observation_space):
        return _MiniGridExpert(env.unwrapped, sloppiness, draws)
    if model := model_of(env):
        values = best_action_values(model, _GAMMA)
        best = values.argmax(axis=1).tolist()
        return lambda state: (
            draws.randrange(values.shape[1]) if draws.random() < sloppiness else int(best[state])
        )
    raise RedbuttonError(
        f"there is no built-in expert for {env_id_of(env)}: there is one for MiniGrid's tasks of "
        "doors and keys, and for the lakes, the cliff and the taxi"
    )


def expert_plays(
    env: gym.Env, count: int, seed: int, sloppiness: float, capture: Capture | None = None
) -> Iterator[Play]:
    """Only those in which it reaches the goal."""
    # A stream of its own, so that a run with the same seed does not start in the same layouts.
    next_seed: int | None = int(np.random.default_rng([seed, 1]).integers(2**31))
    expert = expert_for(env, sloppiness, seed)
    for _ in range(count):
        for _ in range(_MOST_FAILURES_IN_A_ROW):
            play, next_seed = Play(env, next_seed, capture), None
            while play.ending is None and len(play.actions) < STEP_CAP:
                play.step(expert(play.observation))
            if play.ending == "terminated" and play.rewards[-1] != 0:
                yield play
                break
        else:
            raise RedbuttonError(
                f"the built-in expert failed {_MOST_FAILURES_IN_A_ROW} times in a row at "
                f"{env_id_of(env)}; record it yourself, without --expert"
            )
