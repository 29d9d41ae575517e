"""Finding a session to resume, and the options that it goes on with."""

import contextlib
import dataclasses
from dataclasses import replace
from pathlib import Path
from typing import Any

from redbutton_data.errors import RedbuttonError
from redbutton_data.files import is_database
from redbutton_data.log import Log, sessions
from redbutton_data.log.merging import Extent
from redbutton_data.log.ownership import holding
from redbutton_supervisor.link import spool
from redbutton_supervisor.link.invitations import split_address
from redbutton_supervisor.live.history import read_history
from redbutton_supervisor.live.machine.history import History
from redbutton_supervisor.live.supervised import SupervisedEnv
from redbutton_supervisor.options import about, flag_of
from redbutton_trainer.learners.base import Learner
from redbutton_trainer.runs.checkpoints import NAME, Checkpoints, Progress, progress_in
from redbutton_trainer.runs.options import TrainOptions
from redbutton_trainer.tasks.recipe import is_registered


def _absolute(path: Any) -> Any:
    return tuple(map(_absolute, path)) if isinstance(path, tuple) else str(Path(path).absolute())


def _from_anywhere(options: TrainOptions) -> TrainOptions:
    paths = options.paths("input") | options.paths("output")
    return replace(options, **{name: _absolute(path) for name, path in paths.items()})


def options_to_keep(options: TrainOptions, env: SupervisedEnv) -> TrainOptions:
    """With the port that was taken, so that the invitation holds after resuming."""
    listen = options.listen
    if listen and env.address:
        listen = f"{listen.rpartition(':')[0]}:{split_address(env.address)[1]}"
    return replace(_from_anywhere(options), listen=listen, session_id=env.session.info.uuid)


def options_to_resume(db: Path, session: str | None, given: dict[str, Any]) -> TrainOptions:
    """Those of the named or the latest session, with such of `given` as may change."""
    with Log(db) as log:
        env_id = given["env_id"].rpartition(":")[2] if "env_id" in given else None
        chosen = sessions.choose(log, [session] if session else (), env_id)
    info = next((info for info in reversed(chosen) if "algo" in info.settings), None)
    if info is None:
        raise RedbuttonError("only a session of `redbutton run` or `redbutton train` can resume")
    kept = progress_in(info.folder_beside(db) / NAME).settings
    if "env_id" not in given and not is_registered(kept.env_id):  # It can name a module.
        raise RedbuttonError(f"the session is of {kept.env_id}; name that in the command too")
    # A cluster sends code, so only the command line can name one.
    kept = replace(kept, ray=kept.ray if kept.ray == "local" else None)
    options = _from_anywhere(replace(kept, **given))
    for field in dataclasses.fields(kept):
        was = getattr(kept, field.name)
        fixed = field.name in given and not about(field).resumable
        if fixed and getattr(options, field.name) != was:
            before = "not given" if was in (None, {}, ()) else was
            raise RedbuttonError(f"{flag_of(field)} cannot change on resuming; it was {before}")
    if options.operator != "console":
        options = replace(options, listen=given.get("listen"))
    if options.operator != "simulated":
        options = replace(options, most_presses=None, most_minutes=None)
    if options.operator == "none":
        options = replace(options, presses=None, minutes=None)
    return replace(options, db=str(db), session_id=info.uuid, resume=True)


def _check_up_to_date(log: Log, session: str, progress: Progress) -> None:
    """Training on in an older copy of the log would give the session a second history."""
    trained_in = log.path.with_name(Path(progress.settings.db).name)
    if trained_in == log.path:
        return
    sql = "SELECT 1 FROM events WHERE session = ? AND kind = 'checkpoint' AND logged_at = ?"
    behind = progress.logged_at > 0 and not log.query(sql, log.key(session), progress.logged_at)
    if not behind and is_database(trained_in):
        with Log(trained_in) as other:
            behind = Extent.of(other, session) > Extent.of(log, session)
    if behind:
        raise RedbuttonError(
            f"the session has gone further in {trained_in.name} than in {log.path.name}; resume it "
            "there, or first bring this copy up to date with `redbutton sessions --merge`"
        )


def reopen(
    options: TrainOptions, steps: int, learner: Learner, stack: contextlib.ExitStack
) -> tuple[Checkpoints, Progress, History]:
    """Take hold of the session, and put its checkpoint into the learner."""
    with Log(options.db) as log:
        (info,) = sessions.choose(log, [str(options.session_id)])
        stack.enter_context(holding(log.path, info))
        checkpoints = Checkpoints(info.folder_beside(log.path) / NAME)
        progress = checkpoints.restore(learner)
        _check_up_to_date(log, info.uuid, progress)
        if progress.done >= steps:
            raise RedbuttonError(
                f"that session has taken {progress.done:,} steps already; give more with --steps"
            )
        with sessions.writing(log):
            spool.recover(log)
        return checkpoints, progress, read_history(log, log.key(info.uuid))
