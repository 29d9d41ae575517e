import subprocess
import sys
from pathlib import Path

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
