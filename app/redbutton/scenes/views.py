"""The view for each kind of scene."""

from redbutton.scenes.flat import PictureView, SketchView
from redbutton.scenes.grid import GridView
from redbutton.scenes.view import View
from redbutton_data import scenes


def view_for(scene: scenes.Scene, *, steady: bool = False) -> View:
    match scene:
        case scenes.MujocoScene():
            from redbutton.scenes import opengl

            opengl.load()
            from redbutton.scenes.mujoco import MujocoView

            return MujocoView(scene, steady)
        case scenes.GridScene():
            return GridView(scene)
        case scenes.SketchScene():
            return SketchView(scene)
        case scenes.PictureScene():
            return PictureView(scene)
