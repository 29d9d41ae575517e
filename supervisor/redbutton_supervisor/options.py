"""The options of stopping and supervising, and how any option is declared.

A field of one of these structs is the whole declaration: the command line, the Python API, the
log and the checkpoint all read it from here.
"""

import dataclasses
import math
import numbers
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, get_args, get_origin

from redbutton_data.errors import RedbuttonError
from redbutton_data.files import DEFAULT_LOG

SLOWEST, FASTEST = 1 / 16, 16.0
MOST_REASONS = 9
Operator = Literal["none", "console", "simulated"]


class About(NamedTuple):
    help: str = ""
    """With none, it has no flag."""
    least: float = -math.inf
    above: float = -math.inf
    most: float = math.inf
    below: float = math.inf
    flag: str | None = None
    """If it is not the field's name with dashes."""
    metavar: str | None = None
    path: Literal["input", "output"] | None = None
    logged: bool = True
    """A log is shared, so an address stays out of it. A path always does."""
    resumable: bool = False
    """Whether it may change on resuming."""


def option(default: Any, help: str = "", **about: Any) -> Any:
    metadata = {"about": About(help, **about)}
    if default == {}:
        return dataclasses.field(default_factory=dict, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def about(field: dataclasses.Field[Any]) -> About:
    found: About = field.metadata.get("about", About())
    return found


def flag_of(field: dataclasses.Field[Any]) -> str:
    return about(field).flag or f"--{field.name.replace('_', '-')}"


def _check(field: dataclasses.Field[Any], value: Any) -> None:
    limits, must = about(field), None
    if get_origin(field.type) is Literal and value not in get_args(field.type):
        *others, last = get_args(field.type)
        must = f"{', '.join(others)} or {last}"
    elif value is None or not {int, float} & {field.type, *get_args(field.type)}:
        return
    elif not isinstance(value, numbers.Real) or not math.isfinite(value):
        must = "a finite number"
    elif not limits.above < float(value) < limits.below:
        must = f"above {limits.above}" if float(value) <= limits.above else f"below {limits.below}"
    elif not limits.least <= float(value) <= limits.most:
        most = f" and at most {limits.most}" if limits.most < math.inf else ""
        must = f"at least {limits.least}{most}"
    if must:
        raise RedbuttonError(f"{field.name} must be {must}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Options:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            _check(field, getattr(self, field.name))

    @classmethod
    def of(cls, **given: Any) -> Self:
        """From a user's keywords."""
        known = [field.name for field in dataclasses.fields(cls)]
        if unknown := sorted(given.keys() - known):
            raise RedbuttonError(f"unknown option {unknown[0]!r}; choose from {', '.join(known)}")
        return cls(**given)

    def part(self, kind: type[Options]) -> dict[str, Any]:
        """The values of those options that `kind` has."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(kind)}

    def changed(self) -> dict[str, Any]:
        """Those that are not at their defaults."""
        usual = vars(type(self)())
        return {name: value for name, value in vars(self).items() if value != usual[name]}

    def logged(self) -> dict[str, Any]:
        fields = (f for f in dataclasses.fields(self) if about(f).logged and not about(f).path)
        return {field.name: getattr(self, field.name) for field in fields}


@dataclass(frozen=True, kw_only=True)
class StopOptions(Options):
    """What `EStop` takes, and so does everything else that trains."""

    stop_reward: float | None = option(None, "What a stop pays. Default: worked out.")
    grow_over: int | None = option(None, "Loosen the trigger away over these steps.", least=1)
    lift_at: int | None = option(None, "A warm start: lift the trigger at this step.", least=1)


@dataclass(frozen=True, kw_only=True)
class SessionOptions(StopOptions):
    """What `Supervised`, `run` and `train` take."""

    db: str = option(str(DEFAULT_LOG), "The log.", path="input", resumable=True)
    operator: Operator = option("none", "Who has the button.", resumable=True)
    listen: str | None = option(
        None,
        "Let consoles on other machines join, by invitation.",
        metavar="HOST:PORT",
        logged=False,
        resumable=True,
    )
    presses: int | None = option(None, "Hand over after this many presses.", least=1)
    minutes: float | None = option(None, "Hand over after this long watching.", above=0)
    most_presses: int | None = option(
        None, "A simulated operator looks again, up to this many presses in all.", least=1
    )
    most_minutes: float | None = option(None, "The like, in minutes of watching.", above=0)
    reasons: tuple[str, ...] = option(
        (),
        "A name for one objection, on the keys 1 to 9. Repeatable.",
        flag="--reason",
        metavar="NAME",
    )
    build_on: tuple[str, ...] = option(
        (),
        "Also fit to the presses of this earlier session, or all. Repeatable.",
        metavar="SESSION",
    )
    on_stall: Literal["stop", "loosen", "continue"] = option(
        "stop",
        "If the trigger stalls training. stop calls the operator back, or exits with 3.",
        resumable=True,
    )
    patience: int = option(50_000, "Steps without progress in a stall.", least=1, resumable=True)
    speed: float | None = option(
        None, "The pace while watched; 1 is real time.", least=SLOWEST, most=FASTEST, resumable=True
    )
    hold: float = option(1.0, "Seconds that a last frame is up.", least=0, most=60, resumable=True)
    keep_all: bool = option(False, "Log unwatched steps too.", resumable=True)
    seed: int | None = None
    session_id: str | None = option(None, logged=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("reasons", "build_on"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        check_reasons(self.reasons)


def check_reasons(names: tuple[str, ...]) -> None:
    if len(names) > MOST_REASONS or len(set(names)) < len(names):
        raise RedbuttonError(f"give at most {MOST_REASONS} reasons, and each only once")
    for name in names:
        if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= 40):
            raise RedbuttonError(f"a reason is a name of 1 to 40 characters, not {name!r}")
