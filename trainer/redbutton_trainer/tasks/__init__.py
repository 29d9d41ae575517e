"""The tasks: the catalogue, making and checking one, playing it, and its experts."""
