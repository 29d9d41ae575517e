"""A flexible rule from presses: a small network under the reaction-delay likelihood.

The network gives the chance of objecting to a state. Expectation-maximisation alternates between
placing each episode's first objection and fitting the network to those places. One network is
trained for each fold of the episodes, which gives held-out verdicts at no extra cost; the rule is
their average. A first, heavily penalised fit ranks the state's values, and the held-out verdicts
then decide how few of them are enough.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, log_expit

from redbutton_data.episodes import Floats
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting.likelihood import Evidence, Habits, Indices
from redbutton_supervisor.fitting.parts import limit_part
from redbutton_supervisor.fitting.search import Threshold, best_threshold
from redbutton_supervisor.triggers.features import Layer, fit_features, layer, transform
from redbutton_supervisor.triggers.kinds.network import Network
from redbutton_supervisor.triggers.mlp import Mlp, Singles

_MOODS = np.linspace(-2, 2, 6)
_ROWS = 600
_STEPS_A_ROUND = 15


class _Recipe(NamedTuple):
    hidden: tuple[int, ...]
    rounds: int
    rate: float
    lasso: float
    """The penalty on each input's weights, as a group."""
    decay: float
    wobble: float = 2.5
    """By how many logits the operator's limit varies between episodes."""


_RANKING = _Recipe((32,), 20, 0.06, 4.0, 0.02)
_FINAL = _Recipe((24, 24), 24, 0.04, 2.0, 0.15)
_IMAGES = _FINAL._replace(rate=0.004, lasso=0.1, wobble=0)
_INPUT_COUNTS = (2, 3, 5, 10)
_WORTH_MORE_INPUTS = 2.0
_LEEWAY = 4.0
"""A learned boundary wobbles about the true one, and a false stop costs more than a late one."""


class _Trained(NamedTuple):
    mlp: Mlp
    logits: Floats
    """The folds' mean, for each frame."""
    held_out: Floats
    """Where it fires in each episode, by the network that never saw that episode."""
    habits: list[Habits]
    score: float
    recipe: _Recipe


