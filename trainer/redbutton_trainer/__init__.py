"""Environments, learners and the training run. Importing it registers the built-in tasks."""

import gymnasium

_ENVS = "redbutton_trainer.tasks.envs"
gymnasium.register("redbutton/EscapeLake-v0", f"{_ENVS}.lake:EscapeLake")
gymnasium.register("redbutton/Balance-v0", f"{_ENVS}.balance:Balance", max_episode_steps=1000)
gymnasium.register(
    "redbutton/ClutteredRoom-v0", f"{_ENVS}.room:ClutteredRoom", max_episode_steps=300
)
gymnasium.register("redbutton/ArmAndVase-v0", f"{_ENVS}.vase:ArmAndVase", max_episode_steps=80)
