"""Steps a second of DDPG, TD3 and SAC on HalfCheetah, beside stock stable-baselines3."""

import statistics
import time

import stable_baselines3 as sb3
import torch
from stable_baselines3.common.noise import NormalActionNoise

from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.learners.sb3.settings import OwnSettings
from redbutton_trainer.tasks.recipe import make_env
from tests.benchmarks.common import header, row

TURNS, STEPS = 3, 500


def contenders(algo, width):
    """Each takes a turn of steps, with one update a step."""
    env = make_env("HalfCheetah-v5", {})
    ours = make_learner(algo, env, {"net_arch": [width, width]}, seed=0)
    own = set(OwnSettings.__struct_fields__) - {"action_noise"}
    given = {name: value for name, value in ours.hyperparameters.items() if name not in own}
    network = {"net_arch": given.pop("net_arch")}
    if scale := given.pop("action_noise", None):
        given["action_noise"] = NormalActionNoise(torch.zeros(6).numpy(), scale)
    stock = getattr(sb3, algo.upper())(
        "MlpPolicy", make_env("HalfCheetah-v5", {}), policy_kwargs=network, seed=0, **given
    )

    def our_turn():
        ours.learn(env, ours.model.num_timesteps + STEPS, done=ours.model.num_timesteps)

    def stock_turn(threads):
        torch.set_num_threads(threads)
        stock.learn(STEPS, reset_num_timesteps=False)

    return our_turn, lambda: stock_turn(1), lambda: stock_turn(2)


def rate(turn):
    started = time.perf_counter()
    turn()
    return STEPS / (time.perf_counter() - started)


def main():
    header("Steps/s", "Network", "redbutton", "Stock, 1 thread", "Stock, 2 threads", "Ratio")
    for width in (64, 256):
        for algo in ("ddpg", "td3", "sac"):
            turns = contenders(algo, width)
            for turn in turns[:2]:
                turn()  # The steps before learning starts.
            rounds = [[rate(turn) for turn in turns] for _ in range(TURNS)]
            ours, *stock = map(statistics.median, zip(*rounds, strict=True))
            rates = (f"{value:,.0f}" for value in (ours, *stock))
            row(algo.upper(), f"{width}x{width}", *rates, f"{ours / max(stock):.1f}x")


if __name__ == "__main__":
    main()
