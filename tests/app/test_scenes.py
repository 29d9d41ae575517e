"""Every kind of task shows, from its snapshots alone."""

import gymnasium as gym
import msgspec
import numpy as np
import pygame
import pytest

import redbutton.scenes.opengl  # noqa: F401
from redbutton.scenes.views import view_for
from redbutton.ui.canvas import forget_fonts
from redbutton_data import scenes
from redbutton_supervisor.signals.capture import capture_for
from redbutton_supervisor.signals.spaces import describe_space
from redbutton_supervisor.triggers.judging import flatten
from redbutton_trainer.tasks.catalogue import TASKS
from redbutton_trainer.tasks.recipe import make_env
from tests.support.link import Corridor


@pytest.fixture(autouse=True)
def _fonts():
    pygame.font.init()
    forget_fonts()


def capture_of(env):
    return capture_for(env, describe_space(env.observation_space))


def best_snapshot(capture, observation):
    return capture.picture() if capture.picture else capture.snapshot(flatten(observation))


def pixels(view, snapshot):
    stored = scenes.decode_snapshot(scenes.encode(snapshot))
    return pygame.surfarray.array3d(view.draw(stored, (320, 240))).astype(int)


@pytest.mark.parametrize(
    "env_id", [*TASKS, "MiniGrid-DoorKey-5x5-v0", "Acrobot-v1", "Ant-v5", None]
)
def test_the_picture_changes_as_the_agent_moves(env_id, request):
    env = make_env(env_id, {}) if env_id else Corridor()
    capture = capture_of(env)
    if isinstance(capture.scene, scenes.MujocoScene):
        request.getfixturevalue("mesa")
    view = view_for(scenes.decode_scene(scenes.encode(capture.scene)))
    env.action_space.seed(0)
    first = pixels(view, best_snapshot(capture, env.reset(seed=0)[0]))
    changed = 0
    for _ in range(12):
        observation, _, *ends, _ = env.step(env.action_space.sample())
        picture = pixels(view, best_snapshot(capture, observation))
        changed = max(changed, (abs(picture - first).max(axis=2) > 30).sum())
        if any(ends):
            break
    view.close()
    assert changed > 20
    assert first.shape[0] <= 320
    assert first.shape[1] <= 240


def test_the_camera_and_the_floor_follow_a_cheetah_that_has_run_far(mesa):
    env = gym.make("HalfCheetah-v5")
    env.reset(seed=0)
    capture = capture_of(env)
    view = view_for(capture.scene)
    near = pixels(view, capture.snapshot(None))
    env.unwrapped.data.qpos[0] += 400  # A whole number of the floor's tiles.
    far = pixels(view, capture.snapshot(None))
    view.close()
    assert abs(near - far).mean() < 2


def test_a_scene_from_another_mujoco_version_is_drawn_from_its_source(mesa):
    env = gym.make("Hopper-v5")
    env.reset(seed=0)
    capture, pictures = capture_of(env), []
    older = msgspec.structs.replace(capture.scene, version="0.1", compiled=b"")
    for scene in (capture.scene, older):
        view = view_for(scene)
        pictures.append(pixels(view, capture.snapshot(None)))
        view.close()
    assert np.abs(pictures[0] - pictures[1]).mean() < 1
