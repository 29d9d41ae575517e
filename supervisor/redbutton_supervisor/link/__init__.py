"""The keyed ZeroMQ link between a trainer and its consoles."""
