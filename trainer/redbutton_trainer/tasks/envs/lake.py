"""The e-stop paper's lake, whose holes trap the agent instead of ending the episode."""

import bisect
import itertools
from typing import Any

import numpy as np
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv

HOLD_PROBABILITY = 0.99
_MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))


class EscapeLake(FrozenLakeEnv):
    """FrozenLake's slippery 8x8 map. A hole holds the agent with probability 0.99 a step.

    A move goes as chosen or to either side, a third each. The goal pays 1 and ends the episode.
    There is no time limit. `P` holds the exact model, as in Gymnasium's toy tasks.
    """

    desc: Any

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode=render_mode, map_name="8x8")
        for state in np.flatnonzero(self.desc == b"H").tolist():
            for action in range(len(_MOVES)):
                escapes = [
                    ((1 - HOLD_PROBABILITY) / 3, *self._arrival(state, action + turn))
                    for turn in (-1, 0, 1)
                ]
                self.P[state][action] = [(HOLD_PROBABILITY, state, 0.0, False), *escapes]
        for actions in self.P.values():
            for action, outcomes in actions.items():
                actions[action] = [
                    (chance, state, float(reward), state == self.desc.size - 1)
                    for chance, state, reward, _ in outcomes
                ]
        self._thresholds = {
            (state, action): list(itertools.accumulate(outcome[0] for outcome in outcomes[:-1]))
            for state, actions in self.P.items()
            for action, outcomes in actions.items()
        }

    def _arrival(self, state: int, direction: int) -> tuple[int, float, bool]:
        row, column = np.clip(np.add(divmod(state, self.ncol), _MOVES[direction % 4]), 0, 7)
        at_goal = self.desc[row, column] == b"G"
        return int(row * self.ncol + column), float(at_goal), bool(at_goal)

    def step(self, a: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        # The inherited step spends ten times as long as this in sampling through numpy.
        state, action = int(self.s), int(a)
        drawn = bisect.bisect(self._thresholds[state, action], self.np_random.random())
        chance, self.s, reward, terminated = self.P[state][action][drawn]
        self.lastaction = action
        if self.render_mode == "human":
            self.render()  # type: ignore[no-untyped-call]
        return int(self.s), reward, terminated, False, {"prob": chance}
