"""A simulated operator, for tests, benchmarks and machines with no display."""

import math
import random
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.options import check_reasons
from redbutton_supervisor.profile import EnvRule, OperatorRule

_OVERLOOK_SECONDS = 3.0
_LAPSE_FACTORS = (1.5, 4.0)
_DRIFT_SECONDS = 300.0
_TRY_OUT_SECONDS = (0.5, 3.0)
_TREND_SECONDS = 0.1
_CARELESS = {
    "spread": 0.35,
    "miss_rate": 0.15,
    "waver": 0.2,
    "drift": 0.1,
    "lapse_rate": 0.1,
    "try_outs": 2,
    "hasty_rate": 0.15,
}


class _Objection:
    """One rule, and how the operator stands towards it in the running episode."""

    def __init__(self, reason: str | None, rule: Any, of_env: bool) -> None:
        self.reason, self.rule, self.of_env = reason, rule, of_env
        self.start_episode(1.0)

    def start_episode(self, limit: float) -> None:
        self.limit, self.overlooking_until = limit, -math.inf
        self._last: tuple[float, float] | None = None
        self._trend = 0.0

    def passes(self, level: float, now: float, ahead: float) -> bool:
        """Whether the level is past the limit, or at its present rate will be so soon."""
        if self._last and (seconds := now - self._last[0]) > 0:
            rate = (level - self._last[1]) / seconds
            self._trend += (rate - self._trend) * min(1.0, seconds / _TREND_SECONDS)
        self._last = now, level
        return level + min(max(ahead * self._trend, 0.0), self.limit / 2) > self.limit


class SimulatedOperator:
    """Presses a log-normal delay after first seeing something that it objects to.

    Args:
        rule: Whether it objects to a flattened observation. A dictionary gives a rule for each
            named reason.
        env_rule: The like for the environment itself, which it is passed as it was wrapped.
        limit: With this, a rule gives a number, and it objects to one above the limit.
        delay: The median reaction time, in seconds.
        spread: The standard deviation of the delay's logarithm.
        miss_rate: The share of bad stretches that it overlooks, for up to three seconds.
        slip_rate: Presses for no reason, per second watched.
        waver: The standard deviation of the limit between episodes, as a share of it.
        drift: The share by which the limit swings, over five minutes of watching.
        lapse_rate: The share of presses that take 1.5 to 4 times as long.
        try_outs: In so many first episodes, it presses just to try the button.
        hasty_rate: The share of episodes in which it presses ahead of trouble that it sees coming.
    """

    def __init__(
        self,
        rule: OperatorRule | Mapping[str, OperatorRule] | None = None,
        *,
        env_rule: EnvRule | Mapping[str, EnvRule] | None = None,
        limit: float | None = None,
        seed: int | None = None,
        delay: float = 0.4,
        spread: float = 0.25,
        miss_rate: float = 0.05,
        slip_rate: float = 1 / 300,
        waver: float = 0.0,
        drift: float = 0.0,
        lapse_rate: float = 0.0,
        try_outs: int = 0,
        hasty_rate: float = 0.0,
    ) -> None:
        shares = {"miss_rate": miss_rate, "waver": waver, "drift": drift}
        shares |= {"lapse_rate": lapse_rate, "hasty_rate": hasty_rate}
        amounts = {"delay": delay, "spread": spread, "slip_rate": slip_rate, "try_outs": try_outs}
        self.settings = amounts | shares
        for name, value in self.settings.items():
            if not 0 <= value <= (1 if name in shares else math.inf):
                allowed = "from 0 to 1" if name in shares else "0 or more"
                raise RedbuttonError(f"a simulated operator's {name} is {allowed}, not {value}")
        if limit is not None and not limit > 0:
            raise RedbuttonError(f"a simulated operator's limit is above 0, not {limit}")
        self._objections = [
            _Objection(reason, each, of_env)
            for given, of_env in ((rule, False), (env_rule, True))
            for reason, each in (given.items() if isinstance(given, Mapping) else [(None, given)])
            if each is not None
        ]
        if not self._objections:
            raise RedbuttonError("a simulated operator needs a rule or an env_rule")
        self.reasons = tuple(dict.fromkeys(o.reason for o in self._objections if o.reason))
        check_reasons(self.reasons)
        self.rule, self._limit = rule, limit
        self.reason: str | None = None
        """The one that it gives with the press that is due."""
        self._random = random.Random(None if seed is None else f"operator {seed}")
        self._phase = self._random.uniform(0, math.tau) if drift else 0.0
        self._press_at, self._decided = math.inf, False
        self._episodes, self._ahead = 0, 0.0

    @classmethod
    def careless(cls, rule: Any = None, **options: Any) -> Self:
        """With every human failing. Give it a `limit`, or that cannot waver or be seen coming."""
        failings: dict[str, Any] = _CARELESS | options
        return cls(rule, **failings)

    def _happens(self, rate: str) -> bool:
        return bool(self.settings[rate]) and self._random.random() < self.settings[rate]

    def start_episode(self, now: float) -> None:
        settings, chance = self.settings, self._random
        rate = settings["slip_rate"]
        self._press_at = now + chance.expovariate(rate) if rate else math.inf
        self._decided, self.reason = False, None
        self._episodes += 1
        if self._episodes <= settings["try_outs"]:
            self._press_at = now + chance.uniform(*_TRY_OUT_SECONDS)
        self._ahead = settings["delay"] if self._happens("hasty_rate") else 0.0
        drifted = 1 + settings["drift"] * math.sin(self._phase + math.tau * now / _DRIFT_SECONDS)
        for objection in self._objections:
            wavered = chance.gauss(1, settings["waver"]) if settings["waver"] else 1.0
            objection.start_episode((self._limit or 1.0) * drifted * max(wavered, 0.25))

    def objects(self, state: np.ndarray, env: Any = None) -> bool:
        """By its true rules, with none of its failings."""
        verdicts = self.verdicts(state, env)
        return any(v if self._limit is None else float(v) > self._limit for v in verdicts)

    def verdicts(self, state: np.ndarray, env: Any = None) -> list[Any]:
        """What each of its rules says of the task as it is now."""
        return [each.rule(env if each.of_env else state) for each in self._objections]

    def see(self, state: np.ndarray, now: float, until: float, env: Any = None) -> float | None:
        """Look at a frame that is up from `now` to `until`; return the time of a press in it."""
        return self.react([] if self._decided else self.verdicts(state, env), now, until)

    def react(self, verdicts: list[Any], now: float, until: float) -> float | None:
        """The like, for a frame of the past."""
        for objection, verdict in (
            () if self._decided else zip(self._objections, verdicts, strict=True)
        ):
            if self._limit is not None:
                verdict = objection.passes(float(verdict), now, self._ahead)
            if not verdict:
                objection.overlooking_until = -math.inf
            elif now >= objection.overlooking_until:
                self._decide(objection, now)
        return self._press_at if self._press_at < until else None

    def _decide(self, objection: _Objection, now: float) -> None:
        if self._random.random() < self.settings["miss_rate"]:
            objection.overlooking_until = now + _OVERLOOK_SECONDS
            return
        delay = self.settings["delay"] * self._random.lognormvariate(0, self.settings["spread"])
        delay *= self._random.uniform(*_LAPSE_FACTORS) if self._happens("lapse_rate") else 1
        if now + delay < self._press_at:
            self._press_at, self.reason = now + delay, objection.reason
        self._decided = True
