"""Episodes, scene snapshots and the SQLite log."""
