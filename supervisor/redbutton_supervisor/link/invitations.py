"""How a console finds a trainer and its key.

On the same machine, each running trainer has a private file. For another machine, the same facts
make one line of text.
"""

import base64
import re
import socket
import uuid
from pathlib import Path

import msgspec
import platformdirs
from zmq.utils import z85

from redbutton_data.errors import RedbuttonError
from redbutton_data.files import write_atomically
from redbutton_supervisor.link import protocol

SCHEME = "redbutton://"
LOOPBACK = "127.0.0.1"
_ADDRESS = r"(?:\[(?P<six>[0-9a-fA-F:.]{2,45})\]|(?P<host>[\w.*-]{1,253})):(?P<port>\d{1,5})"
_SECRET_BYTES = 1 + 16 + 32 + 32


class Invitation(msgspec.Struct, frozen=True):
    session: str
    env_id: str
    host: str
    port: int
    trainer_key: str
    console_secret: str
    version: int = protocol.VERSION

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def text(self) -> str:
        """Whoever has this can watch and press."""
        keys = (z85.decode(key) for key in (self.trainer_key, self.console_secret))
        secret = b"".join((bytes([self.version]), uuid.UUID(self.session).bytes, *keys))
        return f"{SCHEME}{self.address}/{base64.urlsafe_b64encode(secret).decode()}"

    def __repr__(self) -> str:  # Keeps the keys out of tracebacks.
        return f"Invitation({self.env_id} at {self.address})"


def split_address(address: str) -> tuple[str, int]:
    found = re.fullmatch(_ADDRESS, address, re.ASCII)
    if not found or int(found["port"]) > 65535:
        raise RedbuttonError(f"expected HOST:PORT, such as 0.0.0.0:5555, not {address[:80]!r}")
    return found["six"] or found["host"], int(found["port"])


def parse(text: str) -> Invitation:
    """From any text that holds one, even if a terminal or a mail has wrapped its lines.

    Errors never repeat the text, which holds the key.
    """
    pattern = rf"{SCHEME}({_ADDRESS})/(?P<secret>[\w-]{{4,{_SECRET_BYTES * 4 // 3}}})"
    found = re.search(pattern, "".join(text.split()), re.ASCII)
    coded = found["secret"] if found else ""
    secret = base64.urlsafe_b64decode(coded[: len(coded) // 4 * 4])
    if secret:
        protocol.check_version(secret[0])
    if not found or len(secret) != _SECRET_BYTES:
        raise RedbuttonError(f"the invitation is incomplete; copy all of it, from {SCHEME} on")
    key, own = (z85.encode(secret[at : at + 32]).decode() for at in (17, 49))
    return Invitation(str(uuid.UUID(bytes=secret[1:17])), "", *split_address(found[1]), key, own)


def private_folder(name: str) -> Path:
    return platformdirs.user_state_path("redbutton") / name


def publish(invitation: Invitation) -> None:
    path = private_folder("trainers") / f"{invitation.session}.json"
    write_atomically(path, msgspec.json.encode(invitation), private=True)


def withdraw(session: str) -> None:
    (private_folder("trainers") / f"{session}.json").unlink(missing_ok=True)


def _abandoned(invitation: Invitation) -> bool:
    """Whether the trainer was killed before it could withdraw its invitation.

    The system accepts at once for a live one, however busy. Windows takes seconds to refuse.
    """
    try:
        socket.create_connection((invitation.host, invitation.port), timeout=0.2).close()
    except OSError:
        return True
    return False


def _invitations() -> list[Invitation]:
    found = []
    for path in sorted(private_folder("trainers").glob("*.json")):
        try:
            found.append(msgspec.json.decode(path.read_bytes(), type=Invitation))
        except OSError, msgspec.DecodeError:
            continue  # Withdrawn just now, or not ours.
    # A home folder may be shared with other machines, whose trainers are not dead but elsewhere,
    # so an abandoned invitation is passed over rather than deleted.
    return found


def is_running(session: str) -> bool:
    """Whether its trainer is open to consoles on this machine."""
    return any(found.session == session and not _abandoned(found) for found in _invitations())


def find(address: str | None) -> Invitation | None:
    """The trainer on this machine with this address or session id, or the only one there is."""
    wanted = address and address.removeprefix("tcp://").replace("localhost", LOOPBACK)
    named = (one for one in _invitations() if wanted in (None, one.address, one.session))
    matches = [invitation for invitation in named if not _abandoned(invitation)]
    if len(matches) > 1:
        choices = ", ".join(f"{match.address} ({match.env_id})" for match in matches)
        raise RedbuttonError(f"several trainers are running; name one of {choices}")
    if matches:
        protocol.check_version(matches[0].version)
    return matches[0] if matches else None
