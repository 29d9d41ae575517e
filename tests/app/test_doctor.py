import json

from redbutton_supervisor.link import invitations
from tests.support.system import command, redbutton, rows, wait_for


def checks(done):
    return {c["check"]: (c["outcome"], c["detail"]) for c in json.loads(done.stdout)["checks"]}


def test_doctor_passes_a_sound_machine_and_reaches_a_trainer(display, mesa, spawn, db):
    spawn(command("train", "--listen", "127.0.0.1:0", "--db", db))
    done = redbutton("doctor", wait_for(lambda: invitations.find(None)).text, "--db", db, "--json")
    found = checks(done)
    assert done.returncode == 0, found
    assert [found[name][0] for name in ("display", "link", "trainer", "log")] == ["ok"] * 4
    assert "MuJoCo frame" in found["OpenGL"][1]
    assert rows(db, "SELECT * FROM consoles") == []


def test_doctor_says_what_to_install_and_what_is_wrong(db, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "egl")
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", "none.json")
    db.write_text("notes")
    done = redbutton("doctor", "127.0.0.1:1", "--db", db, "--json")
    found = checks(done)
    assert done.returncode == 1
    assert [found[name][0] for name in ("OpenGL", "trainer", "log")] == ["problem"] * 3
    assert "libegl-mesa0" in found["OpenGL"][1]
    assert "--listen" in found["display"][1]
