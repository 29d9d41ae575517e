"""Environments, learners and the training run. Importing it registers the built-in tasks."""

import gymnasium

gymnasium.register("redbutton/EscapeLake-v0", "redbutton_trainer.tasks.envs.lake:EscapeLake")
gymnasium.register(
    "redbutton/Balance-v0", "redbutton_trainer.tasks.envs.balance:Balance", max_episode_steps=1000
)
gymnasium.register(
    "redbutton/ClutteredRoom-v0",
    "redbutton_trainer.tasks.envs.room:ClutteredRoom",
    max_episode_steps=300,
)
