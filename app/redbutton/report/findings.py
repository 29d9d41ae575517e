"""What a log says about one task: its trigger, its operators, and how they agree."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from redbutton_data.episodes import Trajectory, joined
from redbutton_data.errors import RedbuttonError
from redbutton_data.log.reading import SessionReader
from redbutton_data.log.rows import reason_named
from redbutton_supervisor.fitting.evaluation import Evaluation, Share, evaluate
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.live.history import read_triggers
from redbutton_supervisor.triggers.agreement import verdict
from redbutton_supervisor.triggers.trigger import Trigger

_MOST_EPISODES, _MOST_STEPS, _MOST_AUTOMATIC = 400, 80_000, 100
_PRESSES_TO_FIT = 40
_AUTOMATIC = "SELECT episode FROM stops WHERE session = ? AND source = 'trigger'"
_REASONS = """
SELECT reason, iif(source = 'trigger', 'automatic', 'presses'), count(*) FROM stops
WHERE session = ? AND (is_label OR source = 'trigger') AND reason IS NOT NULL
AND uuid NOT IN (SELECT stop FROM retractions) GROUP BY 1, 2
"""
_OPERATORS = """
SELECT operator, sum(presses), sum(minutes) FROM attention WHERE session = ? GROUP BY operator
"""


@dataclass
class Operator:
    presses: int = 0
    minutes: float = 0.0
    reactions: list[float] = field(default_factory=list)
    """From where the trigger fires to each press that it explains, in seconds."""
    agreed: list[bool] = field(default_factory=list)
    """For each episode, whether the trigger decided as they did."""

    @property
    def with_trigger(self) -> Share:
        return Share.measure(sum(self.agreed), len(self.agreed))


class Findings:
    """A large log is judged on a seeded sample of its watched episodes."""

    def __init__(self, readers: list[SessionReader], trigger: Trigger | None) -> None:
        each = [reader.empty_dataset() for reader in readers]
        self.dataset = joined(each, each[0])
        self.operators: dict[str, Operator] = defaultdict(Operator)
        self._shared: dict[tuple[str, str], list[bool]] = defaultdict(list)
        self.automatic: list[Trajectory] = []
        """The lead-ups to some of the automatic stops."""
        self.reasons: dict[str, Counter[str]] = defaultdict(Counter)
        """For each named one, its "presses" and its "automatic" stops."""
        self._read(readers)
        self.trigger, self.origin = trigger, "The trigger that was named"
        self.problem: str | None = None
        self.evaluation: Evaluation | None = None
        if self.trigger is None:
            logged = (read_triggers(r.log, r.key).as_one() for r in reversed(readers))
            self.trigger = next(filter(None, logged), None)
            self.origin = "The latest trigger that was in force"
        try:
            if self.trigger is None:
                self.origin = "A trigger fitted for this report"
                # With episodes to spare, some are fitted and the others are held out.
                stride = max(1, self.dataset.presses // _PRESSES_TO_FIT)
                some = replace(self.dataset, watches=self.dataset.watches[::stride])
                self.trigger = fit_trigger(some)
            self.evaluation = evaluate(self.trigger, self.dataset)
        except RedbuttonError as error:
            self.problem = str(error)
        if self.trigger and self.evaluation:
            self._judge(self.trigger)

    def _read(self, readers: list[SessionReader]) -> None:
        judged = [(r, episode, steps) for r in readers for episode, steps, _ in r.judged()]
        order = np.random.default_rng(0).permutation(len(judged))[:_MOST_EPISODES]
        within = np.cumsum([judged[index][2] for index in order]) <= _MOST_STEPS
        within[:60] = True
        self.watched, self.sampled = len(judged), int(within.sum())
        for reader, episode, _ in (judged[index] for index in sorted(order[within])):
            self.dataset.watches += reader.watches(episode)
            for one, other in itertools.combinations(reader.verdicts(episode).items(), 2):
                self._shared[one[0], other[0]].append(one[1] == other[1])
        stopped = [(r, episode) for r in readers for (episode,) in r.log.query(_AUTOMATIC, r.key)]
        for reader, episode in stopped[:: 1 + len(stopped) // _MOST_AUTOMATIC]:
            self.automatic += [stretch.trajectory for stretch in reader.stretches(episode)[-1:]]
        for reader in readers:
            for reason, sort, count in reader.log.query(_REASONS, reader.key):
                if name := reason_named(reason, reader.info.reasons):
                    self.reasons[name][sort] += count
            for name, presses, minutes in reader.log.query(_OPERATORS, reader.info.uuid):
                self.operators[name].presses += presses
                self.operators[name].minutes += minutes

    def _judge(self, trigger: Trigger) -> None:
        for watch in self.dataset.watches:
            operator, (outcome, _, lead) = self.operators[watch.operator], verdict(trigger, watch)
            if outcome != "unknown":
                operator.agreed.append(outcome in ("caught", "quiet"))
            if outcome == "caught" and lead is not None and not watch.exact:
                operator.reactions.append(lead)

    @property
    def pairs(self) -> dict[tuple[str, str], Share]:
        """For two operators who judged the same episodes: how often both pressed, or neither."""
        return {pair: Share.measure(sum(same), len(same)) for pair, same in self._shared.items()}
