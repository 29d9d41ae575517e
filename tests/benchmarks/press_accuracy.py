"""How well triggers from late presses match the simulated operator's rule on fresh episodes.

Each cell is: bad episodes stopped on time / good episodes stopped. On time is within half the
operator's median delay of the first bad state. No fit is told that delay, except the fixed-window
classifier, which is given it as a favour.
"""

import argparse
import collections
import statistics

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

import redbutton  # noqa: F401
from tests.benchmarks.common import header, row
from tests.benchmarks.press_cases import (
    HIDDEN_NOT_TUNED_ON,
    HIDDEN_TUNED_ON,
    OBSERVED,
    default_fit,
    delay_of,
    prepare,
    score,
    stops_of,
)
from tests.benchmarks.released_fit import fit_with


def classifier(watches, window):
    """Boosted trees that call the last `window` seconds before each press bad."""
    states = np.concatenate([watch.states for watch in watches])
    bad = np.concatenate(
        [watch.pressed & (watch.lags <= max(window, watch.lags[-1])) for watch in watches]
    )
    model = HistGradientBoostingClassifier(max_iter=60, min_samples_leaf=5, random_state=0)
    return model.set_params(early_stopping=False, l2_regularization=1).fit(states, bad).predict


def papers_box(watches, delay):
    """The range of the states that drew no objection, widened by one standard deviation."""
    fine = np.concatenate([w.states[(w.lags > delay) | (not w.pressed)] for w in watches])
    low, high = fine.min(axis=0) - fine.std(axis=0), fine.max(axis=0) + fine.std(axis=0)
    return lambda states: ((states < low) | (states > high)).any(axis=1)


def contenders(dataset, delay, options):
    """By name, a function from a trajectory to its stops."""
    found = {"redbutton": stops_of(default_fit(dataset))}
    if options.released:
        found["released"] = stops_of(fit_with(options.released, dataset.watches))
    rivals = {"fixed window": classifier, "paper's box": papers_box}
    for name, fit in rivals.items() if options.rivals else ():
        found[name] = lambda played, stops=fit(dataset.watches, delay): stops(played.states)  # noqa: B008
    return found


def measure(case, options):
    tallies, presses = collections.defaultdict(int), []
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        failings = {} if options.waver is None else {"waver": options.waver}
        dataset, fresh = prepare(case, seed, options.careless, options.hidden, **failings)
        delay = delay_of(seed)
        presses.append(dataset.presses)
        for name, stops in contenders(dataset, delay, options).items():
            tallies[name] += score(stops, case, fresh, delay / 2 / dataset.step_seconds)
    return statistics.median(presses), tallies


def cell(on_time, bad, stopped, good):
    return f"{on_time / bad:.1%} / " + (f"{stopped / good:.1%}" if good else "none")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=300)
    parser.add_argument("--hidden", action="store_true", help="objections that are not observed")
    parser.add_argument("--careless", action="store_true")
    parser.add_argument("--waver", type=float, help="in place of the operator's own")
    parser.add_argument("--rivals", action="store_true")
    parser.add_argument("--released", metavar="CHECKOUT", help="also fit with that code")
    options = parser.parse_args()
    hidden = {"Tuned on": HIDDEN_TUNED_ON, "Written after tuning": HIDDEN_NOT_TUNED_ON}
    groups = hidden if options.hidden else {"Rule": OBSERVED}
    totals = collections.defaultdict(int)
    for title, cases in groups.items():
        for number, (name, case) in enumerate(cases.items()):
            with threadpool_limits(1):
                presses, tallies = measure(case, options)
            if not number:
                header(title, "presses", *tallies, "good episodes")
            cells = (cell(*tally) for tally in tallies.values())
            row(name, f"{presses:.0f}", *cells, tallies["redbutton"][3])
            for contender, tally in tallies.items():
                totals[contender] += tally
    row("All", "", *(cell(*tally) for tally in totals.values()), totals["redbutton"][3])


if __name__ == "__main__":
    main()
