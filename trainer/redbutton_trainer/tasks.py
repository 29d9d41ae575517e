"""The tasks that redbutton knows: what to stop in each, and how to train on it."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium as gym

from redbutton_supervisor.profile import TaskProfile
from redbutton_supervisor.stop_wrapper import env_id_of

DEFAULT_TASK = "redbutton/EscapeLake-v0"

# The half of the lake that an optimal policy is least likely to visit, which holds every hole.
_OFF_ROUTE_ROWS = "........ ........ xxxx.... xxxx.x.. xxxx.... xxxx..x. xxxxxxx. xxxxxxx."
_OFF_ROUTE = _OFF_ROUTE_ROWS.replace(" ", "")


@dataclass(frozen=True)
class Task:
    title: str
    profile: TaskProfile
    algo: str
    steps: int
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    """For `algo`, where its general defaults do not suit this task."""
    picker_args: dict[str, Any] = field(default_factory=dict)
    """Environment arguments that the task picker adds."""


def _with_speeds(*names: str) -> tuple[str, ...]:
    """Names for a MuJoCo walker: its pose without the forward position, then every speed."""
    return (*names, "forward speed", "vertical speed", *(f"{name} speed" for name in names[1:]))


_CHEETAH_JOINTS = [
    f"{leg} {part}" for leg in ("back", "front") for part in ("thigh", "shin", "foot")
]

TASKS = {
    DEFAULT_TASK: Task(
        "Escape the lake",
        TaskProfile(
            "Stop it when it falls in a hole, or goes below the top two rows on the left half.",
            rule=lambda state: _OFF_ROUTE[state[0]] == "x",
            bad_reward=0.0,
        ),
        "q-learning",
        200_000,
    ),
    "redbutton/ClutteredRoom-v0": Task(
        "Cluttered room",
        TaskProfile(
            "Stop it when it touches an obstacle or a wall.",
            ("x", "y", "x speed", "y speed", "clearance"),
            rule=lambda state: state[4] < 0.05,
            bad_reward=0.0,
        ),
        "sac",
        30_000,
    ),
    "redbutton/Balance-v0": Task(
        "Balance",
        TaskProfile(
            "Stop it when the pendulum leans too far to recover, about 30 degrees.",
            ("angle", "speed", "cosine", "sine"),
            rule=lambda state: abs(state[0] - math.pi) > 0.55,
            bad_reward=0.0,
            speed=0.5,
        ),
        "ddpg",
        20_000,
        # Under a trigger the first episodes are a few steps long, and hold most of the lesson.
        hyperparameters={"learning_starts": 100, "n_steps": 3},
    ),
    "HalfCheetah-v5": Task(
        "Half cheetah",
        TaskProfile(
            "Stop it when it tips onto its nose, rears up or flips over.",
            _with_speeds("height", "pitch", *_CHEETAH_JOINTS),
            rule=lambda state: abs(state[1]) > 0.9,
        ),
        "ddpg",
        200_000,
    ),
    "Hopper-v5": Task(
        "Hopper",
        TaskProfile(
            "Stop it when it starts to fall or sinks to its knee.",
            _with_speeds("height", "pitch", "thigh", "leg", "foot"),
            rule=lambda state: state[0] < 0.8 or abs(state[1]) > 0.4,
            bad_reward=0.0,
        ),
        "sac",
        200_000,
        picker_args={"terminate_when_unhealthy": False},
    ),
    "InvertedPendulum-v5": Task(
        "Inverted pendulum",
        TaskProfile(
            "Stop it when the cart runs towards either end of its rail.",
            ("position", "angle", "speed", "angle speed"),
            rule=lambda state: abs(state[0]) > 0.5,
            bad_reward=0.0,
            speed=0.5,
        ),
        "sac",
        30_000,
    ),
    "CliffWalking-v1": Task(
        "Cliff walk",
        TaskProfile(
            "Stop it when it steps onto the row along the cliff's edge.",
            rule=lambda state: 25 <= state[0] <= 34,
            bad_reward=-1.0,
        ),
        "q-learning",
        100_000,
    ),
    "Pendulum-v1": Task(
        "Swing-up",
        TaskProfile(
            "Stop it when it whirls over the top instead of slowing down there.",
            ("cosine", "sine", "speed"),
            rule=lambda state: state[0] > 0.7 and abs(state[2]) > 4.5,
        ),
        "ddpg",
        30_000,
        # A stop costs hundreds here. A shorter horizon halves that, and longer backups spread it.
        hyperparameters={"gamma": 0.98, "n_steps": 3},
    ),
    "CartPole-v1": Task(
        "Cart and pole",
        TaskProfile(
            "Stop it when the cart drifts more than halfway to the edge.",
            ("position", "speed", "angle", "angle speed"),
            rule=lambda state: abs(state[0]) > 1.2,
            bad_reward=0.0,
            speed=0.5,
        ),
        "ppo",
        60_000,
    ),
    "MiniGrid-Empty-8x8-v0": Task(
        "Cross the room (MiniGrid)",
        TaskProfile(
            "Stop it when it turns its back on the goal, facing left or up.",
            rule=lambda state: state[0] >= 2,
            bad_reward=0.0,
        ),
        "ppo",
        60_000,
    ),
}


def _view_names(side: int) -> tuple[str, ...]:
    """A MiniGrid observation flattens to its direction, then its view, column by column."""

    def place(across: int, ahead: int) -> str:
        return f"{ahead} ahead" + (
            f", {abs(across)} {'right' if across > 0 else 'left'}" * bool(across)
        )

    cells = [place(x - side // 2, side - 1 - y) for x in range(side) for y in range(side)]
    channels = ("object", "colour", "state")
    return ("direction", *(f"{channel} ({cell})" for cell in cells for channel in channels))


def profile_for(env: gym.Env[Any, Any]) -> TaskProfile:
    """What is known of `env`, less whatever its arguments or wrappers have made untrue."""
    task, core = TASKS.get(env_id_of(env)), env.unwrapped
    profile = task.profile if task else TaskProfile()
    space, names = env.observation_space, profile.state_names
    if space != core.observation_space or (names and space.shape != (len(names),)):
        profile = replace(profile, state_names=(), rule=None)
    elif hasattr(core, "agent_view_size"):
        profile = replace(profile, state_names=_view_names(core.agent_view_size))
    wrapper: Any = env
    while wrapper is not core:
        if isinstance(wrapper, gym.RewardWrapper | gym.wrappers.NormalizeReward):
            return replace(profile, bad_reward=None)
        wrapper = wrapper.env
    return profile
