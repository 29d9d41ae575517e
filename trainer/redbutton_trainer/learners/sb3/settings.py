"""The deep learners' default hyperparameters, and those that stable-baselines3 lacks."""

from typing import Annotated, Any

import msgspec

_OFF_POLICY = {"net_arch": [64, 64], "batch_size": 128, "learning_starts": 500, "relabel": True}
_CONTINUOUS = {**_OFF_POLICY, "learning_rate": 1e-3, "stop_keeps": 0.9}
DEFAULTS: dict[str, dict[str, Any]] = {
    "ddpg": {**_CONTINUOUS, "action_noise": 0.2},
    "td3": {**_CONTINUOUS, "action_noise": 0.2},
    "sac": {**_CONTINUOUS, "ent_coef": "auto_0.1"},
    "dqn": {
        **_OFF_POLICY,
        "net_arch": [128, 128],
        "learning_rate": 1e-3,
        "buffer_size": 100_000,
        "target_update_interval": 250,
        "exploration_fraction": 0.2,
        "n_steps": 3,
    },
    "ppo": {"net_arch": [64, 64], "n_steps": 512, "ent_coef": 0.005},
}
COMPILED_DEFAULTS = {
    "n_steps": 3,
    "standardise": True,
    "safety": 3.0,
    "shield": True,
    "choose": True,
}
PLAIN = {"n_steps": 1, "standardise": False, "safety": 0, "relabel": False, "choose": False}
"""The textbook algorithm, which learns of a stop only where it falls."""


class OwnSettings(msgspec.Struct, frozen=True):
    action_noise: Annotated[float, msgspec.Meta(ge=0)] | None = None
    stop_keeps: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    relabel: bool = False
    huber: Annotated[float, msgspec.Meta(gt=0)] | None = None
    standardise: bool = False
    safety: Annotated[float, msgspec.Meta(ge=0)] = 0.0
    shield: bool = False
    choose: bool = False

    def check(self, algo: str, *, compiles: bool) -> None:
        for name in ("huber", "standardise", "safety", "shield", "choose"):
            if getattr(self, name) and not compiles:
                raise ValueError(f"{name} is for plain ddpg, td3 and sac on a CPU")
        for name in ("stop_keeps", "relabel"):
            if getattr(self, name) and algo == "ppo":
                raise ValueError(f"{name} is for the learners that have a replay buffer")


def own_settings(hyperparameters: dict[str, Any]) -> OwnSettings:
    own = {n: v for n, v in hyperparameters.items() if n in OwnSettings.__struct_fields__}
    plain = msgspec.to_builtins(own, enc_hook=float)  # They may be numpy's numbers.
    return msgspec.convert(plain, OwnSettings, strict=False)
