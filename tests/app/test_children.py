"""Child processes end with their parent, by means that Windows has too."""

import sys
from pathlib import Path

import psutil
import pytest

from tests.support.system import gone, wait_for

CHILD = """
import os, pathlib, sys, time
os.getppid = lambda: 1  # On Windows it never changes.
os.close(0)  # And no thread may wait on this.
from redbutton import children
from redbutton_supervisor.processes import die_with
if children.arguments() == ["worker"]:
    die_with(int(sys.argv[1]))
else:
    children.when_parent_leaves(lambda: (pathlib.Path("left").touch(), os._exit(0)))
pathlib.Path("ready").touch()
time.sleep(600)
"""
PARENT = """
import sys
from redbutton.children import Child
child = Child("child", sys.argv[1])
input()
child.end()
"""


@pytest.mark.parametrize(("kind", "killed"), [("child", False), ("child", True), ("worker", True)])
def test_it_ends_when_asked_or_orphaned(spawn, monkeypatch, kind, killed):
    Path("child.py").write_text(CHILD)
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()), prepend=":")
    parent = spawn([sys.executable, "-c", PARENT, kind])
    wait_for(Path("ready").exists, "the child")
    (child,) = psutil.Process(parent.pid).children()
    assert not Path("left").exists()
    parent.kill() if killed else parent.communicate("\n", timeout=60)
    wait_for(lambda: gone(child), "the child to end", 25)
    assert Path("left").exists() == (kind == "child")
