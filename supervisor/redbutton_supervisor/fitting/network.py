"""A flexible rule from presses: a small network under the reaction-delay likelihood.

The network gives the chance of objecting to a state. Expectation-maximisation alternates between
placing each episode's first objection and fitting the network to those places. One network is
trained for each fold of the episodes, which gives held-out verdicts at no extra cost; the rule is
their average. A first, heavily penalised fit ranks the state's values, and the held-out verdicts
then decide how few of them are enough.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, log_expit

from redbutton_data.episodes import Floats
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting.likelihood import Evidence, Indices
from redbutton_supervisor.fitting.search import best_threshold
from redbutton_supervisor.triggers.features import Layer, fit_features, layer, transform
from redbutton_supervisor.triggers.kinds.network import Network
from redbutton_supervisor.triggers.mlp import Mlp, Singles
from redbutton_supervisor.triggers.trigger import Delay

_ROWS = 600
_STEPS_A_ROUND = 15


class _Recipe(NamedTuple):
    hidden: tuple[int, ...]
    rounds: int
    rate: float
    lasso: float
    """The penalty on each input's weights, as a group."""
    decay: float


_RANKING = _Recipe((32,), 20, 0.06, 4.0, 0.02)
_FINAL = _Recipe((24, 24), 24, 0.04, 2.0, 0.15)
_IMAGES = _FINAL._replace(rate=0.004, lasso=0.1)
_INPUT_COUNTS = (2, 3, 5, 10)
_WORTH_MORE_INPUTS = 2.0
_LEEWAY = 4.0
"""A learned boundary wobbles about the true one, and a false stop costs more than a late one."""


class _Trained(NamedTuple):
    mlp: Mlp
    logits: Floats
    """The folds' mean, for each slot."""
    held_out: Indices
    """Where it fires in each episode, by the network that never saw that episode."""
    delays: list[Delay]
    score: float


def _objections(evidence: Evidence, logits: Floats, scores: Floats) -> Floats:
    """For each slot, the posterior chance that it holds its episode's first objection."""
    log_pass = log_expit(-logits)
    log_object = logits + log_pass
    log_object[evidence.never] = 0
    before = np.cumsum(log_pass) - log_pass
    joint = before - before[evidence.starts][evidence.episode_of] + log_object + scores
    joint = np.exp(joint - np.maximum.reduceat(joint, evidence.starts)[evidence.episode_of])
    chances: Floats = joint / np.add.reduceat(joint, evidence.starts)[evidence.episode_of]
    return chances


def _telling_rows(
    bad: Floats, fine: Floats, logits: Floats, random: np.random.Generator
) -> tuple[Indices, Floats]:
    """An unbiased sample of slots with its weights, rich in objections and near misses."""
    interest = bad + fine * expit(logits)
    interest += 0.2 * fine * interest.sum() / max(fine.sum(), 1) + 1e-12
    ends = np.cumsum(interest)
    spacing = ends[-1] / _ROWS
    rows = ends.searchsorted((np.arange(_ROWS) + random.random()) * spacing)
    return rows, spacing / interest[rows]


def _batch(
    evidence: Evidence, logits: Floats, scores: Floats, used: Floats, random: np.random.Generator
) -> tuple[Indices, Floats, Floats]:
    """Slots to train on, and how much each counts as a bad state and as any state."""
    bad = _objections(evidence, logits, scores)
    fine = np.maximum(1 + evidence.episode_of - np.cumsum(bad), 0)
    rows, weights = _telling_rows(bad * used, fine * used, logits, random)
    weights *= used[rows]
    return rows, bad[rows] * weights, (bad + fine)[rows] * weights


