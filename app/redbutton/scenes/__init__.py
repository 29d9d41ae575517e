"""Drawing scenes from snapshots, with no environment at hand."""
