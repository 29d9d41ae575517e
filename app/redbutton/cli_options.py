"""Options and arguments that several commands share."""

import math
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option


def share(text: str) -> float:
    above, _, below = text.partition("/")
    return float(above) / (float(below or 1) or math.nan)


Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Name = Annotated[
    str | None, Option(help="The operator's name in the log. Default: the login name.")
]
Algo = Annotated[
    str | None,
    Option(
        help="q-learning, actor-critic, dqn, ddpg, td3, sac, ppo, r2d3, r2d2, dqfd or bc. "
        "Default: by task, or r2d3 with --demos."
    ),
]
Steps = Annotated[int | None, Option(help="Steps to train for. Default: by task.")]
Seed = Annotated[int, Option(help="Seeds the learner, the task and a simulated operator.")]
Db = Annotated[Path | None, Option(help="The log. Default: runs/redbutton.db.")]
Out = Annotated[Path | None, Option(help="The policy file. Default: in a folder beside the log.")]
EnvArg = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="An environment argument. Repeatable.")
]
Hyper = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A hyperparameter. Repeatable.")
]
TriggerFile = Annotated[Path | None, Option(help="A trigger that is in force from the start.")]
StopReward = Annotated[float | None, Option(help="What a stop pays. Default: worked out.")]
Presses = Annotated[int | None, Option(help="Hand over after this many presses.")]
Minutes = Annotated[float | None, Option(help="Hand over after this long watching.")]
GrowOver = Annotated[
    int | None, Option(help="Widen the trigger until it stops nothing, over this many steps.")
]
LiftAt = Annotated[int | None, Option(help="A warm start: lift the trigger after this many steps.")]
OnStall = Annotated[
    Literal["stop", "loosen", "continue"],
    Option(help="If the trigger stalls training. stop calls the operator back, or exits with 3."),
]
Patience = Annotated[
    int | None, Option(help="Steps with no progress that count as a stall. Default: 50000.")
]
Speed = Annotated[float | None, Option(help="The pace while watched; 1 is real time.")]
Hold = Annotated[float, Option(help="Seconds that an episode's last frame stays up.")]
KeepAll = Annotated[bool, Option("--keep-all", help="Log unwatched steps too.")]
EvalEpisodes = Annotated[
    int | None,
    Option(help="Episodes of the final evaluation. Default: 10 for stable-baselines3, else 100."),
]
Sources = Annotated[
    list[Path] | None,
    Argument(help="Logs; CSV, Parquet, npz or D4RL files; Minari folders; policies trained here."),
]
Demos = Annotated[
    list[Path] | None, Option(help="A source to read as demonstrations, even a log. Repeatable.")
]
SourceEnv = Annotated[
    str | None, Option("--env", help="The task of a bare table, or the one to pick from a log.")
]
Sessions = Annotated[
    list[str] | None,
    Option("--session", help="A session's name, or the start of its id. Repeatable."),
]
Episodes = Annotated[int, Option(help="Episodes to roll out from a policy.")]
StepSeconds = Annotated[
    float | None, Option(help="How long a step was on screen, for a table with no times.")
]
Seeds = Annotated[int | None, Option(min=1, max=10_000, help="Runs of each setting.")]
Jobs = Annotated[int | None, Option(help="Runs at a time on this machine. Default: one a core.")]
Ray = Annotated[
    str | None, Option(metavar="[ADDRESS]", help="Use Ray: at that address, or on this machine.")
]
Store = Annotated[Path, Option(help="Where finished runs are kept, so that a sweep resumes.")]
Fresh = Annotated[bool, Option("--fresh", help="Run again what is in the store.")]
Plot = Annotated[Path | None, Option(help="A .png, .svg or .pdf. Default: beside the trigger.")]
LearnFrom = Annotated[
    list[Path] | None, Option(help="Demonstrations for r2d3, dqfd or bc. Repeatable.")
]
DemoRatio = Annotated[
    float | None,
    Option(
        parser=share,
        metavar="SHARE",
        help="The share of each batch that is demonstrations, such as 1/32.",
    ),
]
LogFile = Annotated[Path, Argument(help="A log.")]
TensorBoard = Annotated[Path | None, Option(help="Also write the curves to this folder.")]
Listen = Annotated[
    str | None,
    Option(metavar="HOST:PORT", help="Let consoles on other machines join, by invitation."),
]
Resume = Annotated[bool, Option("--resume", help="Carry on a session from its checkpoint.")]
SessionToResume = Annotated[
    str | None, Option(help="For --resume: its name, or the start of its id. Default: the latest.")
]
Trainer = Annotated[
    str | None,
    Argument(
        help="An invitation, a file that holds one, - for standard input, or an address on this "
        "machine. Not needed for the only trainer that is running here."
    ),
]
