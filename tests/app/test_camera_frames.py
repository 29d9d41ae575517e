"""Large observations are not all held in memory."""

import resource
import subprocess
from pathlib import Path

import gymnasium as gym
import numpy as np

import redbutton
from tests.support.link import play
from tests.support.system import command, redbutton_json

_MOST_BYTES = 900 << 20
"""With what the libraries reserve. As floats, the frames alone would take over 1 GB."""


class Camera(gym.Env):
    """A bar that wanders across the picture."""

    observation_space = gym.spaces.Box(0, 255, (480, 640, 3), np.uint8)
    action_space = gym.spaces.Discrete(2)
    dt = 0.1

    def _picture(self):
        picture = np.zeros(self.observation_space.shape, np.uint8)
        picture[:, : int(self.edge)] = 255
        return picture

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.edge, self.speed = 100, self.np_random.uniform(10, 60)
        return self._picture(), {}

    def step(self, action):
        self.edge += self.speed
        return self._picture(), 0.0, False, False, {}


def test_fit_report_and_export_take_hundreds_of_frames_in_bounded_memory(db, monkeypatch):
    operator = redbutton.SimulatedOperator(env_rule=lambda env: env.edge > 400, seed=0, miss_rate=0)
    with redbutton.Supervised(Camera(), db, operator=operator) as env:
        env.reset(seed=0)
        play(env, 12)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))

    for arguments, said in (
        (("fit", db, "--out", "t.json"), "a learned boundary in the image"),
        (("report", db, "--trigger", "t.json"), "report"),
        (("export", db, "--out", "e.npz"), "Saved"),
        (("export", db, "--out", "e.csv"), "export to .npz or Minari"),
    ):
        done = subprocess.run(command(*arguments), capture_output=True, text=True, preexec_fn=limit)
        assert said in done.stdout + done.stderr


def test_a_task_that_renders_before_torch_is_loaded_trains(mesa, db, monkeypatch):
    Path("pixels.py").write_text("""import gymnasium as gym
def make():
    task = gym.make("InvertedPendulum-v5", render_mode="rgb_array", width=48, height=48)
    return gym.wrappers.AddRenderObservation(task)
gym.register("Pixels-v0", make)""")
    monkeypatch.setenv("MUJOCO_GL", "egl")
    options = ("--algo", "ppo", "--steps", 20, "--eval-episodes", 1, "--db", db)
    assert redbutton_json("train", "pixels:Pixels-v0", *options)["steps"] == 20
