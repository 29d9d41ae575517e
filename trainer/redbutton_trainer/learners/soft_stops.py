"""How much of the next state's value an automatic stop leaves an off-policy learner.

Once a critic's values are in the hundreds, a stop that is worth nothing is a cliff in them, and
fitting that cliff spoils the critic everywhere else. A stop that keeps most of the value is still
worth less than carrying on. A person's press is rare and costly, and always counts in full.
"""

from typing import Any

_LEAST_DONE = 1e-9  # Any more than 0 keeps an n-step return out of the next episode.


def softened(
    reward: float, terminated: bool, info: dict[str, Any], keeps: float
) -> tuple[float, float]:
    """A step's reward, and the share of the next state's value that follows it."""
    if info.get("stopped_by") != "trigger":
        return reward, float(not terminated)
    return keeps * info["task_reward"] + (1 - keeps) * reward, keeps


def soften_buffer(buffer: Any, keeps: float) -> None:
    """Have one of stable-baselines3's buffers store stops that way. It weighs by 1 - done."""
    add = buffer.add

    def add_softened(
        state: Any, following: Any, action: Any, rewards: Any, dones: Any, infos: Any
    ) -> None:
        reward, carry = softened(rewards[0], dones[0], infos[0], keeps)
        add(state, following, action, [reward], [max(1 - carry, _LEAST_DONE * dones[0])], infos)

    buffer.add = add_softened
