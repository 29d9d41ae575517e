import contextlib
import ctypes.util
import os
import shutil
import signal
import subprocess

import psutil
import pytest
from hypothesis import HealthCheck, settings

import redbutton  # noqa: F401
from tests.support.desktop import xvfb
from tests.support.system import need

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _private_home(tmp_path, monkeypatch, request):
    """Each test gets its own folders, and no display unless it asks for one."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath), prepend=os.pathsep)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "log.db"


@pytest.fixture
def display(_private_home, monkeypatch):
    need(shutil.which("Xvfb"), "xvfb")
    need(shutil.which("xdotool"), "xdotool")
    with xvfb() as name:
        monkeypatch.setenv("DISPLAY", name)
        yield name


@pytest.fixture
def mesa():
    need(ctypes.util.find_library("EGL"), "libegl1")
    need(ctypes.util.find_library("EGL_mesa"), "libegl-mesa0")


@pytest.fixture
def spawn():
    """Starts processes, and kills whatever is left of them after the test."""
    started = []

    def start(arguments):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(psutil.Popen(arguments, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with contextlib.suppress(psutil.NoSuchProcess):
            for member in (*process.children(recursive=True), process):
                member.kill()
        if not process.stderr.closed:
            print(process.stderr.read())
