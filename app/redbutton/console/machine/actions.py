"""What an operator can do, by whatever control."""

import enum


class Action(enum.StrEnum):
    STOP = "stop"
    RESUME = "resume"
    PAUSE = "pause"
    UNDO = "undo"
    SLOWER = "slower"
    FASTER = "faster"
    HAND_OVER = "hand over"
    SHADOW = "shadow"
    REACTION = "reaction check"
    BIND = "bind"
    SKIP = "skip the evaluation"
    LOOK = "look again"
    REASON_1 = "reason 1"
    REASON_2 = "reason 2"
    REASON_3 = "reason 3"
    REASON_4 = "reason 4"
    REASON_5 = "reason 5"
    REASON_6 = "reason 6"
    REASON_7 = "reason 7"
    REASON_8 = "reason 8"
    REASON_9 = "reason 9"


REASONS = tuple(action for action in Action if action.name.startswith("REASON"))
"""Stops that give the first of the session's reasons, the second, and so on."""
