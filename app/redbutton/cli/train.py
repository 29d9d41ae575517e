"""`redbutton train`. As a module, it is the trainer that `redbutton run` starts."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from typer import Argument

from redbutton import children
from redbutton.api.sources import demonstrations_for
from redbutton.cli.shared import options as shared
from redbutton.cli.shared.flags import given_options, with_options
from redbutton.interrupts import INTERRUPTED
from redbutton.output import STALLED, faults_exit, progress_bar, reserve_stdout, say, show
from redbutton.report.tensorboard import CurveWriter, require_tensorboard
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import protecting
from redbutton_supervisor.link.protocol import Payoff
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.runs.options import TrainOptions
from redbutton_trainer.runs.result import Result
from redbutton_trainer.runs.resuming import options_to_resume
from redbutton_trainer.runs.training import Training
from redbutton_trainer.tasks.catalogue import DEFAULT_TASK


def train_options(context: typer.Context) -> TrainOptions:
    """Those that were typed, or those of the session to resume."""
    given, session = given_options(context, TrainOptions), context.params["session"]
    if "listen" in given:
        given.setdefault("operator", "console")
    if given.pop("resume", False):
        return options_to_resume(Path(given.get("db", TrainOptions.db)), session, given)
    if session:
        raise RedbuttonError("--session picks the session for --resume")
    return TrainOptions(**given)


@contextlib.contextmanager
def _progress_bar(training: Training) -> Iterator[None]:
    episodes, done = training.episodes, threading.Event()

    def keep_updating() -> None:
        with progress_bar() as update:
            for last in iter(lambda: done.wait(0.5), None):
                counts = f"{episodes.started:,} episodes · {episodes.stops:,} stops"
                if evaluation := training.env.machine.evaluation:
                    counts += f" · evaluation {evaluation.started} of {evaluation.episodes}"
                update(f"{training.algo} · {counts}", training.done, training.steps)
                if last:
                    return

    thread = threading.Thread(target=keep_updating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _end_on_signals(training: Training) -> None:
    """The first Ctrl-C ends the run between two steps. A second does not wait."""

    def end(number: int, _frame: object) -> None:
        signal.signal(number, signal.default_int_handler)
        training.end()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, end)


def show_result(result: Result, as_json: bool) -> int:
    """Returns the exit code for a run that nobody interrupted."""
    lines = result.lines()
    if not result.completed and result.policy:
        lines.append("--resume carries on from here.")
    if result.loop == "compiled":
        lines.append("The updates ran in the compiled loop.")
    elif result.loop:
        lines.append(f"The updates ran in stable-baselines3's own loop: {result.loop_reason}.")
    if result.note:
        lines.append(f"Note: {result.note}.")
    if result.trigger_words:
        lines.append(f"The trigger stops it: {'; or '.join(result.trigger_words)}.")
    files = {"Policy": result.policy, "Trigger": result.trigger, "Log": result.db}
    show(result, lines + [f"{name}: {path}" for name, path in files.items() if path], as_json)
    if result.stalled:
        say(f"redbutton: {result.stalled}; refit the trigger, or see --on-stall")
    return STALLED if result.stalled else 0


def _payoff_of(options: TrainOptions, trigger: Trigger) -> Payoff:
    from redbutton_trainer.compare.payoff import payoff_of  # Slow, and seldom needed.

    return payoff_of(options, trigger)


@contextlib.contextmanager
def _training(options: TrainOptions) -> Iterator[Training]:
    if options.tensorboard:
        require_tensorboard()
    with (
        protecting(options.demos),  # With the files that reading them turns up.
        Training(options, demonstrations_for(options), _payoff_of) as training,
        contextlib.ExitStack() as stack,
    ):
        _end_on_signals(training)
        if options.tensorboard:
            folder, session = Path(options.tensorboard), training.session
            stack.enter_context(CurveWriter(folder, session.recorder.log.path, session.info))
        yield training


def train_here(options: TrainOptions, as_json: bool) -> int:
    with _training(options) as training:
        if training.env.address:
            say(f"Training waits for an operator: {training.env.how_to_join()}")
        with _progress_bar(training):
            result = training.run()
    interrupted = not result.completed or result.eval_cut_short == "interrupted"
    return show_result(result, as_json) or (INTERRUPTED if interrupted else 0)


@with_options(TrainOptions)
def train(
    context: typer.Context,
    env_id: Annotated[str, Argument(metavar="ENV", help="A Gymnasium id.")] = DEFAULT_TASK,
    session: shared.SessionToResume = None,
    as_json: shared.Json = False,
    **_: object,
) -> int:
    return train_here(train_options(context), as_json)


def _train_for_parent(encoded_options: str) -> None:
    reserve_stdout()  # The parent reads it only at the end.
    with _training(msgspec.json.decode(encoded_options, type=TrainOptions)) as training:
        children.when_parent_leaves(training.end)
        if training.options.listen:
            say(f"Other operators can join: {training.env.how_to_join()}")
        result = training.run()
    show(result, (), as_json=True)


if __name__ == "__main__":
    with faults_exit():
        _train_for_parent(*children.arguments())
