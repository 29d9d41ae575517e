"""The first screen: choosing a task."""

from redbutton.ui.chooser import Chooser, Entry
from redbutton.ui.window import Window
from redbutton_trainer.tasks.catalogue import TASKS


def pick_task(window: Window) -> str | None:
    """The chosen environment's id, or None if the window was closed."""
    index = Chooser(
        "Watch an agent learn, stop it when it goes wrong, then hand the button over.",
        "Choose a task",
        [Entry(t.title, t.advice, f"{env_id}  ·  {t.algo}") for env_id, t in TASKS.items()],
        "Any other Gymnasium task: redbutton run ENV",
    ).ask(window)
    return None if index is None else list(TASKS)[index]
