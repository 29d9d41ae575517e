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
