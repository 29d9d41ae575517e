"""`redbutton replay`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pygame
import typer
from typer import Option

from redbutton.cli.shared import options as shared
from redbutton.cli.shared.flags import given_options, with_options
from redbutton.console.live import operator_name
from redbutton.output import one_line, show
from redbutton.replay.player import Player
from redbutton.replay.window import ReplayWindow
from redbutton.ui.chooser import Chooser, Entry
from redbutton.ui.window import Window, has_display, open_window
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import DEFAULT_LOG, check_output
from redbutton_data.log import Log, sessions
from redbutton_data.log.reading import SessionReader
from redbutton_data.log.rows import SessionInfo
from redbutton_supervisor.live.history import read_triggers
from redbutton_supervisor.options import FASTEST, SLOWEST, Options, option
from redbutton_supervisor.triggers.trigger import Trigger, load_trigger


@dataclass(frozen=True)
class Start(Options):
    """Where to open, or the stretch to save."""

    session: str | None = option(None, "Its name, or the start of its id.")
    episode: int | None = option(None, "Start in this episode.")
    step: int = option(0, "Start at this step.")
    to_episode: int | None = option(None, "The film's last episode.")
    to_step: int | None = option(None, "The film's last step.")
    speed: float = option(1.0, "1 is real time.", least=SLOWEST, most=FASTEST)


def _fits(trigger: Trigger | None, info: SessionInfo) -> Trigger | None:
    if trigger is not None:
        trigger.check_fits(info.env_id, info.observation_space, info.action_space)
    return trigger


def _player(log: Log, info: SessionInfo, given: Trigger | None, start: Start, name: str) -> Player:
    reader = SessionReader(log, info)
    trigger = _fits(given, info) or read_triggers(log, reader.key).as_one()
    player = Player(reader, trigger, name)
    if start.episode is not None and start.episode not in player.stored:
        raise RedbuttonError(f"no steps of episode {start.episode} are in that session")
    player.seek(start.episode or 0, start.step)
    player.speed = start.speed
    return player


def _browse(window: Window, log: Log, listed: list[SessionInfo], at: int, note: str) -> int | None:
    summaries = {summary["session"]: summary for summary in sessions.summaries(log)}
    entries = []
    for summary in (summaries[info.uuid] for info in listed):
        counts = "{episodes:,} episodes · {presses:,} presses · {automatic_stops:,} automatic stops"
        detail = " · ".join(filter(None, (counts.format(**summary), one_line(summary["note"]))))
        title = " · ".join(filter(None, (one_line(summary["name"]), summary["env_id"])))
        when = summary["started_at"][:16].replace("T", " ")
        entries.append(Entry(title, detail, f"{summary['session'][:8]}  ·  {when} UTC"))
    return Chooser(log.path.name, "Choose a session", entries, note).ask(window, at)


def _watch(log: Log, trigger: Trigger | None, start: Start, name: str) -> int:
    """Returns the number of changes made to the labels."""
    listed = sessions.choose(log, env_id=trigger.env_id if trigger else None)[::-1]
    player, index, changes, note = None, 0, 0, ""
    if start.session or start.episode is not None or len(listed) == 1:
        info = sessions.choose(log, [start.session])[0] if start.session else listed[0]
        player = _player(log, info, trigger, start, name)
    if not has_display():
        raise RedbuttonError("there is no display; --save FILE writes a film without one")
    with open_window() as window:
        window.set_title("replay")
        while not window.closing:
            if player is not None:
                info = player.reader.info
                pygame.key.set_repeat(300, 30)
                ReplayWindow(window, player, f"{info.env_id}  ·  {info.uuid[:8]}").run()
                changes, player = changes + player.changes, None
            elif (chosen := _browse(window, log, listed, index, note)) is not None:
                try:
                    index, note = chosen, ""
                    player = _player(log, listed[index], trigger, Start(speed=start.speed), name)
                except RedbuttonError as error:
                    note = str(error)
    return changes


@with_options(Start)
def replay(
    context: typer.Context,
    path: shared.LogFile = DEFAULT_LOG,
    trigger_file: shared.Judged = None,
    save: Annotated[Path | None, Option(help="Write an .mp4 or .gif, with no window.")] = None,
    name: shared.Name = None,
    as_json: shared.Json = False,
    **_: object,
) -> int:
    start = Start(**given_options(context, Start))
    trigger = load_trigger(trigger_file) if trigger_file else None
    with Log(path) as log:
        if save is None:
            changes = _watch(log, trigger, start, operator_name(name))
            show({"changes": changes}, [f"Changes to the labels: {changes}."], as_json)
            return 0
        from redbutton.replay.film import save_film

        check_output(save)
        info = sessions.choose(log, [start.session] if start.session else [])[-1]
        first = start.episode or 0
        last = first if start.to_episode is None else start.to_episode
        end = (last, sys.maxsize if start.to_step is None else start.to_step)
        shaded = trigger.cells if trigger and _fits(trigger, info) else ()
        reader = SessionReader(log, info)
        seconds = save_film(reader, save, (first, start.step), end, start.speed, shaded)
    show({"saved": str(save), "seconds": seconds}, [f"Saved {seconds:.1f} s to {save}."], as_json)
    return 0
