"""The command line. It imports nothing heavy until a command runs."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from redbutton import cli_options as shared
from redbutton.output import bad_input_exits
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import DEFAULT_LOG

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
    algo: shared.Algo = None,
    steps: shared.Steps = None,
    seed: shared.Seed = 0,
    db: shared.Db = None,
    out: shared.Out = None,
    env_arg: shared.EnvArg = None,
    hyper: shared.Hyper = None,
    trigger: shared.TriggerFile = None,
    stop_reward: shared.StopReward = None,
    presses: shared.Presses = None,
    minutes: shared.Minutes = None,
    grow_over: shared.GrowOver = None,
    lift_at: shared.LiftAt = None,
    on_stall: shared.OnStall = "stop",
    patience: shared.Patience = None,
    speed: shared.Speed = None,
    hold: shared.Hold = 1.0,
    keep_all: shared.KeepAll = False,
    eval_episodes: shared.EvalEpisodes = None,
    tensorboard: shared.TensorBoard = None,
    name: shared.Name = None,
    as_json: shared.Json = False,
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
    algo: shared.Algo = None,
    steps: shared.Steps = None,
    seed: shared.Seed = 0,
    db: shared.Db = None,
    out: shared.Out = None,
    env_arg: shared.EnvArg = None,
    hyper: shared.Hyper = None,
    trigger: shared.TriggerFile = None,
    stop_reward: shared.StopReward = None,
    presses: shared.Presses = None,
    minutes: shared.Minutes = None,
    grow_over: shared.GrowOver = None,
    lift_at: shared.LiftAt = None,
    on_stall: shared.OnStall = "stop",
    patience: shared.Patience = None,
    speed: shared.Speed = None,
    hold: shared.Hold = 1.0,
    keep_all: shared.KeepAll = False,
    eval_episodes: shared.EvalEpisodes = None,
    tensorboard: shared.TensorBoard = None,
    as_json: shared.Json = False,
) -> int:
    """Run the trainer alone."""
    from redbutton.commands.train import train

    return train(_settings(context.params), as_json)


@app.command()
def console(
    address: Annotated[
        str | None, Argument(help="As the trainer prints it. Default: the one that is running.")
    ] = None,
    name: shared.Name = None,
    as_json: shared.Json = False,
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
    sources: shared.Sources = None,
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
    demos: shared.Demos = None,
    env: shared.SourceEnv = None,
    env_arg: shared.EnvArg = None,
    sessions: shared.Sessions = None,
    episodes: shared.Episodes = 100,
    step_seconds: shared.StepSeconds = None,
    as_json: shared.Json = False,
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
    sources: shared.Sources = None,
    plot: Annotated[
        Path | None, Option(help="A .png, .svg or .pdf. Default: beside the trigger.")
    ] = None,
    demos: shared.Demos = None,
    env: shared.SourceEnv = None,
    env_arg: shared.EnvArg = None,
    sessions: shared.Sessions = None,
    episodes: shared.Episodes = 100,
    step_seconds: shared.StepSeconds = None,
    as_json: shared.Json = False,
) -> int:
    """Judge a trigger on held-out episodes, and plot it."""
    from redbutton.commands.evaluate import evaluate

    return evaluate(trigger, sources or [], demos or [], plot, _reading(context.params), as_json)


@app.command()
def export(
    file: Annotated[Path, Argument(help="A trigger file, or a log.")],
    out: Annotated[
        Path,
        Option(
            help="For a trigger: .py (needs only numpy) or .onnx. "
            "For a log: .csv, .parquet, .npz, or a Minari folder such as presses-v0."
        ),
    ],
    sessions: shared.Sessions = None,
    env: Annotated[str | None, Option(help="The task to pick from a log.")] = None,
    as_json: shared.Json = False,
) -> int:
    """Write a trigger, or a log's episodes, for use elsewhere."""
    from redbutton.commands.export import export

    return export(file, out, sessions or (), env, as_json)


@app.command()
def sessions(
    log: shared.LogFile = DEFAULT_LOG,
    sessions: shared.Sessions = None,
    name: Annotated[str | None, Option(help="Name the session.")] = None,
    note: Annotated[str | None, Option(help="Set the session's note.")] = None,
    merge: Annotated[list[Path] | None, Option(help="Copy another log's sessions in.")] = None,
    extract: Annotated[Path | None, Option(help="Copy sessions to one new file.")] = None,
    delete: Annotated[bool, Option("--delete", help="Delete sessions, after asking.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    as_json: shared.Json = False,
) -> int:
    """List a log's sessions, or name, merge, extract or delete them."""
    from redbutton.commands.sessions import Changes, manage

    changes = Changes(name, note, merge or (), extract, delete, yes)
    return manage(log, sessions or (), changes, as_json)


@app.command()
def replay(
    log: shared.LogFile = DEFAULT_LOG,
    session: Annotated[str | None, Option(help="Its name, or the start of its id.")] = None,
    episode: Annotated[int | None, Option(help="Start in this episode.")] = None,
    step: Annotated[int, Option(help="Start at this step.")] = 0,
    trigger: Annotated[
        Path | None, Option(help="A trigger to lay over it. Default: the session's own.")
    ] = None,
    speed: Annotated[float, Option(help="1 is real time.")] = 1.0,
    save: Annotated[
        Path | None, Option(help="Write an .mp4 or .gif instead of opening a window.")
    ] = None,
    to_episode: Annotated[int | None, Option(help="The film's last episode.")] = None,
    to_step: Annotated[int | None, Option(help="The film's last step.")] = None,
    name: shared.Name = None,
    as_json: shared.Json = False,
) -> int:
    """Watch a session again, mend its stops, or save a film of it."""
    from redbutton.commands.replay import Start, replay

    start = Start(session, episode, step, to_episode, to_step, speed)
    return replay(log, trigger, start, save, name, as_json)


@app.command()
def report(
    log: shared.LogFile = DEFAULT_LOG,
    out: Annotated[Path, Option(help="The page to write.")] = Path("report.html"),
    sessions: shared.Sessions = None,
    trigger: Annotated[
        Path | None, Option(help="The trigger to evaluate. Default: the log's latest.")
    ] = None,
    tensorboard: shared.TensorBoard = None,
    as_json: shared.Json = False,
) -> int:
    """Write one self-contained HTML page about a log."""
    from redbutton.commands.report import report

    return report(log, out, sessions or (), trigger, tensorboard, as_json)


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["--version"]:
        from importlib.metadata import version

        print(f"redbutton {version('redbutton')}")
        return
    if not arguments or (arguments[0].startswith("--") and arguments[0] != "--help"):
        arguments.insert(0, "run")
    with bad_input_exits():
        try:
            sys.exit(app(arguments, prog_name="redbutton", standalone_mode=False))
        except typer.TyperException as error:
            raise RedbuttonError(error.format_message()) from error
