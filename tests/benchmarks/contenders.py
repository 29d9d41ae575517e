"""The processes that `latency` times. Each prints JSON lines on the machine's monotonic clock."""

import json
import os
import sqlite3
import sys
import time

import redbutton.cli

ENV_ID, ENV_ARGS = "Hopper-v5", {"terminate_when_unhealthy": False}
REPORTS = os.fdopen(os.dup(1), "w")  # The command keeps stdout for its result.
FRAME_SECONDS = 1 / 64


def report(kind, **values):
    print(json.dumps({"kind": kind, "at": time.monotonic(), **values}), file=REPORTS, flush=True)


def ours(db):
    """`redbutton run`, reporting each acknowledgement that arrives and each frame that appears."""
    from redbutton.console.machine.button import Button
    from redbutton.console.machine.state import ConsoleState
    from redbutton.scenes.mujoco import MujocoView

    def after(owner, name, hook):
        original = getattr(owner, name)

        def both(*arguments):
            result = original(*arguments)
            hook(*arguments)
            return result

        setattr(owner, name, both)

    size, saved = [], set()

    def answered(button, answer, now):
        if answer.id not in button.unsaved and answer.id not in saved:
            saved.add(answer.id)
            report("saved", stopped=answer.stopped)

    def drew(state, frame, now):
        where = {"episode": frame.episode, "step": frame.step, "size": size[-1]}
        report("frame", age=now - frame.captured_at, **where)

    after(MujocoView, "_render", lambda _, rendered: size.append(rendered))
    after(ConsoleState, "drew", drew)
    after(Button, "answered", answered)
    sys.argv[1:] = ["run", ENV_ID, "--algo", "ddpg", "--db", db, "--json"]
    sys.argv += ["--env-arg", "terminate_when_unhealthy=False"]
    redbutton.cli.main()


def usual_loop(db, our_quality):
    """Render, draw, poll input and learn, in one process, with the same learner and durability.

    With `our_quality` it also draws no more often than the console, and keeps its pace alike.
    """
    os.environ.update(MUJOCO_GL="egl", SDL_FRAMEBUFFER_ACCELERATION="0")
    import gymnasium as gym
    import pygame

    from redbutton.scenes.views import view_for
    from redbutton.ui.window import open_window
    from redbutton_supervisor.signals.capture import capture_for
    from redbutton_supervisor.signals.spaces import describe_space
    from redbutton_trainer.learners.registry import make_learner
    from redbutton_trainer.tasks.recipe import make_env

    env = make_env(ENV_ID, {"render_mode": "rgb_array", "width": 640, "height": 480, **ENV_ARGS})
    capture = capture_for(env, describe_space(env.observation_space))
    log = sqlite3.connect(db, isolation_level=None)
    log.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE p (step)")

    class Button(gym.Wrapper):
        episode = steps = due = draw_at = 0

        def reset(self, **options):
            self.episode, self.steps = self.episode + 1, 0
            return super().reset(**options)

        def draw(self, stepped):
            if our_quality:
                picture = view.draw(capture.snapshot(None), (640, 480))
            else:
                picture = pygame.image.frombuffer(self.env.render().tobytes(), (640, 480), "RGB")
            window.canvas().surface.blit(picture, (0, 0))
            window.show()
            where = {"episode": self.episode, "step": self.steps, "size": (640, 480)}
            report("frame", age=time.monotonic() - stepped, **where)

        def step(self, action):
            observation, reward, terminated, truncated, info = super().step(action)
            stepped, self.steps = time.monotonic(), self.steps + 1
            if stepped >= self.draw_at or not our_quality:
                self.draw_at = max(self.draw_at + FRAME_SECONDS, stepped - FRAME_SECONDS / 2)
                self.draw(stepped)
            time.sleep(max(0, self.due - time.monotonic()))
            self.due = max(self.due, time.monotonic() - 0.02) + capture.step_seconds
            if any(event.key == pygame.K_SPACE for event in pygame.event.get(pygame.KEYDOWN)):
                log.execute("INSERT INTO p VALUES (?)", (self.steps,))
                report("saved", stopped=True)
                return observation, 0.0, True, False, info
            return observation, reward, terminated, truncated, info

    with open_window() as window:
        view = view_for(capture.scene) if our_quality else None
        make_learner("ddpg", env, {}, 0).learn(Button(env), 10**7)


if __name__ == "__main__":
    name, db = sys.argv[1:]
    ours(db) if name == "ours" else usual_loop(db, name == "usual-lean")
