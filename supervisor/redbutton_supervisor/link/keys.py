"""A session's keys. Those of a trainer that others can reach outlast it, for when it resumes."""

import contextlib
from pathlib import Path

import msgspec
import zmq

from redbutton_data.files import write_atomically
from redbutton_supervisor.link.invitations import Invitation, private_folder


class Keys(msgspec.Struct, frozen=True):
    trainer_secret: str
    console_secret: str

    def __repr__(self) -> str:
        return "Keys(...)"


def new_keys() -> Keys:
    return Keys(*(zmq.curve_keypair()[1].decode() for _ in range(2)))


def lasting_keys(session: str) -> Keys:
    path = private_folder("keys") / f"{session}.json"
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=Keys)
    keys = new_keys()
    write_atomically(path, msgspec.json.encode(keys), private=True)
    return keys


def write_invitation(invitation: Invitation) -> Path:
    path = private_folder("keys") / f"{invitation.session}.invitation"
    write_atomically(path, f"{invitation.text}\n".encode(), private=True)
    return path
