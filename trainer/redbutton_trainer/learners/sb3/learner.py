"""DQN, DDPG, TD3, SAC and PPO, from stable-baselines3."""

import copy
import io
import itertools
from typing import Any, BinaryIO

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.preprocessing import is_image_space

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.stops.wrapper import StopWrapper
from redbutton_trainer.learners.base import Learner, Setup, Tick
from redbutton_trainer.learners.inputs import inputs_for
from redbutton_trainer.learners.sb3.callbacks import SoftStops, Ticking
from redbutton_trainer.learners.sb3.compiled import loop
from redbutton_trainer.learners.sb3.compiled.loop import OWN_SETTINGS, CompiledLoop
from redbutton_trainer.learners.tensors import packed, suit_small_networks, unpacked

_OFF_POLICY = {"net_arch": [64, 64], "batch_size": 128, "learning_starts": 500}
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
_ADAM = {"ppo": {"eps": 1e-5}}  # What stable-baselines3 sets when given no optimiser arguments.
_MOST_IMAGES = 50_000
_WIDEST_FOR_CPU = 128
_COUNTS = ("num_timesteps", "_n_updates", "_n_calls", "exploration_rate")


def _arrays_of(buffer: Any) -> list[str]:
    return [name for name, value in vars(buffer).items() if isinstance(value, np.ndarray)]


def _narrow(net_arch: Any) -> bool:
    """Whether the network is so small that launching it on a GPU would take longer than a CPU."""
    layers = itertools.chain(*net_arch.values()) if isinstance(net_arch, dict) else net_arch
    return max(layers, default=0) <= _WIDEST_FOR_CPU


def _check_own_settings(algo: str, settings: dict[str, Any], compiles: bool) -> None:
    huber, keeps = settings.get("huber"), settings.get("stop_keeps", 0)
    if huber and not compiles:
        raise ValueError("huber is for plain ddpg, td3 and sac on a CPU")
    if keeps and algo == "ppo":
        raise ValueError("stop_keeps is for the learners that have a replay buffer")
    if not (huber is None or huber > 0) or not 0 <= keeps <= 1:
        raise ValueError("huber must be above 0, and stop_keeps from 0 to 1")


class Sb3Learner(Learner):
    """Hyperparameters are the algorithm's own, plus `net_arch`, `action_noise` and OWN_SETTINGS."""

    suffix = ".zip"
    network_settings = ("policy", "policy_kwargs", "net_arch", "use_sde", "ent_coef")

    def __init__(self, setup: Setup) -> None:
        algo, env, hyperparameters, seed, *_ = setup
        wanted = {"dqn": gym.spaces.Discrete, "ppo": gym.spaces.Space}.get(algo, gym.spaces.Box)
        if not isinstance(env.action_space, wanted):
            kind = "discrete" if algo == "dqn" else "continuous"
            raise RedbuttonError(f"{algo} needs {kind} actions, not {env.action_space}")
        suit_small_networks()
        self._seed = seed
        self._inputs = inputs_for(env)
        self.hyperparameters = DEFAULTS[algo] | hyperparameters
        arguments = {n: v for n, v in self.hyperparameters.items() if n not in OWN_SETTINGS}
        arguments = copy.deepcopy(arguments)
        pixels = is_image_space(self._inputs.space) and min(self._inputs.space.shape[:2]) >= 36  # type: ignore[index]
        if pixels and algo != "ppo" and "buffer_size" not in hyperparameters:
            arguments["buffer_size"] = _MOST_IMAGES
        try:
            obstacle = loop.why_not_compiled(algo, self._inputs.space, self.hyperparameters)
            if obstacle is None and _narrow(arguments["net_arch"]):
                arguments.setdefault("device", "cpu")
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
            if obstacle is None and self.model.device.type != "cpu":
                obstacle = "the network is on a GPU"
            compiles, self.loop_reason = obstacle is None, obstacle
            _check_own_settings(algo, self.hyperparameters, compiles)
            made = CompiledLoop(self.model, self.hyperparameters, seed) if compiles else None
        except (TypeError, ValueError, AssertionError, NotImplementedError) as error:
            raise RedbuttonError(f"cannot set up {algo}: {' '.join(str(error).split())}") from error
        self.compiled, self.loop = made, "compiled" if compiles else "stable-baselines3"
        self.model.set_logger(Logger(None, []))  # The default leaves a folder in the temp folder.

    def _adapted(self, env: gym.Env) -> gym.Env:
        space, convert = self._inputs
        return env if convert is None else gym.wrappers.TransformObservation(env, convert, space)

    def train(self, env: gym.Env, steps: int, tick: Tick, done: int) -> None:
        model, stops = self.model, env if isinstance(env, StopWrapper) else None
        model.num_timesteps = done
        if self.compiled:
            self.compiled.learn(self._adapted(env), stops, steps, self._seed + done, tick)
            return
        model.set_env(self._adapted(env))
        model.set_random_seed(self._seed + done)
        roll_out = model.n_steps if isinstance(model, sb3.PPO) else steps
        callbacks: list[BaseCallback] = [Ticking(steps, roll_out, tick)]
        if stops and (keeps := self.hyperparameters.get("stop_keeps")):
            callbacks.insert(0, SoftStops(stops, model.replay_buffer, keeps))
        model.learn(steps - done, callback=callbacks, reset_num_timesteps=False)

    def act(self, observation: Any, reward: float = 0.0) -> Any:
        convert = self._inputs.convert
        inputs = convert(observation) if convert else observation
        if self.compiled:
            return self.compiled.act(inputs)
        action = self.model.predict(inputs, deterministic=True)[0]
        return action if action.ndim else action.item()

    def write_policy(self, archive: io.BytesIO) -> None:
        self.model.save(archive)

    def load(self, archive: BinaryIO) -> None:
        # `load()` would unpickle the archive's settings; this reads its tensors alone.
        self.model.set_parameters(io.BytesIO(archive.read()))
        self._recompile(self._seed)

    def _recompile(self, seed: int) -> None:
        self.compiled = self.compiled and CompiledLoop(self.model, self.hyperparameters, seed)

    def state(self) -> dict[str, Any]:
        model, buffer = self.model, getattr(self.model, "replay_buffer", None)
        others = {
            "parameters": model.get_parameters(),
            "log_ent_coef": getattr(model, "log_ent_coef", None),
            "counts": {n: getattr(model, n) for n in _COUNTS if hasattr(model, n)},
        }
        state: dict[str, Any] = {"model": packed(others)}
        if self.compiled:
            state |= self.compiled.replay.state()
        elif buffer is not None:
            state |= {n: getattr(buffer, n)[: buffer.size()] for n in _arrays_of(buffer)}
            state |= {"position": buffer.pos, "full": buffer.full}
        return state

    def restore(self, state: dict[str, Any]) -> None:
        model, buffer = self.model, getattr(self.model, "replay_buffer", None)
        others = unpacked(state["model"])
        model.set_parameters(others["parameters"])
        vars(model).update(others["counts"])
        if others["log_ent_coef"] is not None:
            model.log_ent_coef.data.copy_(others["log_ent_coef"].data)
        self._recompile(self._seed + model.num_timesteps)
        if self.compiled:
            self.compiled.replay.restore(state)
        elif buffer is not None:
            buffer.pos, buffer.full = int(state["position"]), bool(state["full"])
            for name in _arrays_of(buffer):
                getattr(buffer, name)[: buffer.size()] = state[name]
