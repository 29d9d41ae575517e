import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.specifiers import SpecifierSet

from tests.support.system import redbutton_json


def test_the_wheel_runs_the_main_job_outside_the_checkout(request, monkeypatch):
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "-t",
        "wheel",
        "-d",
        Path("dist").absolute(),
    ]
    subprocess.run(build, cwd=request.config.rootpath, check=True, capture_output=True)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "-t", "site"]
    subprocess.run([*install, *Path("dist").iterdir()], check=True, capture_output=True)
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()))
    packages = "redbutton, redbutton_trainer, redbutton_supervisor, redbutton_data"
    code = f"import {packages}; print(*(p.__file__ for p in ({packages})), sep='\\n')"
    homes = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert {Path(home).parents[1] for home in homes} == {Path("site").absolute()}
    result = redbutton_json("run", "--steps", 5000, "--presses", 10)
    assert redbutton_json("export", result["trigger"], "--out", "trigger.py")
    assert redbutton_json("report")
    assert result["automatic_stops"] > 0


def test_make_run_installs_no_tools_and_refuses_a_python_that_it_cannot_install_on(request):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(request.config.rootpath / name, name)
    plans = {
        goal: subprocess.check_output(["make", "--dry-run", goal], text=True)
        for goal in ("run", "test")
    }
    assert ("[dev]" in plans["run"], "[dev]" in plans["test"]) == (False, True)

    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    for minor in range(13, 17):
        Path("python").write_text(
            f"#!{sys.executable}\nimport sys\nsys.version_info = (3, {minor}, 0)\n"
            "exec(sys.argv[2]) if sys.argv[1] == '-c' else sys.exit('it went on')\n"
        )
        Path("python").chmod(0o755)
        done = subprocess.run(["make", "run", "PYTHON=./python"], capture_output=True, text=True)
        admitted = f"3.{minor}" in SpecifierSet(project["requires-python"])
        assert ("it went on" if admitted else "needs Python 3.14") in done.stderr
