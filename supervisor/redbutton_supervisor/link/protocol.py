"""The messages of the link.

On the wire a message is one frame: a version byte, then MessagePack. Frames travel on a
connection of their own, one for each request, so that they neither queue nor delay a press. So
does the scene, in small parts.
"""

from typing import Annotated, Literal

import msgspec

from redbutton_data.errors import RedbuttonError
from redbutton_data.log.rows import Ending, RetractionRow, Source, StopRow
from redbutton_data.scenes import Snapshot
from redbutton_supervisor.options import FASTEST, SLOWEST

VERSION = 3

HEARTBEAT_SECONDS = 0.05
LEASE_SECONDS = 0.5
"""How long training goes on after a console's last heartbeat."""
STALE_SECONDS = 0.75
"""How long a frame may go undrawn before training waits."""
BUTTON_DOWN = "button down"
"""The reason for the short pause that follows every press."""
MOST_BYTES_TO_TRAINER = 1 << 20
MOST_BYTES_TO_CONSOLE = 32 << 20
MOST_SCENE_BYTES = 250 << 20
SCENE_PART_BYTES = 32 << 10
MOST_FRAME_BYTES = 4 << 20
MOST_FRAMES_UNDER_WAY = 16
FRAMES = b"/frames"
"""Ends the name of a console's second connection."""

Name = Annotated[str, msgspec.Meta(max_length=200)]
Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]
Seconds = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]
Lag = Annotated[float, msgspec.Meta(ge=0, le=1e12)]
Reaction = Annotated[float, msgspec.Meta(gt=0, le=10)]
Mode = Literal["watching", "fitting", "automatic", "finished"]
NoticeKind = Literal["no_trigger", "doubt", "problem", "called_back"]


class Message(msgspec.Struct, frozen=True, tag=True):
    pass


class Shown(msgspec.Struct, frozen=True, array_like=True):
    """A frame that a console drew, and when by its own clock."""

    number: Count
    episode: Count
    step: Count
    shown_at: Seconds
    watched: bool


class Heartbeat(Message, frozen=True):
    """Sent from the window's own loop, so that a hung window counts as absent."""

    operator: Name
    clock: Seconds
    welcomed: bool
    pause: Name | None
    """Why this console holds training up; None while its operator is watching."""
    shown: tuple[Shown, ...] = ()
    """Repeated until a `Status` echoes a heartbeat that had them."""
    drawn: Count = 0
    """The number of the frame on its screen."""
    done: bool = False
    """Whether it has heard that training is over, or is closing."""


class WantFrame(Message, frozen=True):
    latest: Count
    """The number of the last frame that arrived."""
    window: Annotated[int, msgspec.Meta(ge=1, le=MOST_FRAMES_UNDER_WAY)] = 1
    """How many may be under way."""


class WantScene(Message, frozen=True):
    """Asks for the part of the encoded scene that starts at this byte."""

    offset: Count


class Hello(Message, frozen=True):
    """Asks for a `Status`, without joining as an operator."""

    clock: Seconds


class Press(Message, frozen=True):
    """Names what was on the screen, and is resent until it is `Saved`."""

    id: Name
    session: Name
    console: Name
    operator: Name
    device: Name
    episode: Count
    step: Count
    pressed_at: Seconds
    is_label: bool = True
    """False for a press that only takes the button back."""
    round_trip: Lag | None = None
    """The link's lag at the time, by the console's clock alone."""
    reason: Name | None = None

    def row(self, source: Source = "human") -> StopRow:
        """For the log, before it is applied to an episode."""
        row = StopRow(self.id, source, self.episode, self.step, is_label=self.is_label)
        row = row._replace(operator=self.operator, device=self.device, console_uuid=self.console)
        return row._replace(pressed_at=self.pressed_at, reason=self.reason)


class Undo(Message, frozen=True):
    id: Name
    session: Name
    press: Name
    operator: Name

    def row(self) -> RetractionRow:
        return RetractionRow(self.press, self.operator, 0.0)


class SetSpeed(Message, frozen=True):
    speed: Annotated[float, msgspec.Meta(ge=SLOWEST, le=FASTEST)]


class HandOver(Message, frozen=True):
    anyway: bool = False
    """Even with no trigger, or a doubtful one."""


class LeaveEvaluation(Message, frozen=True):
    """Skips the rest of the evaluation, or else lets it run unwatched."""

    operator: Name
    skip: bool


class Look(Message, frozen=True):
    """Asks for the clips that are on offer, or for an end to them."""

    operator: Name
    start: bool


class ReactionCheck(Message, frozen=True):
    """How fast the operator reacted to flashes, as a prior for their delay."""

    operator: Name
    seconds: Annotated[tuple[Reaction, ...], msgspec.Meta(max_length=100)]


class Welcome(Message, frozen=True):
    session: str
    env_id: str
    learner: str
    advice: str
    log: str
    copies: int = 1
    """How many of the task the learner runs, of which one is shown."""
    reasons: tuple[str, ...] = ()


