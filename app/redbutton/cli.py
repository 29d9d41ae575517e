"""The command line. It imports nothing heavy until a command runs."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from redbutton_data.errors import RedbuttonError

if TYPE_CHECKING:
    from redbutton.sources import SourceOptions
    from redbutton_trainer.settings import TrainSettings

app = typer.Typer(
    help="Supervise reinforcement learning with an emergency stop. "
    "With no command, pick a task and start watching.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Name = Annotated[
    str | None, Option(help="The operator's name in the log. Default: the login name.")
]
Algo = Annotated[
    str | None, Option(help="q-learning, dqn, ddpg, td3, sac or ppo. Default: by task.")
]
Steps = Annotated[int | None, Option(help="Steps to train for. Default: by task.")]
Seed = Annotated[int, Option(help="Seeds the learner, the task and a simulated operator.")]
Db = Annotated[Path | None, Option(help="The log. Default: runs/redbutton.db.")]
Out = Annotated[Path | None, Option(help="The policy file. Default: in a folder beside the log.")]
EnvArg = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="An environment argument. Repeatable.")
]
Hyper = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A hyperparameter. Repeatable.")
]
TriggerFile = Annotated[Path | None, Option(help="A trigger that is in force from the start.")]
StopReward = Annotated[float | None, Option(help="What a stop pays. Default: worked out.")]
Presses = Annotated[int | None, Option(help="Hand over after this many presses.")]
Minutes = Annotated[float | None, Option(help="Hand over after this long watching.")]
GrowOver = Annotated[
    int | None, Option(help="Widen the trigger until it stops nothing, over this many steps.")
]
LiftAt = Annotated[int | None, Option(help="A warm start: lift the trigger after this many steps.")]
OnStall = Annotated[
    Literal["stop", "loosen", "continue"],
    Option(help="If the trigger stalls training. stop calls the operator back, or exits with 3."),
]
Patience = Annotated[
    int | None, Option(help="Steps with no progress that count as a stall. Default: 50000.")
]
Speed = Annotated[float | None, Option(help="The pace while watched; 1 is real time.")]
Hold = Annotated[float, Option(help="Seconds that an episode's last frame stays up.")]
KeepAll = Annotated[bool, Option("--keep-all", help="Log unwatched steps too.")]
EvalEpisodes = Annotated[
    int | None, Option(help="Episodes of the final evaluation. Default: 10, or 100 for q-learning.")
]
Sources = Annotated[
    list[Path] | None,
    Argument(help="Logs; CSV, Parquet, npz or D4RL files; Minari folders; policies trained here."),
]
Demos = Annotated[
    list[Path] | None, Option(help="A source to read as demonstrations, even a log. Repeatable.")
]
SourceEnv = Annotated[
    str | None, Option("--env", help="The task of a bare table, or the one to pick from a log.")
]
Sessions = Annotated[
    list[str] | None, Option("--session", help="The start of a session's id. Default: all.")
]
Episodes = Annotated[int, Option(help="Episodes to roll out from a policy.")]
StepSeconds = Annotated[
    float | None, Option(help="How long a step was on screen, for a table with no times.")
]


def _pairs(texts: list[str] | None) -> dict[str, Any]:
    """NAME=VALUE options. A value is JSON, True, False or None if it can be, and else text."""
    pairs = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise RedbuttonError(f"expected NAME=VALUE, not {text!r}")
        spelled = {"True": "true", "False": "false", "None": "null"}.get(value, value)
        try:
            pairs[name] = json.loads(spelled)
        except ValueError:
            pairs[name] = value
    return pairs


def _settings(options: dict[str, Any]) -> "TrainSettings":
    """The settings that a command's parsed options stand for."""
    from redbutton_trainer.settings import TrainSettings

    options = options | {
        "env_id": options["env"],
        "env_args": _pairs(options["env_arg"]),
        "hyperparameters": _pairs(options["hyper"]),
    }
    given: dict[str, Any] = {
        name: str(value) if isinstance(value, Path) else value
        for name, value in options.items()
        if name in TrainSettings.__struct_fields__ and value is not None
    }
    return TrainSettings(**given)


@app.command()
def run(
    context: typer.Context,
    env: Annotated[str | None, Argument(help="A Gymnasium id. Default: pick one.")] = None,
    algo: Algo = None,
    steps: Steps = None,
    seed: Seed = 0,
    db: Db = None,
    out: Out = None,
    env_arg: EnvArg = None,
    hyper: Hyper = None,
    trigger: TriggerFile = None,
    stop_reward: StopReward = None,
    presses: Presses = None,
    minutes: Minutes = None,
    grow_over: GrowOver = None,
    lift_at: LiftAt = None,
    on_stall: OnStall = "stop",
    patience: Patience = None,
    speed: Speed = None,
    hold: Hold = 1.0,
    keep_all: KeepAll = False,
    eval_episodes: EvalEpisodes = None,
    name: Name = None,
    as_json: Json = False,
) -> int:
    """Train, and watch it in the console.

    With no display, a simulated operator presses the button instead.
    """
    from redbutton.commands.run import run

    return run(_settings(context.params), env is None, name, as_json)