def _train(
    evidence: Evidence, inputs: Singles, folds: Indices, delays: list[Delay], recipe: _Recipe
) -> _Trained:
    random, networks = np.random.default_rng(0), int(folds.max()) + 1
    mlp = Mlp(networks, (inputs.shape[1], *recipe.hidden, 1), random)
    logits = np.full((networks, len(inputs)), np.log(evidence.pressed.sum() / len(inputs)))
    mlp.weights[0] *= 0.3
    mlp.biases[-1] += logits[0, 0]
    fold_of = folds[evidence.episode_of]
    used = (fold_of != np.arange(networks)[:, None]).astype(float)
    used[:, evidence.never] = 0
    scores = evidence.slot_scores(delays)
    for turn in range(recipe.rounds):
        batches = [_batch(evidence, logits[n], scores, used[n], random) for n in range(networks)]
        rows, bad, seen = (np.array(part) for part in zip(*batches, strict=True))
        batch = inputs[rows]
        bad, seen = bad[..., None].astype(np.float32), seen[..., None].astype(np.float32)
        rate = recipe.rate * min(1, 2.5 * (1 - turn / recipe.rounds))
        for _ in range(_STEPS_A_ROUND):
            first, *rest = mlp.weights
            norms = np.sqrt(np.square(first).sum(axis=2, keepdims=True))
            penalties = [recipe.lasso * first / (norms + 1e-3), *(recipe.decay * w for w in rest)]
            mlp.step(batch, lambda out, b=bad, s=seen: expit(out) * s - b, rate, penalties)  # type: ignore[misc]
        logits = mlp(inputs)[..., 0].astype(float)
        if (recipe.rounds - 1 - turn) % 6 == 0:
            unseen = logits[fold_of, np.arange(len(inputs))]
            _, held_out, delays = best_threshold(evidence, unseen, delays)
            scores = evidence.slot_scores(delays)
    score = float(scores[held_out].sum()) + evidence.delay_log_prior(delays)
    return _Trained(mlp, logits.mean(axis=0), held_out, delays, score)


def _merged(mlp: Mlp, chosen: Indices, size: int) -> tuple[Layer, ...]:
    """One network on all `size` inputs, whose output is the mean of the folds' networks."""
    first, *middle, last = mlp.weights
    widened = np.zeros((size, len(first) * first.shape[2]))
    widened[chosen] = np.hstack(list(first))
    weights = [widened, *(block_diag(*w) for w in middle), np.vstack(list(last)) / len(last)]
    biases = [*(b.ravel() for b in mlp.biases[:-1]), mlp.biases[-1].mean(axis=0).ravel()]
    return tuple(layer(*pair) for pair in zip(weights, biases, strict=True))


def _choose_inputs(
    evidence: Evidence, inputs: Singles, folds: Indices, delays: list[Delay]
) -> tuple[Indices, _Trained]:
    """The fewest of the weightiest inputs that explain held-out presses, and their network."""
    on_all = _train(evidence, inputs, folds, delays, _RANKING)
    ranking = np.argsort(-np.linalg.norm(on_all.mlp.weights[0], axis=2).sum(axis=0))
    chosen, best = ranking[:0], on_all
    for count in sorted({min(count, len(ranking)) for count in _INPUT_COUNTS}):
        trained = _train(evidence, inputs[:, ranking[:count]], folds, on_all.delays, _FINAL)
        if not len(chosen) or trained.score > best.score + _WORTH_MORE_INPUTS:
            chosen, best = ranking[:count], trained
        elif best.score + _WORTH_MORE_INPUTS > on_all.score:
            break
    if on_all.score > best.score + _WORTH_MORE_INPUTS:
        return np.arange(len(ranking)), on_all
    return chosen, best


def _try_shorter_delays(
    evidence: Evidence, inputs: Singles, folds: Indices, best: _Trained
) -> _Trained:
    """A network can settle on too long a delay, by moving its whole boundary earlier."""
    for _ in range(2):
        shorter = [Delay(0.7 * delay.median) for delay in best.delays]
        trained = _train(evidence, inputs, folds, shorter, _FINAL)
        if trained.score <= best.score:
            break
        best = trained
    return best


def fit_network(
    evidence: Evidence, space: Space, folds: Indices, delays: list[Delay]
) -> tuple[Network | None, list[Delay], Indices]:
    """The rule if there is one, the delays, and where it fires in each episode when held out."""
    episodes = [watch.states for watch in evidence.watches]
    features = fit_features(episodes, space)
    size = len(features.mean)
    inputs = np.zeros((len(evidence.lags), size), np.float32)
    for states, start in zip(episodes, evidence.starts, strict=True):
        inputs[start : start + len(states)] = transform(features, states)

    if features.blocks:
        chosen, best = np.arange(size), _train(evidence, inputs, folds, delays, _IMAGES)
    else:
        chosen, best = _choose_inputs(evidence, inputs, folds, delays)
        best = _try_shorter_delays(evidence, inputs[:, chosen], folds, best)

    threshold, _, delays = best_threshold(evidence, best.logits, best.delays, _LEEWAY)
    if not np.isfinite(threshold):
        return None, delays, best.held_out
    layers = _merged(best.mlp, chosen, size)
    return Network(features, threshold, float(best.logits.std()), layers), delays, best.held_out
