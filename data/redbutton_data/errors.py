"""The error that a user can cause and cure."""


class RedbuttonError(ValueError):
    """Bad input or a bad set-up. The message is one line that names the cause."""
