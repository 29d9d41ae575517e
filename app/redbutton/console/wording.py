"""What the console says about its state."""

from redbutton.console.machine.state import ConsoleState, Pause
from redbutton.ui import theme
from redbutton.ui.overlays import Words
from redbutton.ui.theme import Colour
from redbutton_supervisor.link.protocol import Agreement, Looking, Undo

_FEEDBACK_SECONDS = 3.0
_NOTABLE_LAG_SECONDS = 0.01
_NOTABLE_BYTES = 100_000
_PAUSES = {
    Pause.READY: ("Ready", "Press {resume} to start. Space is the stop."),
    Pause.ASKED: ("Paused", "Press {resume} to resume."),
    Pause.FOCUS: (
        "Paused: this window lost the focus",
        "Keys cannot reach it while another has the focus. Click it, then press {resume}.",
    ),
    Pause.UNPLUGGED: (
        "Paused: your gamepad was unplugged",
        "Plug it back in or use the keyboard, then press {resume}.",
    ),
    Pause.STALE: (
        "Paused: the picture fell behind",
        "Training waited so that nothing ran unseen. Press {resume} to resume.",
    ),
    Pause.LINK: ("Paused: the link was down", "It is back. Press {resume} to resume."),
}


def _before_the_picture(state: ConsoleState, now: float) -> Words:
    download, soon = state.download, "The picture will appear here."
    if not state.linked(now):
        detail = f"No answer yet from {state.address}." if state.address else soon
        return Words("Waiting for the trainer…", detail, theme.MUTED)
    if download.scene is None and download.size > _NOTABLE_BYTES:
        detail = f"{download.received / 1e6:.1f} of {download.size / 1e6:.1f} MB. {soon}"
        return Words("Receiving the task's model…", detail, theme.BLUE)
    return Words("Starting the learner…", soon, theme.MUTED)


def headline(state: ConsoleState, now: float) -> tuple[str, Colour]:
    """What to stop; or while it runs unwatched, what is moving and what can stop it."""
    if state.mode != "automatic" or state.status is None:
        return state.welcome.advice if state.welcome else "", theme.TEXT
    if not state.linked(now):
        return "Your button cannot reach the trainer.", theme.RED_LIGHT
    if state.on_clip:
        return "These are clips: a press marks one. Only the trigger stops the task.", theme.AMBER
    if state.evaluation:
        return "It is being evaluated at full speed. Only your button stops it.", theme.AMBER
    if state.status.trigger and not state.status.trigger.lifted:
        return "It is training at full speed. The trigger or your button stops it.", theme.TEXT
    return "It is training at full speed with no trigger. Only your button stops it.", theme.AMBER


def unseen_copies(state: ConsoleState) -> str | None:
    copies = state.welcome.copies if state.welcome else 1
    if copies == 1 or state.evaluation or state.mode == "finished":
        return None
    return f"This is 1 of {copies} copies. The others move unseen, and only a trigger stops them."


def evaluation_lines(state: ConsoleState, unwatched_key: str, skip_key: str) -> list[str]:
    if state.mode == "automatic":
        return ["No trigger is in force.", f"{skip_key} skips the rest."]
    return [
        "An episode that you stop is left out of the mean. No trigger is in force.",
        f"{unwatched_key} lets it run unwatched; {skip_key} skips it.",
    ]


def look_lines(looking: Looking, key: str) -> tuple[str, list[str]]:
    if looking.stage == "refitting":
        return "Learning from your look…", ["Training goes on under the trigger meanwhile."]
    if looking.stage == "playing":
        lines = ["Press on anything that you would stop.", f"{key} goes back to the task."]
        return f"Clip {looking.at} of {looking.clips}", lines
    return f"Worth a look: press {key}", [
        f"It now does things that you have not seen. {looking.clips} clips take about "
        f"{looking.seconds:.0f} seconds, and training goes on."
    ]


def banner(state: ConsoleState, now: float, resume_key: str) -> Words | None:
    """Why the picture is not moving, if it is not."""
    if failure := (state.status and state.status.failure) or state.failure:
        return Words("Training cannot go on", failure, theme.RED_LIGHT)
    if state.mode == "finished":
        return None
    # A tunnel whose far end is down looks like a refusal too, so only a newcomer is told of one.
    if state.refused and state.welcome is None:
        detail = f"Another session is at {state.address}. Ask for the invitation that it printed."
        return Words("This invitation is refused", detail, theme.RED_LIGHT)
    if state.picture_failure:
        return Words("The task cannot be shown", state.picture_failure, theme.RED_LIGHT)
    if not state.linked(now) and (state.frame or state.mode == "automatic"):
        meanwhile = "The task waits while nobody is watching."
        if state.mode == "automatic":
            meanwhile = "The task may still be moving, and the button cannot reach it."
        detail = "This console reconnects by itself, and keeps any press until it is saved."
        return Words("The link to the trainer is down", f"{meanwhile} {detail}", theme.RED_LIGHT)
    if state.frame is None:
        return _before_the_picture(state, now)
    if state.mode == "fitting":
        return Words("Fitting a trigger to your presses…", "Training waits meanwhile.", theme.BLUE)
    if state.pause is Pause.CALLED_BACK and state.status and state.status.notice:
        why = state.status.notice.text
        detail = f"{why[:1].upper()}{why[1:]}. Press {resume_key} to watch, then hand over again."
        return Words("The trigger needs you back", detail, theme.AMBER)
    if state.pause is not None:
        title, detail = _PAUSES[state.pause]
        if state.status and state.status.others:
            others = ", ".join(state.status.others)
            detail = f"It goes on, watched by {others}. Press {{resume}} to join in."
        colour = theme.GREEN if state.pause is Pause.READY else theme.AMBER
        return Words(title, detail.replace("{resume}", resume_key), colour)
    latest = state.button.latest
    if state.button.engaged(now) and latest and now - latest.made_at > 1:
        return Words("The button is down", "Training waits until you let go.", theme.AMBER)
    return None


