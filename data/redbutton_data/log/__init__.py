"""The append-only SQLite record of sessions."""

from redbutton_data.log.store import Log, is_log

__all__ = ["Log", "is_log"]
