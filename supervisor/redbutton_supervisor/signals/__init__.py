"""What can be read from a task: its spaces, and snapshots of its scene."""
