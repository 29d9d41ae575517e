"""What can go wrong with a log's file, in words that name the cause and the cure."""

import sqlite3
from pathlib import Path

from redbutton_data.errors import RedbuttonError

_FULL = "free some space"
_DAMAGED = (
    "it is damaged, or no log; copy it with its -wal file, try `sqlite3 COPY .recover`, and "
    "meanwhile choose another with --db"
)
_CURES = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: f"the disk or a quota may be full, so {_FULL}",
    sqlite3.SQLITE_BUSY: "another program is writing to it; close that, or let it finish",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_READONLY: "make it and its folder writable, or work on a copy",
    sqlite3.SQLITE_CONSTRAINT: "the session may have been deleted meanwhile",
    sqlite3.SQLITE_CANTOPEN: "check that it is a file, in a folder that you can write to",
}
_NETWORKED = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "afpfs", "webdav", "davfs", "lustre", "gpfs"),
    *("beegfs", "ceph", "ceph-fuse", "glusterfs", "panfs", "wekafs", "sshfs", "s3fs", "gcsfuse"),
    "rclone",
    # A host's folders, as a virtual machine, a container or WSL sees them.
    *("9p", "virtiofs", "vboxsf", "vmhgfs", "vmhgfs-fuse", "prl_fs", "drvfs"),
    *("grpcfuse", "osxfs", "fakeowner"),
}


class LogBusyError(RedbuttonError):
    """Another process holds the log's write lock, as a long merge does."""


class LogDamagedError(RedbuttonError):
    pass


_KINDS = {sqlite3.SQLITE_BUSY: LogBusyError, sqlite3.SQLITE_CORRUPT: LogDamagedError}


def code_of(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def fault(verb: str, path: Path, error: Exception) -> RedbuttonError:
    code = code_of(error)
    cure = f"; {_CURES[code]}" if code in _CURES else ""
    return _KINDS.get(code, RedbuttonError)(f"cannot {verb} the log {path}: {error}{cure}")


def damage(finding: object) -> sqlite3.Error:
    """What SQLite would have raised, had it noticed."""
    error = sqlite3.DatabaseError(finding)
    error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    return error


def network_file_system(path: Path) -> str | None:
    """The kind that `path` is on, if any."""
    import psutil

    path = path.resolve()
    if path.drive.startswith("\\\\") and not path.drive.endswith(":"):
        return "a Windows share"
    mounts = {Path(mount.mountpoint): mount for mount in psutil.disk_partitions(all=True)}
    mount = next((mounts[place] for place in (path, *path.parents) if place in mounts), None)
    if mount is None:
        return None
    if mount.fstype.lower().removeprefix("fuse.") in _NETWORKED:
        return mount.fstype
    return "a mapped drive" if "remote" in mount.opts.split(",") else None


def check_local(path: Path) -> None:
    """Refuse a network file system: the write-ahead log works through one machine's memory."""
    if kind := network_file_system(path):
        raise RedbuttonError(
            f"it is on a network file system ({kind}), where SQLite can lose or corrupt a log that "
            "is being written; put it on a local disk with --db, and copy it back with "
            "`redbutton sessions --extract`"
        )
