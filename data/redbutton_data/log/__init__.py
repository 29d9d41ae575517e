"""The append-only SQLite record of sessions."""

from redbutton_data.log.store import Log

__all__ = ["Log"]
