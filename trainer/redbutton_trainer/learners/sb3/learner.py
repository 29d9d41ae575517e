"""DQN, DDPG, TD3, SAC and PPO, from stable-baselines3."""

import contextlib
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
from stable_baselines3.common.utils import get_device

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.stops.wrapper import StopWrapper
from redbutton_trainer.learners.base import Learner, Setup, Tick
from redbutton_trainer.learners.inputs import inputs_for
from redbutton_trainer.learners.sb3.callbacks import Labelling, Ticking
from redbutton_trainer.learners.sb3.compiled import loop
from redbutton_trainer.learners.sb3.compiled.loop import CompiledLoop
from redbutton_trainer.learners.sb3.settings import COMPILED_DEFAULTS, DEFAULTS, own_settings
from redbutton_trainer.learners.tensors import packed, prepare_torch, unpacked

_ADAM = {"ppo": {"eps": 1e-5}}  # What stable-baselines3 sets when given no optimiser arguments.
_MOST_IMAGES = 50_000
_WIDEST_FOR_CPU = 128
_COUNTS = ("num_timesteps", "_n_updates", "_n_calls", "exploration_rate")


def _arrays_of(buffer: Any) -> list[str]:
    return [name for name, value in vars(buffer).items() if isinstance(value, np.ndarray)]


def _narrow(hyperparameters: dict[str, Any]) -> bool:
    """Whether the network is so small that launching it on a GPU would take longer than a CPU."""
    net_arch = hyperparameters["net_arch"]
    layers = itertools.chain(*net_arch.values()) if isinstance(net_arch, dict) else net_arch
    return max(layers, default=0) <= _WIDEST_FOR_CPU


class Sb3Learner(Learner):
    """Hyperparameters are the algorithm's own, plus `net_arch` and `OwnSettings`."""

    suffix = ".zip"
    network_settings = ("policy", "policy_kwargs", "net_arch", "use_sde", "ent_coef")

    def __init__(self, setup: Setup) -> None:
        algo, env, hyperparameters, seed, *_ = setup
        wanted = {"dqn": gym.spaces.Discrete, "ppo": gym.spaces.Space}.get(algo, gym.spaces.Box)
        if not isinstance(env.action_space, wanted):
            kind = "discrete" if algo == "dqn" else "continuous"
            raise RedbuttonError(f"{algo} needs {kind} actions, not {env.action_space}")
        prepare_torch()
        self._seed = seed
        self._inputs = inputs_for(env)
        given = DEFAULTS[algo] | hyperparameters
        obstacle = loop.why_not_compiled(algo, self._inputs.space, given)
        pixels = is_image_space(self._inputs.space) and min(self._inputs.space.shape[:2]) >= 36  # type: ignore[index]
        try:
            device = given.get("device", "cpu" if not obstacle and _narrow(given) else "auto")
            if obstacle is None and get_device(device).type != "cpu":
                obstacle = "the network is on a GPU"
            self.hyperparameters = ({} if obstacle else COMPILED_DEFAULTS) | given
            self._own = own_settings(self.hyperparameters)
            self._own.check(algo, compiles=obstacle is None)
            arguments = {n: v for n, v in self.hyperparameters.items() if not hasattr(self._own, n)}
            arguments = copy.deepcopy(arguments) | {"device": device}
            if pixels and algo != "ppo" and "buffer_size" not in hyperparameters:
                arguments["buffer_size"] = _MOST_IMAGES
            network = {"net_arch": arguments.pop("net_arch"), **arguments.pop("policy_kwargs", {})}
            if "optimizer_class" not in network:
                network.setdefault("optimizer_kwargs", {"fused": True} | _ADAM.get(algo, {}))
            if scale := self._own.action_noise:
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
            self.compiled = None if obstacle else CompiledLoop(self.model, self._own, seed)
        except (TypeError, ValueError, AssertionError, RuntimeError) as error:
            raise RedbuttonError(f"cannot set up {algo}: {' '.join(str(error).split())}") from error
        self.loop, self.loop_reason = "stable-baselines3" if obstacle else "compiled", obstacle
        self._labelling = None
        if obstacle and (self._own.stop_keeps or self._own.relabel):
            keeps, relabels = self._own.stop_keeps, self._own.relabel
            self._labelling = Labelling(self.model, keeps, relabels=relabels)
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
        if stops and self._labelling:
            self._labelling.stops = stops
            callbacks.insert(0, self._labelling)
        model.learn(steps - done, callback=callbacks, reset_num_timesteps=False)

    def act(self, observation: Any, reward: float = 0.0) -> Any:
        convert = self._inputs.convert
        inputs = convert(observation) if convert else observation
        if self.compiled:
            return self.compiled.act(inputs)
        # A copy, because torch refuses a flipped view, which MuJoCo's frames are.
        action = self.model.predict(np.array(inputs, order="C"), deterministic=True)[0]
        return action if action.ndim else action.item()

    def write_policy(self, archive: io.BytesIO) -> None:
        with self.compiled.as_policy() if self.compiled else contextlib.nullcontext():
            # Loading picks an n-step buffer by itself, and warns if it is handed one.
            self.model.save(archive, ["replay_buffer_class"] if self.compiled else [])

    def load(self, archive: BinaryIO) -> None:
        # `load()` would unpickle the archive's settings; this reads its tensors alone.
        self.model.set_parameters(io.BytesIO(archive.read()))
        self._recompile(self._seed)

    def _recompile(self, seed: int) -> None:
        self.compiled = self.compiled and CompiledLoop(self.model, self._own, seed)

    def state(self) -> dict[str, Any]:
        model, buffer = self.model, getattr(self.model, "replay_buffer", None)
        others = {
            "parameters": model.get_parameters(),
            "log_ent_coef": getattr(model, "log_ent_coef", None),
            "counts": {n: getattr(model, n) for n in _COUNTS if hasattr(model, n)},
        }
        state: dict[str, Any] = {"model": packed(others)}
        if labels := self.compiled or self._labelling:
            state |= labels.labeller.state()
        if self.compiled:
            state |= self.compiled.state()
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
        if labels := self.compiled or self._labelling:
            labels.labeller.restore(state)
        if self.compiled:
            self.compiled.restore(state)
        elif buffer is not None:
            buffer.pos, buffer.full = int(state["position"]), bool(state["full"])
            for name in _arrays_of(buffer):
                getattr(buffer, name)[: buffer.size()] = state[name]