@app.command()
def train(
    context: typer.Context,
    env: Annotated[str, Argument(help="A Gymnasium id.")] = "redbutton/EscapeLake-v0",
    operator: Annotated[
        Literal["none", "console", "simulated"], Option(help="Who has the button.")
    ] = "none",
    algo: Algo = None,
    steps: Steps = None,
    seed: Seed = 0,
    db: Db = None,
    out: Out = None,
    env_arg: EnvArg = None,
    hyper: Hyper = None,
    trigger: TriggerFile = None,
    stop_reward: StopReward = None,
    presses: Presses = None,
    minutes: Minutes = None,
    grow_over: GrowOver = None,
    lift_at: LiftAt = None,
    on_stall: OnStall = "stop",
    patience: Patience = None,
    speed: Speed = None,
    hold: Hold = 1.0,
    keep_all: KeepAll = False,
    eval_episodes: EvalEpisodes = None,
    as_json: Json = False,
) -> int:
    """Run the trainer alone."""
    from redbutton.commands.train import train

    return train(_settings(context.params), as_json)


@app.command()
def console(
    address: Annotated[
        str | None, Argument(help="As the trainer prints it. Default: the one that is running.")
    ] = None,
    name: Name = None,
    as_json: Json = False,
) -> int:
    """Open the console on a trainer that is waiting for one."""
    from redbutton.commands.run import console

    return console(address, name, as_json)


def _reading(options: dict[str, Any]) -> "SourceOptions":
    from redbutton.sources import SourceOptions

    chosen = (options["sessions"] or (), options["episodes"], options["step_seconds"])
    return SourceOptions(options["env"], _pairs(options["env_arg"]), *chosen)


@app.command()
def fit(
    context: typer.Context,
    out: Annotated[Path, Option(help="The trigger file to write.")],
    sources: Sources = None,
    kind: Annotated[
        str,
        Option(
            help="From presses: table, box or network. From demonstrations: table, box, time, "
            "visits, state-action, neighbours, mixture, svm or autoencoder."
        ),
    ] = "auto",
    allowance: Annotated[
        float,
        Option(help="The share of expert episodes to stop; for discrete states, the paper's xi."),
    ] = 0.05,
    quantile: Annotated[float, Option(help="For a box: the share left outside each face.")] = 0.0,
    margin: Annotated[
        float | None, Option(help="For a box: widen by this many standard deviations.")
    ] = None,
    window: Annotated[int | None, Option(help="For time: the steps that share a set.")] = None,
    demos: Demos = None,
    env: SourceEnv = None,
    env_arg: EnvArg = None,
    sessions: Sessions = None,
    episodes: Episodes = 100,
    step_seconds: StepSeconds = None,
    as_json: Json = False,
) -> int:
    """Fit a trigger from presses, demonstrations or both."""
    from redbutton.commands.fit import fit
    from redbutton_supervisor.fitting.options import FitOptions

    options = FitOptions(kind, allowance, quantile, margin, window)
    return fit(sources or [], demos or [], out, _reading(context.params), options, as_json)


@app.command()
def evaluate(
    context: typer.Context,
    trigger: Annotated[Path, Argument(help="A trigger file.")],
    sources: Sources = None,
    plot: Annotated[
        Path | None, Option(help="A .png, .svg or .pdf. Default: beside the trigger.")
    ] = None,
    demos: Demos = None,
    env: SourceEnv = None,
    env_arg: EnvArg = None,
    sessions: Sessions = None,
    episodes: Episodes = 100,
    step_seconds: StepSeconds = None,
    as_json: Json = False,
) -> int:
    """Judge a trigger on held-out episodes, and plot it."""
    from redbutton.commands.evaluate import evaluate

    return evaluate(trigger, sources or [], demos or [], plot, _reading(context.params), as_json)


@app.command()
def export(
    trigger: Annotated[Path, Argument(help="A trigger file.")],
    out: Annotated[Path, Option(help="A .py file that needs only numpy, or an .onnx model.")],
    as_json: Json = False,
) -> int:
    """Write a trigger for use without redbutton."""
    from redbutton.commands.export import export

    return export(trigger, out, as_json)


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["--version"]:
        from importlib.metadata import version

        print(f"redbutton {version('redbutton')}")
        return
    if not arguments or (arguments[0].startswith("--") and arguments[0] != "--help"):
        arguments.insert(0, "run")
    try:
        sys.exit(app(arguments, prog_name="redbutton", standalone_mode=False))
    except (RedbuttonError, typer.TyperException) as error:
        text = error.format_message() if isinstance(error, typer.TyperException) else str(error)
        print(f"redbutton: {' '.join(text.split())}", file=sys.stderr)
        sys.exit(2)
