"""Files as each release wrote them. The fixtures are never rewritten: a new format adds its own."""

import shutil
from pathlib import Path

import numpy as np

import redbutton
from redbutton_data.log import Log
from redbutton_data.log.reading import SessionReader
from redbutton_data.scenes import Cells
from tests.support.system import value

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_version_1_log(db):
    shutil.copy(FIXTURES / "log-v1.db", db)
    with Log(db) as log:
        (session,) = log.sessions()
        reader = SessionReader(log, session)
        assert (len(reader.episodes), reader.presses().presses) == (15, 10)
        assert (log.scene(session.uuid).rows, reader.snapshot(0, 0)) == (8, Cells(0, 0))
    assert value(db, "SELECT automatic_stops FROM session_summaries") == 5


def test_a_version_1_trigger():
    trigger = redbutton.load_trigger(FIXTURES / "trigger-v1.json")
    assert np.flatnonzero(trigger.stops(range(64))).tolist() == [
        16,
        17,
        18,
        19,
        29,
        35,
        41,
        42,
        46,
        49,
        52,
        54,
        59,
    ]
