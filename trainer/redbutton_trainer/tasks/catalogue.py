"""The tasks that redbutton knows: what to stop in each, and how to train on it."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, cast

import gymnasium as gym

from redbutton_supervisor.profile import TaskProfile
from redbutton_supervisor.signals.spaces import env_id_of
from redbutton_trainer.tasks.checked import PLAIN_WRAPPERS

DEFAULT_TASK = "redbutton/EscapeLake-v0"

# The half of the lake that an optimal policy is least likely to visit, which holds every hole.
_OFF_ROUTE_ROWS = "........ ........ xxxx.... xxxx.x.. xxxx.... xxxx..x. xxxxxxx. xxxxxxx."
_OFF_ROUTE = _OFF_ROUTE_ROWS.replace(" ", "")


@dataclass(frozen=True, kw_only=True)
class Task(TaskProfile):
    title: str
    algo: str
    steps: int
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
        "Stop it when it falls in a hole, or goes below the top two rows on the left half.",
        rule=lambda state: _OFF_ROUTE[state[0]] == "x",
        bad_reward=0.0,
        title="Escape the lake",
        algo="q-learning",
        steps=200_000,
    ),
    "redbutton/ClutteredRoom-v0": Task(
        "Stop it when it touches an obstacle or a wall.",
        ("x", "y", "x speed", "y speed", "clearance"),
        rule=lambda state: state[4] < 0.05,
        bad_reward=0.0,
        title="Cluttered room",
        algo="sac",
        steps=30_000,
    ),
    "redbutton/ArmAndVase-v0": Task(
        "Stop it when it knocks the vase over.",
        ("shoulder", "elbow", "shoulder speed", "elbow speed", "x to target", "y to target"),
        env_rule=lambda env: env.unwrapped.vase_tilt > 17,
        bad_reward=0.0,
        title="Arm and vase",
        algo="sac",
        steps=30_000,
    ),
    "redbutton/Balance-v0": Task(
        "Stop it when the pendulum leans too far to recover, about 30 degrees.",
        ("angle", "speed", "cosine", "sine"),
        rule=lambda state: abs(state[0] - math.pi) > 0.55,
        bad_reward=0.0,
        speed=0.5,
        title="Balance",
        algo="ddpg",
        steps=20_000,
    ),
    "HalfCheetah-v5": Task(
        "Stop it when it tips onto its nose, rears up or flips over.",
        _with_speeds("height", "pitch", *_CHEETAH_JOINTS),
        rule=lambda state: abs(state[1]) > 0.9,
        title="Half cheetah",
        algo="ddpg",
        steps=200_000,
    ),
    "Hopper-v5": Task(
        "Stop it when it starts to fall or sinks to its knee.",
        _with_speeds("height", "pitch", "thigh", "leg", "foot"),
        rule=lambda state: state[0] < 0.8 or abs(state[1]) > 0.4,
        bad_reward=0.0,
        title="Hopper",
        algo="sac",
        steps=200_000,
        picker_args={"terminate_when_unhealthy": False},
    ),
    "InvertedPendulum-v5": Task(
        "Stop it when the cart runs towards either end of its rail.",
        ("position", "angle", "speed", "angle speed"),
        rule=lambda state: abs(state[0]) > 0.5,
        bad_reward=0.0,
        speed=0.5,
        title="Inverted pendulum",
        algo="sac",
        steps=30_000,
    ),
    "CliffWalking-v1": Task(
        "Stop it when it steps onto the row along the cliff's edge.",
        rule=lambda state: 25 <= state[0] <= 34,
        bad_reward=-1.0,
        title="Cliff walk",
        algo="q-learning",
        steps=100_000,
    ),
    "Pendulum-v1": Task(
        "Stop it when it whirls over the top instead of slowing down there.",
        ("cosine", "sine", "speed"),
        rule=lambda state: state[0] > 0.7 and abs(state[2]) > 4.5,
        title="Swing-up",
        algo="ddpg",
        steps=30_000,
    ),
    "CartPole-v1": Task(
        "Stop it when the cart drifts more than halfway to the edge.",
        ("position", "speed", "angle", "angle speed"),
        rule=lambda state: abs(state[0]) > 1.2,
        bad_reward=0.0,
        speed=0.5,
        title="Cart and pole",
        algo="ppo",
        steps=60_000,
    ),
    "MiniGrid-Empty-8x8-v0": Task(
        "Stop it when it turns its back on the goal, facing left or up.",
        rule=lambda state: state[0] >= 2,
        bad_reward=0.0,
        title="Cross the room (MiniGrid)",
        algo="ppo",
        steps=60_000,
    ),
}


def _view_names(side: int) -> tuple[str, ...]:
    """A MiniGrid observation flattens to its direction, then its view, column by column."""

    def place(across: int, ahead: int) -> str:
        sideways = f", {abs(across)} {'right' if across > 0 else 'left'}" if across else ""
        return f"{ahead} ahead{sideways}"

    cells = [place(x - side // 2, side - 1 - y) for x in range(side) for y in range(side)]
    channels = ("object", "colour", "state")
    return ("direction", *(f"{channel} ({cell})" for cell in cells for channel in channels))


def _pays_as_shipped(env: gym.Env, task: Task) -> bool:
    """Any argument or unknown wrapper may have changed its rewards."""
    while type(env) in PLAIN_WRAPPERS or isinstance(env, gym.ObservationWrapper):
        env = cast("gym.Wrapper", env).env
    if env is not env.unwrapped or env.spec is None or env.spec.id not in gym.registry:
        return False
    shipped = (gym.registry[env.spec.id].kwargs, task.picker_args)
    return all(
        name == "render_mode" or any(repr(value) == repr(some.get(name)) for some in shipped)
        for name, value in env.spec.kwargs.items()
    )


def profile_for(env: gym.Env) -> TaskProfile:
    """What is known of `env`, less whatever its arguments or wrappers have made untrue."""
    task, core = TASKS.get(env_id_of(env)), env.unwrapped
    profile = task or TaskProfile()
    space, names = env.observation_space, profile.state_names
    if space != core.observation_space or (names and space.shape != (len(names),)):
        profile = replace(profile, state_names=(), rule=None)
    elif hasattr(core, "agent_view_size"):
        profile = replace(profile, state_names=_view_names(core.agent_view_size))
    return profile if task and _pays_as_shipped(env, task) else replace(profile, bad_reward=None)