class ScenePart(Message, frozen=True):
    digest: bytes
    """Of the whole. A trainer that resumes may have another model."""
    size: Annotated[int, msgspec.Meta(ge=1, le=MOST_SCENE_BYTES)]
    offset: Count
    data: bytes


class TriggerSummary(msgspec.Struct, frozen=True):
    words: tuple[str, ...]
    cells: tuple[int, ...] = ()
    """On a grid, the cells that it stops in."""
    unfamiliar_share: float = 0.0
    """Of the latest glimpses, those unlike any state that was watched."""

    @property
    def lifted(self) -> bool:
        return not self.words


class Agreement(msgspec.Struct, frozen=True):
    """The shadow trigger, and its record over the latest episodes."""

    words: tuple[str, ...]
    cells: tuple[int, ...]
    agreed: int
    episodes: int
    ready: bool
    last_outcome: str | None
    last_lead: float | None


class Notice(msgspec.Struct, frozen=True):
    number: int
    text: str
    kind: NoticeKind


class Looking(msgspec.Struct, frozen=True):
    """Clips that are on offer, being played to this console, or being learned from."""

    stage: Literal["offered", "playing", "refitting"]
    clips: int = 0
    at: int = 0
    seconds: float = 0.0


class Status(Message, frozen=True):
    """The answer to a heartbeat. It holds the whole state, so a lost one does no harm."""

    echo: float
    clock: float
    mode: Mode
    stale: bool = False
    speed: float = 1.0
    steps: int = 0
    planned_steps: int | None = None
    episodes: int = 0
    presses: int = 0
    automatic_stops: int = 0
    watched_seconds: float = 0.0
    press_budget: int | None = None
    seconds_budget: float | None = None
    trigger: TriggerSummary | None = None
    agreement: Agreement | None = None
    notice: Notice | None = None
    results: tuple[str, ...] = ()
    failure: str | None = None
    others: tuple[str, ...] = ()
    """The other operators who are watching."""
    by_reason: tuple[tuple[int, int], ...] = ()
    """For each of the session's reasons, the presses and the automatic stops."""
    evaluation: tuple[int, int] | None = None
    """Once training is over: the evaluation's episodes that have started, and all of them."""
    looking: Looking | None = None


class CurvePoint(msgspec.Struct, frozen=True, array_like=True):
    """A run of consecutive episodes."""

    step: int
    episodes: int
    total_return: float
    presses: int
    automatic_stops: int
    by_reason: tuple[int, ...] = ()
    """The stops of either sort, for each of the session's reasons."""


class Curve(Message, frozen=True):
    points: tuple[CurvePoint, ...]


class Band(msgspec.Struct, frozen=True):
    """A mean curve and its interval."""

    mean: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]


class Payoff(Message, frozen=True):
    """How fresh runs fare with and without the trigger that was handed over to."""

    verdict: str
    finding: str
    method: str
    steps: tuple[float, ...]
    with_trigger: Band
    without_trigger: Band


class Saved(Message, frozen=True):
    """A press or an undo is durable, and so are the steps before it."""

    id: str
    stopped: bool


class NotSaved(Message, frozen=True):
    id: str
    reason: str


class Frame(Message, frozen=True):
    number: int
    episode: int
    step: int
    captured_at: float
    paced: bool
    """False for a glimpse of training at full speed."""
    snapshot: Snapshot
    ending: Ending | None = None
    stopped_by: Source | None = None
    shadow: str | None = None
    """Why the shadow trigger would have stopped this episode by now."""
    unfamiliar: bool = False
    of_clip: bool = False
    """Whether it is of the past, so that a press on it is a label and stops nothing."""


_Command = Press | Undo | SetSpeed | HandOver | Look | LeaveEvaluation | ReactionCheck
ToTrainer = Heartbeat | WantFrame | WantScene | Hello | _Command
ToConsole = Welcome | ScenePart | Status | Curve | Payoff | Saved | NotSaved | Frame
BULK = (WantFrame, Frame, WantScene, ScenePart)
"""What travels on the second connection."""

TO_TRAINER = msgspec.msgpack.Decoder[ToTrainer](ToTrainer)
TO_CONSOLE = msgspec.msgpack.Decoder[ToConsole](ToConsole)


class ProtocolError(RedbuttonError):
    pass


class VersionError(ProtocolError):
    pass


def check_version(trainers: int) -> None:
    if trainers != VERSION:
        where = "the trainer's" if trainers < VERSION else "this console's"
        raise VersionError(
            f"the trainer speaks version {trainers} of the link, and this console version "
            f"{VERSION}; upgrade redbutton on {where} side"
        )


def encode(message: Message) -> bytes:
    return bytes([VERSION]) + msgspec.msgpack.encode(message)


def decode[T](data: bytes, decoder: msgspec.msgpack.Decoder[T]) -> T:
    if not data:
        raise ProtocolError("an empty message")
    check_version(data[0])
    try:
        return decoder.decode(memoryview(data)[1:])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ProtocolError(f"malformed message: {error}") from error
