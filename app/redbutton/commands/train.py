"""`redbutton train`. As a module, it is the trainer that `redbutton run` starts."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

import msgspec

from redbutton import children
from redbutton.interrupts import INTERRUPTED
from redbutton.output import STALLED, faults_exit, progress_bar, reserve_stdout, say, show
from redbutton.sources import demonstrations_for
from redbutton.tensorboard import CurveWriter, require_tensorboard
from redbutton_data.files import protecting
from redbutton_trainer.result import Result
from redbutton_trainer.settings import TrainSettings
from redbutton_trainer.training import Training


@contextlib.contextmanager
def _progress_bar(training: Training) -> Iterator[None]:
    session, done = training.env.session, threading.Event()

    def keep_updating() -> None:
        with progress_bar() as update:
            for last in iter(lambda: done.wait(0.5), None):
                counts = f"{session.episodes:,} episodes · {session.stops:,} stops"
                if evaluation := session.evaluation:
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
    with (
        protecting(settings.demos),  # With the files that reading them turns up.
        Training(settings, demonstrations_for(settings)) as training,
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
            say(f"Training waits for an operator: {training.env.how_to_join()}")
        with _progress_bar(training):
            result = training.run()
    interrupted = not result.completed or result.eval_cut_short == "interrupted"
    return show_result(result, as_json) or (INTERRUPTED if interrupted else 0)


def _train_for_parent(encoded_settings: str) -> None:
    reserve_stdout()  # The parent reads it only at the end.
    with _training(msgspec.json.decode(encoded_settings, type=TrainSettings)) as training:
        children.when_parent_leaves(training.end)
        if training.settings.listen:
            say(f"Other operators can join: {training.env.how_to_join()}")
        result = training.run()
    show(result, (), as_json=True)


if __name__ == "__main__":
    with faults_exit():
        _train_for_parent(*children.arguments())
