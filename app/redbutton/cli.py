"""The command line. It imports nothing heavy until a command runs."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from redbutton import cli_options as shared
from redbutton.cli_command import guarded
from redbutton.cli_training import parse_pairs, settings_from, with_training_options
from redbutton.output import faults_exit
from redbutton.targets import hide_invitation
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import DEFAULT_LOG, DEFAULT_STORE

if TYPE_CHECKING:
    from redbutton.sources import SourceOptions

app = typer.Typer(
    help="Supervise reinforcement learning with an emergency stop. "
    "With no command, pick a task and start watching.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def command(function: Callable[..., int]) -> Callable[..., int]:
    return app.command()(guarded(function))


@command
@with_training_options
def run(
    context: typer.Context,
    env: Annotated[str | None, Argument(help="A Gymnasium id. Default: pick one.")] = None,
    name: shared.Name = None,
    as_json: shared.Json = False,
    **_: object,
) -> int:
    """Train, and watch it in the console.

    With no display, a simulated operator presses the button instead.
    """
    from redbutton.commands.run import run

    settings = settings_from(context)
    return run(settings, env is None and not settings.resume, name, as_json)


@command
@with_training_options
def train(
    context: typer.Context,
    env: Annotated[str, Argument(help="A Gymnasium id.")] = "redbutton/EscapeLake-v0",
    operator: Annotated[
        Literal["none", "console", "simulated"], Option(help="Who has the button.")
    ] = "none",
    as_json: shared.Json = False,
    **_: object,
) -> int:
    """Run the trainer alone."""
    from redbutton.commands.train import train

    return train(settings_from(context), as_json)


@command
def console(
    trainer: shared.Trainer = None, name: shared.Name = None, as_json: shared.Json = False
) -> int:
    """Open the console on a trainer, here or on another machine."""
    from redbutton.commands.run import console

    return console(trainer, name, as_json)


@command
def record(
    env: Annotated[str, Argument(help="A Gymnasium id.")],
    expert: Annotated[bool, Option("--expert", help="Let the built-in planner play.")] = False,
    episodes: Annotated[
        int | None,
        Option(min=1, max=1_000_000, help="Finish after keeping this many. For --expert: 100."),
    ] = None,
    sloppiness: Annotated[
        float, Option(help="The share of the planner's moves that are random.")
    ] = 0.0,
    speed: shared.Speed = None,
    repeat: Annotated[
        int, Option(min=1, max=100, help="Hold each action for this many steps.")
    ] = 1,
    seed: Annotated[int | None, Option(min=0, max=2**31 - 1, help="Default: a new one.")] = None,
    db: shared.Db = None,
    env_arg: shared.EnvArg = None,
    name: shared.Name = None,
    as_json: shared.Json = False,
) -> int:
    """Play demonstrations with the keyboard or a gamepad, or have a planner play them."""
    from redbutton.commands.record import Recording, record

    how = Recording(expert, episodes, sloppiness, speed, repeat, seed, name)
    return record(env, parse_pairs(env_arg), db or DEFAULT_LOG, how, as_json)


def _reading(options: dict[str, Any]) -> "SourceOptions":
    from redbutton.sources import SourceOptions

    chosen = (options["sessions"] or (), options["episodes"], options["step_seconds"])
    return SourceOptions(options["env"], parse_pairs(options["env_arg"]), *chosen)


@command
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


@command
def evaluate(
    context: typer.Context,
    trigger: Annotated[Path, Argument(help="A trigger file.")],
    sources: shared.Sources = None,
    plot: shared.Plot = None,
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


@command
def compare(
    context: typer.Context,
    env: Annotated[str, Argument(help="A Gymnasium id.")],
    trigger: Annotated[Path, Option(help="The trigger to try.")],
    seeds: shared.Seeds = None,
    target: Annotated[
        float | None, Option(help="The score to time. Default: 80% of the way to the best.")
    ] = None,
    plot: shared.Plot = None,
    algo: shared.Algo = None,
    steps: shared.Steps = None,
    seed: Annotated[int, Option(help="The first seed.")] = 0,
    env_arg: shared.EnvArg = None,
    hyper: shared.Hyper = None,
    demos: shared.LearnFrom = None,
    demo_ratio: shared.DemoRatio = None,
    stop_reward: shared.StopReward = None,
    grow_over: shared.GrowOver = None,
    lift_at: shared.LiftAt = None,
    eval_episodes: Annotated[int | None, Option(help="For each evaluation. Default: 3.")] = None,
    jobs: shared.Jobs = None,
    ray: shared.Ray = None,
    store: shared.Store = DEFAULT_STORE,
    fresh: shared.Fresh = False,
    as_json: shared.Json = False,
) -> int:
    """Train with and without a trigger over many seeds, and say whether it helps."""
    from redbutton.commands.compare import compare
    from redbutton_trainer.experiments.sweep import Sweep

    sweep = Sweep(store, jobs, ray, fresh)
    return compare(settings_from(context), sweep, seeds, target, plot, as_json)


@command
def reproduce(
    names: Annotated[
        list[str] | None,
        Argument(
            help="figure2, figure3, kinds, presses, figure4, cheetah, hopper, room, r2d3, "
            "demo-ratio, exploration, few-demos or r2d3-estop. Default: all, which takes hours."
        ),
    ] = None,
    out: Annotated[Path, Option(help="The folder for plots and numbers.")] = Path("figures"),
    seeds: shared.Seeds = None,
    steps: Annotated[int | None, Option(min=1, help="Steps of each run.")] = None,
    full: Annotated[bool, Option("--full", help="At the papers' own scale.")] = False,
    jobs: shared.Jobs = None,
    ray: shared.Ray = None,
    store: shared.Store = DEFAULT_STORE,
    fresh: shared.Fresh = False,
    as_json: shared.Json = False,
) -> int:
    """Run the papers' experiments, and draw their figures."""
    from redbutton.commands.reproduce import reproduce
    from redbutton_trainer.experiments.figure import Scale
    from redbutton_trainer.experiments.sweep import Sweep

    scale = Scale(Sweep(store, jobs, ray, fresh), seeds, steps, full)
    return reproduce(names or (), out, scale, as_json)


@command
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


@command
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


@command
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


@command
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


@command
def doctor(
    trainer: shared.Trainer = None, db: shared.Db = None, as_json: shared.Json = False
) -> int:
    """Check the display, OpenGL, devices, the link and the log, and say what to install."""
    from redbutton.commands.doctor import doctor

    return doctor(trainer, db or DEFAULT_LOG, as_json)


def main() -> None:
    arguments = sys.argv[1:]
    hide_invitation(arguments)
    if arguments[:1] == ["--version"]:
        from importlib.metadata import version

        print(f"redbutton {version('redbutton')}")
        return
    if not arguments or (arguments[0].startswith("--") and arguments[0] != "--help"):
        arguments.insert(0, "run")
    if "--ray" in arguments:  # Its value is optional, which typer cannot say.
        after = arguments.index("--ray") + 1
        if not re.fullmatch(r"auto|local|.+:\d+", "".join(arguments[after : after + 1])):
            arguments.insert(after, "local")
    with faults_exit():
        try:
            sys.exit(app(arguments, prog_name="redbutton", standalone_mode=False))
        except typer.TyperException as error:
            raise RedbuttonError(error.format_message()) from error
