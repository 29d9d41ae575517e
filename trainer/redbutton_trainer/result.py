"""What a training run came to."""

import msgspec


class Result(msgspec.Struct, frozen=True, kw_only=True):
    session: str
    env: str
    algo: str
    seed: int
    operator: str
    completed: bool
    steps: int
    episodes: int
    stops: int
    """Episodes that anyone or anything stopped."""
    presses: int
    automatic_stops: int
    watched_seconds: float
    stop_reward: float
    eval_return: float | None
    eval_episodes: int
    eval_success: float | None
    """On MiniGrid, the share of those episodes that reached the goal."""
    train_seconds: float
    db: str
    policy: str | None
    trigger: str | None
    trigger_words: tuple[str, ...]
    note: str | None
    stalled: str | None
    """Why the trigger ended the run, if it did."""

    def lines(self) -> list[str]:
        verb = "Trained" if self.completed else "Ended early after"
        lines = [f"{verb} {self.steps:,} steps in {self.episodes:,} episodes."]
        if self.operator != "none":
            who = " by the simulated operator" if self.operator == "simulated" else ""
            minutes = self.watched_seconds / 60
            lines.append(f"Presses{who}: {self.presses}, in {minutes:.1f} minutes of watching.")
        if self.trigger_words:
            lines.append(f"Automatic stops: {self.automatic_stops:,}.")
        if self.eval_return is not None:
            lines.append(
                f"Return without stops: {self.eval_return:.4g} "
                f"(mean of {self.eval_episodes} episodes)."
            )
        if self.eval_success is not None:
            lines.append(f"It succeeded in {self.eval_success:.0%} of them.")
        return lines
