"""Which control does what, with the operator's own choices remembered."""

from pathlib import Path

import msgspec
import platformdirs

from redbutton.console.machine.actions import REASONS, Action
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import write_atomically

SPACE = "key/space"
DEFAULT_KEYS = {
    Action.STOP: ("space",),
    Action.RESUME: ("return", "enter"),
    Action.PAUSE: ("p",),
    Action.UNDO: ("u", "backspace"),
    Action.SLOWER: ("-", "[-]", "left"),
    Action.FASTER: ("+", "=", "[+]", "right"),
    Action.HAND_OVER: ("h",),
    Action.SHADOW: ("s",),
    Action.REACTION: ("r",),
    Action.BIND: ("b",),
    Action.SKIP: ("k",),
    Action.LOOK: ("l",),
    **{action: (f"{key}", f"[{key}]") for key, action in enumerate(REASONS, 1)},
}
_DEFAULTS = {f"key/{key}": action for action, keys in DEFAULT_KEYS.items() for key in keys}


def describe(control: str) -> str:
    """A control's name for people: "key/return" is Enter, "pad/<id>/button 3" is Button 3."""
    name = control.split("/", 1 if control.startswith("key/") else 2)[-1]
    return {"return": "Enter", "-": "−"}.get(name, name.capitalize())


class Bindings:
    """Space always stops, and so does any gamepad button that has no other job."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path or platformdirs.user_config_path("redbutton") / "bindings.json"
        self.chosen: dict[str, Action] = {}
        self.problem: str | None = None
        try:
            self.chosen = msgspec.json.decode(self._path.read_bytes(), type=dict[str, Action])
        except FileNotFoundError:
            pass
        except (OSError, msgspec.DecodeError) as error:
            self.problem = f"Using the default controls, as {self._path} is unreadable: {error}"

    def action(self, control: str) -> Action | None:
        if control == SPACE:
            return Action.STOP
        fallback = Action.STOP if "/button " in control else None
        return self.chosen.get(control) or _DEFAULTS.get(control, fallback)

    def controls(self, action: Action) -> list[str]:
        """The keyboard's default for `action`, if it still has that job, then the chosen ones."""
        keys = [f"key/{key}" for key in DEFAULT_KEYS[action]]
        default = [key for key in keys if self.action(key) is action][:1]
        return default + [c for c, a in self.chosen.items() if a is action and c not in default]

    def uses(self, device_prefix: str) -> bool:
        return any(control.startswith(device_prefix) for control in self.chosen)

    def bind(self, control: str, action: Action) -> None:
        if control != SPACE:
            self.chosen[control] = action
            self._save()

    def reset(self) -> None:
        self.chosen.clear()
        self._save()

    def _save(self) -> None:
        try:
            write_atomically(self._path, msgspec.json.format(msgspec.json.encode(self.chosen)))
            self.problem = None
        except RedbuttonError as error:
            self.problem = f"These controls will not be remembered: {error}"
