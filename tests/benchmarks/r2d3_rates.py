"""How fast one core acts and learns, what a stored step takes, and what 256 actors would need."""

import time

from redbutton_trainer.learners.r2d3.actors import Actors, InForce
from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.tasks.experts import expert_plays
from redbutton_trainer.tasks.recipe import EnvRecipe, make_env
from tests.benchmarks.common import header, row

TASK = "MiniGrid-MultiRoom-N4-S5-v1"
_SECONDS = 8


def rate(work):
    work()
    started, done = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < _SECONDS:
        work()
        done += 1
    return done / seconds


def measure(preset):
    env, recipe = make_env(TASK, {}), EnvRecipe.of(TASK, {})
    shown = [play.trajectory() for play in expert_plays(env, 100, 0, 0)]
    wanted = {"preset": preset, "action_repeat": 1}  # A grid cannot be played with more.
    learner = make_learner("r2d3", env, wanted, 0, recipe=recipe, demonstrations=shown)
    settings, weights, buffer = learner.settings, learner.weights(), learner.replay.agent

    def acting(count):
        actors = Actors(recipe, settings, range(count), 0, env)
        steps = 16 * count
        return steps * rate(lambda: buffer.add(actors.collect(steps, weights, InForce()).sequences))

    alone, batched = acting(1), acting(16)
    learned = rate(learner.update)
    stored = buffer.sequences.itemsize / settings.trained_steps
    return {
        "One environment in a process, steps/s": f"{alone:,.0f}",
        "16 environments in a process, steps/s": f"{batched:,.0f}",
        "The learner, updates/s": f"{learned:.3g}",
        "which keeps up with, steps/s": f"{learned * settings.steps_per_update:,.0f}",
        "Bytes for a stored step": f"{stored:.0f}",
        "The full buffer, MB": f"{buffer.sequences.nbytes / 1e6:,.0f}",
        "256 one-environment actors: steps/s": f"{256 * alone:,.0f}",
        "their sequences, MB/s": f"{256 * alone * stored / 1e6:.0f}",
        "the updates/s that they call for": f"{256 * alone / settings.steps_per_update:,.0f}",
    }


def main():
    columns = {preset: measure(preset) for preset in ("cpu", "paper")}
    header("", *(f"`preset={preset}`" for preset in columns))
    for name in columns["cpu"]:
        row(name, *(column[name] for column in columns.values()))


if __name__ == "__main__":
    main()
