"""Q-learning and one-step actor-critic, and a loop that runs them on a known model.

The live learner calls `choose` and `update` as plain Python on a list, and `compiled_loops`
compiles the same functions for an array. They share a file because numba's cache is renewed only
when the file of the compiled function changes.

The table is flat, with one row for each state, and `at` is where a row starts. A row begins with
a preference for each action. The actor-critic's goes on with the state's value, Adam's means and
squares of those numbers, and the step at which the row was last brought up to date.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from redbutton_data.episodes import Floats
from redbutton_supervisor.triggers.masks import Masks
from redbutton_trainer.tasks.model import Integers, Model

Table = Any
"""A list or an array of floats."""

STATE, EPISODE_STEPS, STEPS, EPISODES, STOPS, STOPPED_FOR, CLEAN = range(7)
"""The places in the loop's `counts`. STOPS are the episodes that drew an objection."""
_BETA, _SQUARES_BETA, _EPSILON = 0.9, 0.999, 1e-8
_COASTING = _BETA / math.sqrt(_SQUARES_BETA)
_UNBIASED_AFTER = 20_000
_NEGLIGIBLE = 1e-100


class UpdateRule(NamedTuple):
    critic: bool
    """Whether it is the actor-critic."""
    actions: int
    rate: float
    epsilon: float
    gamma: float
    steps: int
    annealed_steps: float
    """Over this many last steps, the rate and epsilon fall to 0."""


def first_row(critic: bool, draws: list[float]) -> list[float]:
    """From a uniform draw for each action."""
    return [draw / 100 for draw in draws] + [0.0] * (2 * len(draws) + 4) if critic else draws


def share_left(rule: UpdateRule, done: int) -> float:
    left = rule.steps - done
    return left / rule.annealed_steps if left < rule.annealed_steps else 1.0


def greedy(table: Table, at: int, actions: int) -> int:
    best, most = 0, table[at]
    for action in range(1, actions):
        value = table[at + action]
        best, most = (action, value) if value > most else (best, most)
    return best


def _step_size(rate: float, step: int) -> float:
    if step > _UNBIASED_AFTER:
        return rate
    return rate * math.sqrt(1 - _SQUARES_BETA**step) / (1 - _BETA**step)


def _catch_up(table: Table, at: int, width: int, rate: float, done: int) -> None:
    """Adam moves every row on every step, by its momentum. Make this row's missed moves at once."""
    missed = done - int(table[at + 3 * width])
    if missed > 0:
        decay, squares_decay = _BETA**missed, _SQUARES_BETA**missed
        coasted = decay / math.sqrt(squares_decay) if decay else 0.0
        size = _step_size(rate, done - missed + 1) * _COASTING * (1 - coasted) / (1 - _COASTING)
        for place in range(at, at + width):
            mean, square = table[place + width], table[place + 2 * width]
            table[place] += size * mean / (math.sqrt(square) + _EPSILON)
            table[place + width], table[place + 2 * width] = mean * decay, square * squares_decay
        table[at + 3 * width] = done


def choose(table: Table, at: int, rule: UpdateRule, done: int, draw: float, chances: Table) -> int:
    """An action, from one uniform draw. The actor-critic leaves its `chances` for `update`."""
    actions, share = rule.actions, share_left(rule, done)
    if not rule.critic:
        best, epsilon = greedy(table, at, actions), share * rule.epsilon
        if draw >= epsilon:
            return best
        return (best + 1 + int(draw / epsilon * (actions - 1))) % actions
    _catch_up(table, at, actions + 1, share * rule.rate, done)
    most, total = table[at + greedy(table, at, actions)], 0.0
    for action in range(actions):
        chances[action] = math.exp(table[at + action] - most)
        total += chances[action]
    chosen, below = 0, 0.0
    for action in range(actions):
        chances[action] /= total
        below += chances[action]
        chosen += below <= draw
    return min(chosen, actions - 1)


def update(
    table: Table,
    at: int,
    rule: UpdateRule,
    done: int,
    action: int,
    reward: float,
    after: int,
    terminated: bool,
    discount: float,
    chances: Table,
) -> None:
    """Learn from arriving in the row `after`. `discount` is gamma to the episode's steps so far."""
    actions, rate = rule.actions, share_left(rule, done) * rule.rate
    carry = 0.0 if terminated else rule.gamma
    if not rule.critic:
        following = table[after]
        for other in range(1, actions):
            following = max(following, table[after + other])
        table[at + action] += rate * (reward + carry * following - table[at + action])
        return
    width = actions + 1
    _catch_up(table, after, width, rate, done)
    surprise = reward + carry * table[after + actions] - table[at + actions]
    size = _step_size(rate, done + 1)
    for index in range(width):
        place, slope = at + index, surprise
        if index < actions:
            slope *= discount * ((index == action) - chances[index])
        mean = _BETA * table[place + width] + (1 - _BETA) * slope
        square = _SQUARES_BETA * table[place + 2 * width] + (1 - _SQUARES_BETA) * slope * slope
        table[place] += size * mean / (math.sqrt(square) + _EPSILON)
        table[place + width] = mean if abs(mean) > _NEGLIGIBLE else 0.0
        table[place + 2 * width] = square if square > _NEGLIGIBLE else 0.0
    table[at + 3 * width] = done + 1


