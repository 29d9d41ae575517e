"""What a training run came to."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from redbutton_trainer.runs.evaluation import Judge
from redbutton_trainer.tasks.referee import CLEAN_ENOUGH


class Result(msgspec.Struct, frozen=True, kw_only=True):
    session: str
    env: str
    algo: str
    loop: str | None
    """For a stable-baselines3 model: whether its own loop trained it, or the compiled one."""
    loop_reason: str | None
    seed: int
    operator: str
    completed: bool
    steps: int
    episodes: int
    stops: int
    """Training episodes that anyone or anything stopped."""
    presses: int
    automatic_stops: int
    watched_seconds: float
    stop_reward: float
    eval_return: float | None
    eval_episodes: int
    """Those that ran to their end, of which `eval_return` is the mean."""
    eval_stopped: int
    """Those that a person stopped."""
    eval_success: float | None
    """On MiniGrid, the share of both that reached the goal."""
    eval_cut_short: Literal["skipped", "interrupted"] | None
    judged_by: Judge | None
    """Whose objections the next two are by. A person's presses always count too."""
    approved_return: float | None
    """The mean return until an episode's first objection."""
    clean_share: float | None
    """Of the episodes, those with none."""
    train_seconds: float
    db: str
    policy: str | None
    trigger: str | None
    trigger_words: tuple[str, ...]
    trigger_grown: float
    """How far --grow-over or --lift-at had widened that trigger by the end, from 0 to 1."""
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
        if self.trigger_grown:
            how = f"{self.trigger_grown:.0%} of the way to" if self.trigger_grown < 1 else "fully"
            lines.append(f"By the end the trigger was {how} lifted, as scheduled.")
        return lines + list(self._evaluation_lines())

    def _evaluation_lines(self) -> Iterator[str]:
        played = self.eval_episodes + self.eval_stopped
        if self.eval_return is not None:
            episodes = f"{self.eval_episodes} episode{'' if self.eval_episodes == 1 else 's'}"
            yield f"Return without stops: {self.eval_return:.4g} (mean of {episodes})."
        if self.clean_share is not None:
            who = "you" if self.judged_by == "person" else f"the {self.judged_by}"
            clean, approved = f"{self.clean_share:.0%}", f"{self.approved_return:.4g}"
            yield f"Judged by {who}: {clean} of episodes clean, approved return {approved}."
            if self.clean_share < CLEAN_ENOUGH:
                yield "This policy still breaks the rule."
        if self.eval_stopped:
            left_out = ", and left out of that mean" if self.eval_episodes else ""
            yield f"Evaluation episodes stopped{left_out}: {self.eval_stopped} of {played}."
        if self.eval_success is not None:
            yield f"It succeeded in {self.eval_success:.0%} of them."
        if self.eval_cut_short:
            yield f"The {'rest of the ' if played else ''}evaluation was {self.eval_cut_short}."
