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
    sqlite3.SQLITE_CANTOPEN: "check that it is a file, in a folder that you can write to",
}
_NETWORKED = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "afpfs", "webdav", "davfs", "lustre", "gpfs"),
    *("beegfs", "ceph", "ceph-fuse", "glusterfs", "panfs", "wekafs", "sshfs", "s3fs", "gcsfuse"),
}


class LogBusyError(RedbuttonError):
    """Another process holds the log's write lock, as a long merge does."""


def fault(verb: str, path: Path, error: Exception) -> RedbuttonError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    kind = LogBusyError if code == sqlite3.SQLITE_BUSY else RedbuttonError
    cure = f"; {_CURES[code]}" if code in _CURES else ""
    return kind(f"cannot {verb} the log {path}: {error}{cure}")


def check_local(path: Path) -> None:
    """Refuse a network file system: the write-ahead log works through one machine's memory."""
    import psutil

    mounts = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    kind = next((mounts[folder] for folder in path.resolve().parents if folder in mounts), "")
    if kind.lower().removeprefix("fuse.") in _NETWORKED:
        raise RedbuttonError(
            f"it is on a network file system ({kind}), where SQLite can lose or corrupt a log that "
            "is being written; put it on a local disk with --db, and copy it back with "
            "`redbutton sessions --extract`"
        )