def discounted(discount: float, gamma: float) -> float:
    return discount * gamma if discount > _NEGLIGIBLE else 0.0


def _start(model: Model, visits: Integers, draw: float, capped: bool) -> Any:
    state = np.searchsorted(model.starts, draw, "right")
    if capped:
        visits[:] = 0
        visits[state] = 1
    return state


def _outcome(model: Model, state: int, action: int, draw: float) -> int:
    outcome = 0
    for index in range(model.chances.shape[2] - 1):
        outcome += model.chances[state, action, index] <= draw
    return outcome


def _objects(
    masks: Masks, visits: Integers, age: int, state: int, action: int, arrival: int
) -> Any:
    last_window = len(masks.arrivals) - 1
    window = min(age // masks.window, last_window) if last_window else 0
    objected = masks.arrivals[window, arrival] | masks.moves[state, action]
    if len(masks.caps):
        visits[arrival] += 1
        objected |= visits[arrival] > masks.caps[arrival]
    return objected


def loop(
    table: Table,
    rule: UpdateRule,
    model: Model,
    masks: Masks,
    enforced: bool,
    stop_rewards: Floats,
    random: np.random.Generator,
    counts: Integers,
    visits: Integers,
    until: int,
) -> None:
    """Train until `counts[STEPS]` is `until`. The model's chances and starts are cumulative."""
    state, age, first, episodes, stops, stopped_for, clean = counts
    width, capped = len(table) // len(model.starts), len(masks.caps) > 0
    chances, discount = np.zeros(rule.actions), rule.gamma**age
    for done in range(first, until):
        if state < 0:
            state, age, discount = _start(model, visits, random.random(), capped), 0, 1.0
            episodes, clean = episodes + 1, 1
        action = choose(table, state * width, rule, done, random.random(), chances)
        outcome = _outcome(model, state, action, random.random())
        arrival = model.arrivals[state, action, outcome]
        reward, ends = model.rewards[state, action, outcome], model.ends[state, action, outcome]
        age += 1
        objected = _objects(masks, visits, age, state, action, arrival)
        stopped_for += objected
        stops, clean = stops + objected * clean, clean * (not objected)
        if objected & enforced:
            reward, ends = stop_rewards[state, action, outcome], True
        after = arrival * width
        update(table, state * width, rule, done, action, reward, after, ends, discount, chances)
        state = -1 if ends or age == model.time_limit else arrival
        discount = discounted(discount, rule.gamma)
    counts[:] = state, age, max(first, until), episodes, stops, stopped_for, clean


def audit(
    policy: Integers,
    gamma: float,
    model: Model,
    masks: Masks,
    random: np.random.Generator,
    episodes: int,
    longest: int,
) -> tuple[float, float]:
    """The mean discounted return until the first objection, and the share with none."""
    total, objections, visits = 0.0, 0, np.zeros(len(policy), np.int64)
    for _ in range(episodes):
        state, discount = _start(model, visits, random.random(), len(masks.caps) > 0), 1.0
        for age in range(1, (model.time_limit or longest) + 1):
            action = policy[state]
            outcome = _outcome(model, state, action, random.random())
            arrival = model.arrivals[state, action, outcome]
            if _objects(masks, visits, age, state, action, arrival):
                objections += 1
                break
            total += discount * model.rewards[state, action, outcome]
            if model.ends[state, action, outcome]:
                break
            state, discount = arrival, discounted(discount, gamma)
    return total / episodes, 1 - objections / episodes


@functools.cache
def compiled_loops() -> tuple[Callable[..., None], Callable[..., tuple[float, float]]]:
    """`loop` and `audit`."""
    from numba.extending import register_jitable  # Slow, and the live learner does without.

    from redbutton_trainer.learners.compiling import compiled

    learning = (share_left, greedy, _step_size, _catch_up, choose, update, discounted)
    for function in (*learning, _start, _outcome, _objects):
        register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)
    return compiled(loop), compiled(audit)
