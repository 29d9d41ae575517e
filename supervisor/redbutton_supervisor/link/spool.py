"""Presses that no trainer has acknowledged, kept on disk until they reach their log."""

import time
import uuid
from pathlib import Path

import msgspec

from redbutton_data.files import write_atomically
from redbutton_data.log import Log
from redbutton_supervisor.link.invitations import is_running, private_folder
from redbutton_supervisor.link.protocol import Press, Undo


def _path(message: Press | Undo) -> Path:
    name = uuid.uuid5(uuid.NAMESPACE_OID, message.id)
    return _folder() / f"{name}.json"


def _folder() -> Path:
    return private_folder("unsaved")


def keep(message: Press | Undo, *, durable: bool = True) -> None:
    write_atomically(_path(message), msgspec.json.encode(message), private=True, durable=durable)


def forget(message: Press | Undo) -> None:
    _path(message).unlink(missing_ok=True)


def kept(session: str | None = None) -> list[Press | Undo]:
    """Those of one session, or of all."""
    messages = []
    for path in _folder().glob("*.json"):
        try:
            message: Press | Undo = msgspec.json.decode(path.read_bytes(), type=Press | Undo)
        except OSError, msgspec.DecodeError:
            continue  # Taken just now by another process, or not ours.
        if session in (None, message.session):
            messages.append(message)
    return messages


def recover(log: Log) -> int:
    """Move the kept presses and undos of this log's sessions into it, and count them."""
    recovered = 0
    for message in kept():
        if is_running(message.session):  # Its trainer has yet to say what the press stopped.
            continue
        for (key,) in log.query("SELECT id FROM sessions WHERE uuid = ?", message.session):
            log.append(key, [message.row()._replace(logged_at=time.time())])
            forget(message)
            recovered += 1
    return recovered
