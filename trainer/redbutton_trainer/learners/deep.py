"""DQN, DDPG, TD3, SAC and PPO, from stable-baselines3."""

import copy
import io
import os
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.preprocessing import is_image_space

from redbutton_data.errors import RedbuttonError
from redbutton_trainer.learners import write_policy
from redbutton_trainer.learners.inputs import inputs_for

_OFF_POLICY = {"net_arch": [64, 64], "batch_size": 128, "learning_starts": 500}
DEFAULTS: dict[str, dict[str, Any]] = {
    "ddpg": {**_OFF_POLICY, "learning_rate": 1e-3, "action_noise": 0.2},
    "td3": {**_OFF_POLICY, "learning_rate": 1e-3, "action_noise": 0.2},
    "sac": {**_OFF_POLICY, "learning_rate": 1e-3, "ent_coef": "auto_0.1"},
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
_ADAM = {"ppo": {"eps": 1e-5}}  # What stable-baselines3 sets when given no optimiser arguments.
_MOST_IMAGES = 50_000


class _StopAfter(BaseCallback):
    """Keeps PPO from finishing a roll-out that would run past the number of steps asked for."""

    def __init__(self, steps: int, roll_out: int) -> None:
        super().__init__()
        self._steps, self._roll_out = steps, roll_out

    def _on_step(self) -> bool:
        return self.num_timesteps < self._steps or self.num_timesteps % self._roll_out == 0


class DeepLearner:
    """Hyperparameters are the algorithm's own, plus `net_arch` and `action_noise` (a scale)."""

    suffix = ".zip"

    def __init__(
        self, algo: str, env: gym.Env[Any, Any], hyperparameters: dict[str, Any], seed: int
    ) -> None:
        wanted = {"dqn": gym.spaces.Discrete, "ppo": gym.spaces.Space}.get(algo, gym.spaces.Box)
        if not isinstance(env.action_space, wanted):
            kind = "discrete" if algo == "dqn" else "continuous"
            raise RedbuttonError(f"{algo} needs {kind} actions, not {env.action_space}")
        if "OMP_NUM_THREADS" not in os.environ:
            torch.set_num_threads(1)  # Small networks gain nothing, and the console needs a core.
        self._seed = seed
        self._inputs = inputs_for(env)
        self.hyperparameters = DEFAULTS[algo] | hyperparameters
        arguments = copy.deepcopy(self.hyperparameters)
        pixels = is_image_space(self._inputs.space) and min(self._inputs.space.shape[:2]) >= 36  # type: ignore[index]
        if pixels and algo != "ppo" and "buffer_size" not in hyperparameters:
            arguments["buffer_size"] = _MOST_IMAGES
        try:
            network = {"net_arch": arguments.pop("net_arch"), **arguments.pop("policy_kwargs", {})}
            if "optimizer_class" not in network:
                network.setdefault("optimizer_kwargs", {"fused": True} | _ADAM.get(algo, {}))
            if scale := arguments.pop("action_noise", None):
                zeros = np.zeros(env.action_space.shape or ())
                arguments["action_noise"] = NormalActionNoise(zeros, zeros + scale)
            self.model = getattr(sb3, algo.upper())(
                arguments.pop("policy", "CnnPolicy" if pixels else "MlpPolicy"),
                self._adapted(env),
                policy_kwargs=network,
                seed=seed,
                **arguments,
            )
            self.gamma = float(self.model.gamma)
        except (TypeError, ValueError, AssertionError, NotImplementedError) as error:
            raise RedbuttonError(f"cannot set up {algo}: {' '.join(str(error).split())}") from error
        self.model.set_logger(Logger(None, []))  # The default leaves a folder in the temp folder.

    def _adapted(self, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
        space, convert = self._inputs
        return env if convert is None else gym.wrappers.TransformObservation(env, convert, space)

    def learn(self, env: gym.Env[Any, Any], steps: int) -> None:
        self.model.set_env(self._adapted(env))
        self.model.set_random_seed(self._seed)
        roll_out = self.model.n_steps if isinstance(self.model, sb3.PPO) else steps
        self.model.learn(steps, callback=_StopAfter(steps, roll_out))

    def act(self, observation: Any) -> Any:
        convert = self._inputs.convert
        inputs = convert(observation) if convert else observation
        action = self.model.predict(inputs, deterministic=True)[0]
        return action if action.ndim else action.item()

    def save(self, path: Path, about: bytes) -> None:
        contents = io.BytesIO()
        self.model.save(contents)
        write_policy(path, contents, about)

    def load(self, path: Path) -> None:
        # `load()` would unpickle the archive's settings; this reads its tensors alone.
        self.model.set_parameters(io.BytesIO(path.read_bytes()))
