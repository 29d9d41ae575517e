"""`redbutton train`. As a module, it is the trainer that `redbutton run` starts."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import msgspec

from redbutton.children import when_parent_leaves
from redbutton.output import bad_input_exits, say, show
from redbutton.tensorboard import CurveWriter, require_tensorboard
from redbutton_trainer.settings import TrainSettings
from redbutton_trainer.training import Result, Training

STALLED, INTERRUPTED = 3, 130


@contextlib.contextmanager
def _progress_bar(training: Training) -> Iterator[None]:
    from rich import progress
    from rich.console import Console

    session, done = training.env.session, threading.Event()
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        auto_refresh=False,
    )
    task = bar.add_task("", total=training.steps)

    def update() -> None:
        text = (
            f"{training.algo} · {session.episode.number + 1:,} episodes · {session.stops:,} stops"
        )
        bar.update(task, completed=session.steps, description=text, refresh=True)

    def keep_updating() -> None:
        while not done.wait(0.5):
            update()

    thread = threading.Thread(target=keep_updating, daemon=True)
    with bar:
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            update()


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
    if result.note:
        lines.append(f"Note: {result.note}.")
    if result.trigger_words:
        lines.append(f"The trigger stops it: {'; or '.join(result.trigger_words)}.")
    files = {"Policy": result.policy, "Trigger": result.trigger, "Log": result.db}
    show(result, lines + [f"{name}: {path}" for name, path in files.items() if path], as_json)
    if result.stalled:
        say(f"redbutton: {result.stalled}; refit the trigger, or see --on-stall")
    return STALLED if result.stalled else 0


@contextlib.contextmanager
def _training(settings: TrainSettings) -> Iterator[Training]:
    if settings.tensorboard:
        require_tensorboard()
    # An environment or a learner that prints must not spoil the JSON.
    with (
        contextlib.redirect_stdout(sys.stderr),
        Training(settings) as training,
        contextlib.ExitStack() as stack,
    ):
        _end_on_signals(training)
        if settings.tensorboard:
            session = training.env.session
            stack.enter_context(
                CurveWriter(Path(settings.tensorboard), session.recorder.log.path, session.info)
            )
        yield training


def train(settings: TrainSettings, as_json: bool) -> int:
    with _training(settings) as training:
        if training.env.address:
            say(f"Training waits for an operator: redbutton console {training.env.address}")
        with _progress_bar(training):
            result = training.run()
    return show_result(result, as_json) or (0 if result.completed else INTERRUPTED)


def _train_for_parent(encoded_settings: str) -> None:
    settings = msgspec.json.decode(encoded_settings, type=TrainSettings)
    with bad_input_exits(), _training(settings) as training:
        when_parent_leaves(training.end)
        result = training.run()
    with contextlib.suppress(BrokenPipeError), open(1, "wb", closefd=False) as parent:
        parent.write(b"\n" + msgspec.json.encode(result))


if __name__ == "__main__":
    _train_for_parent(sys.argv[1])
