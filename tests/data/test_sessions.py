"""Merging, extracting, deleting and relabelling."""

import shutil

import pytest

import redbutton
from redbutton import RedbuttonError
from redbutton_data.episodes import EXACT_DELAY
from redbutton_data.log import Log, merging, sessions
from redbutton_data.log.labels import Relabeller
from redbutton_data.log.reading import SessionReader
from redbutton_data.log.rows import TABLES
from tests.support.link import Corridor, play, punctual
from tests.support.system import assert_valid, command, rows, value, wait_for


def record(db, episodes=3, limit=10):
    with redbutton.Supervised(Corridor(40), db, operator=punctual(limit)) as env:
        play(env, episodes)
        return env.session.info.uuid


def contents(db, session):
    key = value(db, "SELECT id FROM sessions WHERE uuid = ?", session)
    tables = {t: rows(db, f"SELECT * FROM {t} WHERE session = ?", key) for t in TABLES.values()}
    return {t: sorted(repr(row | {"session": 0}) for row in found) for t, found in tables.items()}


def relabeller(log, name):
    reader = SessionReader(log, log.sessions()[-1])
    return reader, Relabeller(reader, name)


def test_a_colleagues_labels_merge_back_and_merging_twice_changes_nothing(db, tmp_path):
    other, shared, theirs = record(db), record(db), tmp_path / "their copy?.db"
    with Log(db) as log:
        sessions.annotate(log, shared, "first", "mine")
        merging.extract(log, [shared], theirs)
    assert contents(theirs, shared) == contents(db, shared)
    with Log(theirs) as log:
        reader, labels = relabeller(log, "Grace")
        labels.move(reader.stops(0)[0], 4)
        labels.watched(1, [(0, 1.0), (1, 1.1)], None)
        sessions.annotate(log, shared, "renamed", "theirs")
    untouched = contents(db, other)
    for _ in range(2):
        with Log(db) as log, Log(theirs) as source:
            merging.merge(log, source, [shared])
        assert contents(db, shared) == contents(theirs, shared)
    assert contents(db, other) == untouched
    assert rows(db, "SELECT name, note FROM sessions")[1] == {
        "name": "first",
        "note": "mine\ntheirs",
    }
    assert_valid(db)


def test_an_extract_made_during_training_is_one_whole_file(spawn, db, tmp_path):
    options = ("--operator", "simulated", "--steps", 10**8, "--db", db)
    trainer = spawn(command("train", *options))
    wait_for(lambda: value(db, "SELECT count(*) FROM stops"), "presses")
    out = tmp_path / "out/extract.db"
    with Log(db) as log:
        merging.extract(log, [log.sessions()[0].uuid], out)
        with pytest.raises(RedbuttonError, match="exists already"):
            merging.extract(log, [], out)
    assert trainer.poll() is None
    assert list(out.parent.iterdir()) == [out]
    copy = shutil.copy(out, tmp_path / "copy.db")
    assert_valid(copy)
    steps, episodes = (
        value(copy, f"SELECT {sql}")
        for sql in ("count(*) FROM steps", "sum(steps + 1) FROM episodes")
    )
    assert steps == episodes > 0


def test_deleting_a_session_leaves_the_others(db):
    doomed, kept = record(db), record(db)
    before = contents(db, kept)
    with Log(db) as log:
        sessions.delete(log, sessions.choose(log, [doomed]))
        with pytest.raises(RedbuttonError, match="no session"):
            sessions.choose(log, [doomed[:8]])
    assert contents(db, kept) == before
    assert value(db, "SELECT count(*) FROM steps") == len(before["steps"])


def test_relabelling_keeps_the_original_and_changes_the_evidence(db):
    record(db, episodes=2)
    record(db, episodes=2, limit=99)
    with Log(db) as log:
        reader = SessionReader(log, log.sessions()[0])
        labels, (press,) = Relabeller(reader, "Grace"), reader.stops(0)
        labels.move(press, 7)
        (watch,) = reader.watches(0)
        assert (watch.operator, watch.exact, watch.pressed) == ("Grace", True, True)
        assert watch.lags[7] == pytest.approx(EXACT_DELAY)
        labels.retract(reader.stops(1)[0])
        assert [watch.pressed for watch in reader.watches(1)] == [False]
        with pytest.raises(RedbuttonError, match="not in the log"):
            labels.add(0, 999)

        reader, labels = relabeller(log, "Grace")
        labels.add(1, 30)
        assert [watch.pressed for watch in reader.presses().watches] == [False, True]
    assert value(db, "SELECT count(*) FROM all_stops WHERE source = 'simulated' AND undone") == 2
