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
from redbutton_data.episodes import Dataset
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting.fit import fit_trigger
from tests.benchmarks.common import header, row
from tests.benchmarks.press_cases import NOT_TUNED_ON, TUNED_ON, prepare, score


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


def measure(name, case, seeds):
    tallies, kinds, presses = collections.defaultdict(int), [], []
    for seed in seeds:
        watches, fresh, delay = prepare(case, seed)
        dataset = Dataset(Space(fresh[0].shape[1], "<f8"), watches=watches)
        trigger = fit_trigger(dataset)
        kinds.append(trigger.rules[0].kind)
        presses.append(dataset.presses)
        rivals = (classifier(watches, 0), classifier(watches, delay), papers_box(watches, delay))
        for column, stops in enumerate((trigger.stops, *rivals)):
            tallies[column] += score(stops, case, fresh, delay)
    cells = [
        f"{on_time / bad:.1%} / " + (f"{stopped / good:.1%}" if good else "none")
        for on_time, bad, stopped, good in tallies.values()
    ]
    chosen = ", ".join(
        f"{count} {kind}" for kind, count in collections.Counter(kinds).most_common()
    )
    row(
        name,
        f"{statistics.median(presses):.0f}",
        *cells,
        tallies[0][3],
        chosen,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    rivals = ("pressed state", "fixed window", "paper's box")
    for title, cases in (("Rules tuned on", TUNED_ON), ("Rules not tuned on", NOT_TUNED_ON)):
        header(title, "presses", "redbutton", *rivals, "good episodes", "kinds")
        for name, case in cases.items():
            with threadpool_limits(1):
                measure(name, case, range(options.first_seed, options.first_seed + options.seeds))


if __name__ == "__main__":
    main()
