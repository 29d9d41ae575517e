"""A run under supervision: its pace, its latch, its record and its hand-over."""
