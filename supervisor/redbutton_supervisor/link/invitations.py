"""How a console on the same machine finds a trainer and its key: a private file for each."""

import socket
from pathlib import Path

import msgspec
import platformdirs

from redbutton_data.errors import RedbuttonError
from redbutton_data.files import write_atomically
from redbutton_supervisor.link import protocol


class Invitation(msgspec.Struct, frozen=True):
    session: str
    env_id: str
    host: str
    port: int
    frame_port: int
    trainer_key: str
    console_secret: str
    version: int = protocol.VERSION

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    def __repr__(self) -> str:  # Keeps the keys out of tracebacks.
        return f"Invitation({self.env_id} at {self.address})"


def _folder() -> Path:
    return platformdirs.user_state_path("redbutton") / "trainers"


def publish(invitation: Invitation) -> None:
    path = _folder() / f"{invitation.session}.json"
    write_atomically(path, msgspec.json.encode(invitation), private=True)


def withdraw(session: str) -> None:
    (_folder() / f"{session}.json").unlink(missing_ok=True)


def _abandoned(invitation: Invitation) -> bool:
    """Whether the trainer was killed before it could withdraw its invitation."""
    try:
        socket.create_connection((invitation.host, invitation.port), timeout=0.2).close()
    except ConnectionRefusedError:
        return True
    except OSError:
        pass
    return False


def _invitations() -> list[Invitation]:
    found = []
    for path in sorted(_folder().glob("*.json")):
        try:
            found.append(msgspec.json.decode(path.read_bytes(), type=Invitation))
        except (OSError, msgspec.DecodeError):
            continue  # Withdrawn just now, or not ours.
    # A home folder may be shared with other machines, whose trainers are not dead but elsewhere,
    # so an abandoned invitation is passed over rather than deleted.
    return found


def find(address: str | None) -> Invitation | None:
    """The running trainer with this address or session id, or the only one there is."""
    wanted = address and address.removeprefix("tcp://").replace("localhost", "127.0.0.1")
    matches = [
        invitation
        for invitation in _invitations()
        if wanted in (None, invitation.address, invitation.session) and not _abandoned(invitation)
    ]
    if len(matches) > 1:
        choices = ", ".join(f"{match.address} ({match.env_id})" for match in matches)
        raise RedbuttonError(f"several trainers are running; name one of {choices}")
    if matches and matches[0].version != protocol.VERSION:
        older = "trainer" if matches[0].version < protocol.VERSION else "console"
        raise RedbuttonError(f"the {older} speaks an older protocol; upgrade redbutton there")
    return matches[0] if matches else None