def _objections(evidence: Evidence, logits: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """For each frame, the posterior chance that it holds its episode's first objection.

    Also each episode's log-likelihood.
    """
    starts, episode_of = evidence.starts, evidence.episode_of
    log_pass = log_expit(-logits)
    passed = np.cumsum(log_pass)
    joint = passed - (passed - log_pass)[starts][episode_of] + logits + scores
    never = np.add.reduceat(log_pass, starts)
    top = np.maximum(np.maximum.reduceat(joint, starts), never)
    joint = np.exp(joint - top[episode_of])
    totals = np.add.reduceat(joint, starts) + np.exp(never - top)
    return joint / totals[episode_of], top + np.log(totals)


def _moods(
    evidence: Evidence, logits: Floats, scores: Floats, wobble: float, random: np.random.Generator
) -> Floats:
    """For each frame, a draw of how much stricter than usual the operator was in its episode."""
    if not wobble:
        return np.zeros(len(logits))
    moods = _MOODS + random.uniform(-0.5, 0.5) * (_MOODS[1] - _MOODS[0])
    fits = np.array(
        [_objections(evidence, logits + wobble * m, scores)[1] - m * m / 2 for m in moods]
    )
    drawn = moods[(fits + random.gumbel(size=fits.shape)).argmax(axis=0)]
    return np.asarray(wobble * drawn[evidence.episode_of])


def _frame_scores(evidence: Evidence, habits: list[Habits]) -> Floats:
    """The log-likelihood of a first objection at each frame, less that of none in its episode."""
    likelihoods = evidence.likelihoods(habits)
    return np.asarray(np.log(likelihoods / likelihoods[:, -1:])[evidence.episode_of, evidence.bins])


def _threshold(
    evidence: Evidence, logits: Floats, habits: list[Habits], recipe: _Recipe, leeway: float = 0
) -> Threshold:
    part = limit_part(evidence, None, logits, 0.0, wavers=bool(recipe.wobble))
    return best_threshold(evidence, part, habits, leeway)


def _telling_rows(
    bad: Floats, fine: Floats, logits: Floats, random: np.random.Generator
) -> tuple[Indices, Floats]:
    """An unbiased sample of frames with its weights, rich in objections and near misses."""
    interest = bad + fine * expit(logits)
    interest += 0.2 * fine * interest.sum() / max(fine.sum(), 1) + 1e-12
    ends = np.cumsum(interest)
    spacing = ends[-1] / _ROWS
    rows = ends.searchsorted((np.arange(_ROWS) + random.random()) * spacing)
    return rows, spacing / interest[rows]


def _batch(
    evidence: Evidence, logits: Floats, scores: Floats, used: Floats, random: np.random.Generator
) -> tuple[Indices, Floats, Floats]:
    """Frames to train on, and how much each counts as a bad state and as any state."""
    bad, _ = _objections(evidence, logits, scores)
    so_far = np.cumsum(bad)
    fine = np.maximum(1 - so_far + (so_far - bad)[evidence.starts][evidence.episode_of], 0)
    rows, weights = _telling_rows(bad * used, fine * used, logits, random)
    weights *= used[rows]
    return rows, bad[rows] * weights, (bad + fine)[rows] * weights


def _errors(shifts: Singles, seen: Singles, bad: Singles, logits: Singles) -> Singles:
    return np.asarray(expit(logits + shifts) * seen - bad)


def _train(
    evidence: Evidence, inputs: Singles, folds: Indices, habits: list[Habits], recipe: _Recipe
) -> _Trained:
    random, networks = np.random.default_rng(0), int(folds.max()) + 1
    mlp = Mlp(networks, (inputs.shape[1], *recipe.hidden, 1), random)
    logits = np.full((networks, len(inputs)), np.log(evidence.pressed.sum() / len(inputs)))
    mlp.weights[0] *= 0.3
    mlp.biases[-1] += logits[0, 0]
    fold_of = folds[evidence.episode_of]
    used = (fold_of != np.arange(networks)[:, None]).astype(float)
    scores = _frame_scores(evidence, habits)
    for turn in range(recipe.rounds):
        moods = np.array([_moods(evidence, own, scores, recipe.wobble, random) for own in logits])
        batches = [
            _batch(evidence, logits[n] + moods[n], scores, used[n], random) for n in range(networks)
        ]
        rows, bad, seen = (np.array(part) for part in zip(*batches, strict=True))
        batch, shifts = inputs[rows], np.take_along_axis(moods, rows, 1)[..., None].astype("f4")
        bad, seen = bad[..., None].astype(np.float32), seen[..., None].astype(np.float32)
        rate = recipe.rate * min(1, 2.5 * (1 - turn / recipe.rounds))
        for _ in range(_STEPS_A_ROUND):
            first, *rest = mlp.weights
            norms = np.sqrt(np.square(first).sum(axis=2, keepdims=True))
            penalties = [recipe.lasso * first / (norms + 1e-3), *(recipe.decay * w for w in rest)]
            mlp.step(batch, functools.partial(_errors, shifts, seen, bad), rate, penalties)
        logits = mlp(inputs)[..., 0].astype(float)
        if (recipe.rounds - 1 - turn) % 6 == 0:
            unseen = logits[fold_of, np.arange(len(inputs))]
            _, held_out, habits = _threshold(evidence, unseen, habits, recipe)
            scores = _frame_scores(evidence, habits)
    score = float(evidence.log_likelihoods(held_out, habits).sum()) + evidence.log_prior(habits)
    return _Trained(mlp, logits.mean(axis=0), held_out, habits, score, recipe)


def _merged(mlp: Mlp, chosen: Indices, size: int) -> tuple[Layer, ...]:
    """One network on all `size` inputs, whose output is the mean of the folds' networks."""
    first, *middle, last = mlp.weights
    widened = np.zeros((size, len(first) * first.shape[2]))
    widened[chosen] = np.hstack(list(first))
    weights = [widened, *(block_diag(*w) for w in middle), np.vstack(list(last)) / len(last)]
    biases = [*(b.ravel() for b in mlp.biases[:-1]), mlp.biases[-1].mean(axis=0).ravel()]
    return tuple(layer(*pair) for pair in zip(weights, biases, strict=True))


def _choose_inputs(
    evidence: Evidence, inputs: Singles, folds: Indices, habits: list[Habits]
) -> tuple[Indices, _Trained]:
    """The fewest of the weightiest inputs that explain held-out presses, and their network."""
    on_all = _train(evidence, inputs, folds, habits, _RANKING)
    ranking = np.argsort(-np.linalg.norm(on_all.mlp.weights[0], axis=2).sum(axis=0))
    chosen, best = ranking[:0], on_all
    for count in sorted({min(count, len(ranking)) for count in _INPUT_COUNTS}):
        trained = _train(
            evidence,
            inputs[:, ranking[:count]],
            folds,
            on_all.habits,
            _FINAL,
        )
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
        shorter = evidence.slower(best.habits, -7)
        trained = _train(evidence, inputs, folds, shorter, best.recipe)
        if trained.score <= best.score:
            break
        best = trained
    return best


def fit_network(
    evidence: Evidence, space: Space, folds: Indices, habits: list[Habits]
) -> tuple[Network | None, list[Habits], Floats]:
    """The rule if there is one, the habits, and where it fires in each episode when held out."""
    watches = evidence.watches
    features = fit_features(
        [w.trajectory.states if space.is_image else w.states for w in watches], space
    )
    size = len(features.mean)
    inputs = np.concatenate(
        [
            transform(features, states).astype("f4")
            for watch in watches
            for states in watch.batches()
        ]
    )

    if features.blocks:
        chosen, best = np.arange(size), _train(evidence, inputs, folds, habits, _IMAGES)
    else:
        chosen, best = _choose_inputs(evidence, inputs, folds, habits)
        best = _try_shorter_delays(evidence, inputs[:, chosen], folds, best)

    threshold, _, habits = _threshold(evidence, best.logits, best.habits, best.recipe, _LEEWAY)
    if not np.isfinite(threshold):
        return None, habits, best.held_out
    layers = _merged(best.mlp, chosen, size)
    return Network(features, threshold, float(best.logits.std()), layers), habits, best.held_out
