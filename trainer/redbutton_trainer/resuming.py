"""Finding a session to resume, and the settings that it goes on with."""

import contextlib
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from redbutton_data.errors import RedbuttonError
from redbutton_data.files import is_database
from redbutton_data.log import Log, sessions
from redbutton_data.log.merging import Extent
from redbutton_data.log.ownership import holding
from redbutton_supervisor.link import spool
from redbutton_supervisor.link.invitations import split_address
from redbutton_supervisor.live.history import History
from redbutton_supervisor.supervised import SupervisedEnv
from redbutton_trainer.checkpoints import NAME, Checkpoints, Progress, progress_in
from redbutton_trainer.learners import Learner
from redbutton_trainer.making import is_registered
from redbutton_trainer.settings import TrainSettings

_CHANGEABLE = {
    *("db", "out", "steps", "operator", "listen", "ray", "speed", "hold", "keep_all"),
    *("on_stall", "patience", "eval_episodes", "tensorboard"),
}
_FLAGS = {"env_id": "ENV", "env_args": "--env-arg", "hyperparameters": "--set"}
_PATHS = ("out", "trigger", "tensorboard")


def _absolute(path: str) -> str:
    return str(Path(path).absolute())


def _from_anywhere(settings: TrainSettings) -> TrainSettings:
    paths = {name: _absolute(path) for name in _PATHS if (path := getattr(settings, name))}
    return replace(settings, demos=tuple(map(_absolute, settings.demos)), **paths)


def settings_to_keep(settings: TrainSettings, env: SupervisedEnv) -> TrainSettings:
    """With the port that was taken, so that the invitation holds after resuming."""
    listen = settings.listen
    if listen and env.address:
        listen = f"{listen.rpartition(':')[0]}:{split_address(env.address)[1]}"
    return replace(_from_anywhere(settings), listen=listen, session_id=env.session.info.uuid)


def settings_to_resume(db: Path, session: str | None, given: dict[str, Any]) -> TrainSettings:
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
    settings = _from_anywhere(replace(kept, **given))
    for name in given.keys() - _CHANGEABLE:
        if getattr(settings, name) != (was := getattr(kept, name)):
            flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
            before = "not given" if was in (None, {}, ()) else was
            raise RedbuttonError(f"{flag} cannot change on resuming; it was {before}")
    if settings.operator != "console":
        settings = replace(settings, listen=given.get("listen"))
    if settings.operator == "none":
        settings = replace(settings, presses=None, minutes=None)
    return replace(settings, db=str(db), session_id=info.uuid, resume=True)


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
    settings: TrainSettings, steps: int, learner: Learner, stack: contextlib.ExitStack
) -> tuple[Checkpoints, Progress, History]:
    """Take hold of the session, and put its checkpoint into the learner."""
    with Log(settings.db) as log:
        (info,) = sessions.choose(log, [str(settings.session_id)])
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
        return checkpoints, progress, History(log, info.uuid)