def mode(state: ConsoleState, now: float) -> tuple[str, Colour]:
    if state.status and state.status.failure:
        return "FAILED", theme.RED_LIGHT
    if state.mode == "finished":
        return "FINISHED", theme.GREEN
    if not state.linked(now) or (state.frame is None and state.mode != "automatic"):
        return "WAITING", theme.MUTED
    if state.mode == "automatic" and state.evaluation:
        return "EVALUATING", theme.BLUE
    if state.on_clip:
        return "LOOKING AT CLIPS", theme.AMBER
    if state.mode != "watching":
        return ("FITTING" if state.mode == "fitting" else "HANDED OVER"), theme.BLUE
    if state.pause is not None:
        return ("READY", theme.GREEN) if state.pause is Pause.READY else ("PAUSED", theme.AMBER)
    return "YOU HAVE THE BUTTON", theme.RED_LIGHT


def link(state: ConsoleState, now: float) -> tuple[str, Colour]:
    if state.mode == "finished":
        return "Link closed", theme.MUTED
    if not state.linked(now):
        return ("Link down", theme.RED_LIGHT) if state.status else ("Connecting", theme.MUTED)
    if state.least_round_trip > _NOTABLE_LAG_SECONDS:
        return f"Linked · {state.round_trip * 1000:.0f} ms there and back", theme.GREEN
    moved = state.frame is not None and state.pause is not Pause.READY
    return f"Linked · frame age {state.frame_age * 1000:.0f} ms" if moved else "Linked", theme.GREEN


def press_feedback(state: ConsoleState, now: float) -> Words:
    """What became of the latest press, or else what a press would do."""
    latest = state.button.latest
    if latest is None or (latest.state == "saved" and now - latest.made_at > _FEEDBACK_SECONDS):
        if state.on_clip:
            return Words("Press to object to this clip", "That stops nothing now.", theme.TEXT)
        if state.mode == "automatic":
            return Words("Press to take the button back", "That is not a label.", theme.TEXT)
        return Words("Press to stop the episode", "Space, a gamepad button, or a click", theme.TEXT)
    message = latest.message
    if latest.state == "kept":
        where = "Kept on disk until it is." if latest.on_disk else "It could not be kept on disk."
        return Words("Not saved in the log yet", latest.problem or where, theme.RED_LIGHT)
    if latest.state == "sent":
        return Words("Undoing…" if isinstance(message, Undo) else "Stopping…", "", theme.AMBER)
    if isinstance(message, Undo):
        return Words("Undone, saved", "The trigger will ignore that press.", theme.GREEN)
    if not message.is_label:
        return Words("You have the button back", "Saved, but not as a label.", theme.GREEN)
    took = f"{latest.seconds_to_save * 1000:.0f} ms"
    title = "Stopped, saved" if latest.stopped else "Saved; it had just ended"
    title = "Marked, saved" if state.mode == "automatic" and not latest.stopped else title
    where = f"Episode {message.episode}, step {message.step}"
    return Words(title, f"{message.reason or where} · {took}", theme.GREEN)


def agreement_lines(agreement: Agreement, hand_over_key: str) -> Words:
    """How the shadow trigger is doing."""
    lead = f"{agreement.last_lead or 0:.1f} s"
    last = {
        "caught": f"Last: it fired {lead} before you.",
        "early": f"Last: it fired too early, by {lead}.",
        "missed": "Last: it missed your press.",
        "false": "Last: it fired, and you did not.",
        "quiet": "Last: neither of you pressed.",
    }.get(agreement.last_outcome or "", "It is judging the next episode.")
    score = f"{agreement.agreed} of the last {agreement.episodes}"
    detail = f"It agreed with you on {score}.\n{last}" if agreement.episodes else last
    if agreement.ready:
        return Words(f"Ready: {hand_over_key} hands over", detail, theme.GREEN)
    return Words("A trigger is shadowing you", detail, theme.TEXT)


def frame_note(state: ConsoleState) -> str | None:
    frame = state.frame
    if state.on_clip:
        return "A clip from a moment ago"
    if frame is not None and frame.unfamiliar and state.mode == "automatic":
        return "Unlike anything that you watched"
    if frame is not None and frame.shadow and state.shows_shadow and state.mode == "watching":
        return f"The trigger would have stopped it: {frame.shadow}"
    if frame is None or not frame.paced or frame.ending is None or state.mode != "watching":
        return None
    if frame.ending == "stopped":
        return "Stopped by the trigger" if frame.stopped_by == "trigger" else "Stopped"
    return "Time is up" if frame.ending == "truncated" else "Episode over"
