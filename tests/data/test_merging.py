"""A session has one owner and one history, however its log is copied about."""

import itertools
import random
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import redbutton
from redbutton import RedbuttonError
from redbutton.report.findings import Findings
from redbutton_data.log import Log, merging, sessions
from redbutton_data.log.labels import Relabeller
from redbutton_data.log.reading import SessionReader
from redbutton_data.log.rows import TABLES, EventRow, StopRow
from redbutton_trainer.runs.options import TrainOptions
from redbutton_trainer.runs.resuming import options_to_resume
from redbutton_trainer.runs.training import Training
from tests.support import system
from tests.support.link import Corridor, play, punctual
from tests.support.system import assert_valid, command, redbutton_json, rows, value, wait_for

OPERATORS = ("Ada", "Grace", "Joan")


def train(db, steps):
    """Starts a session on the cliff, or carries it on to this many steps."""
    options = {"steps": steps, "eval_episodes": 1}
    if db.exists():
        chosen = options_to_resume(db, None, options)
    else:
        task = {"env_id": "CliffWalking-v1", "env_args": {"max_episode_steps": 8}}
        chosen = TrainOptions(db=str(db), operator="simulated", **task, **options)
    with Training(chosen) as training:
        return training.run()


def extract(source, target):
    with Log(source) as log:
        merging.extract(log, [info.uuid for info in log.sessions()], target)
    return target


def dump(db):
    """Each table's rows, whichever numbers the sessions have in this log."""
    sql = "SELECT t.*, sessions.uuid AS owner FROM {} AS t JOIN sessions ON session = sessions.id"
    return {
        table: {repr(row | {"session": 0}) for row in rows(db, sql.format(table))}
        for table in TABLES.values()
    }


def evidence(reader):
    watches = reader.presses().watches
    verdicts = {episode: reader.verdicts(episode) for episode in reader.episodes}
    return verdicts, [(w.operator, w.pressed, w.until, w.fingerprint) for w in watches]


class Journal:
    """What each operator has said, kept apart from any log."""

    def __init__(self):
        self.objections, self.passed = defaultdict(set), set()

    def relabel(self, db, operator, job, chance):
        with Log(db) as log:
            reader = SessionReader(log, log.sessions()[0])
            episode = chance.choice([0, 1, max(e for e in reader.episodes if reader.stretches(e))])
            labels, last = Relabeller(reader, operator), reader.episodes[episode].steps
            before, step = reader.stops(episode), chance.randint(1, last)
            standing = [stop for stop in before if stop.stands]
            if job == "add":
                labels.add(episode, step)
            elif job == "press":
                labels.watched(episode, [(s, s / 8) for s in range(step + 1)], step / 8 + 0.1)
            elif job == "pass":
                labels.watched(episode, [(s, s / 8) for s in range(last + 1)], None)
                self.passed.add((episode, operator))
            elif standing:
                stop = chance.choice(standing)
                labels.move(stop, step) if job == "move" else labels.retract(stop)
                self.objections[episode, operator].discard(stop.uuid)
                if stop.operator != operator:
                    self.passed.add((episode, operator))
            made = {stop.uuid for stop in reader.stops(episode)} - {stop.uuid for stop in before}
            self.objections[episode, operator] |= made

    def verdicts(self):
        objected = {key: True for key, stops in self.objections.items() if stops}
        return dict.fromkeys(self.passed, False) | objected


place = st.integers(0, 2)
jobs = st.sampled_from(["add", "press", "pass", "move", "retract"])
relabelling = st.tuples(st.just("relabel"), place, st.sampled_from(OPERATORS), jobs)
copying = st.tuples(st.sampled_from(["extract", "resume", "merge"]), place, place)


@settings(max_examples=25, phases=[Phase.generate])  # Shrinking would take minutes.
@given(st.lists(relabelling | copying, min_size=8, max_size=24), st.integers(0, 1000))
def test_every_order_gives_the_same_labels_and_results(actions, seed):
    chance = random.Random(seed)
    folder, journal = Path(tempfile.mkdtemp(dir=".")).absolute(), Journal()
    logs = [folder / "0.db"]
    result = train(logs[0], 40)
    logs.append(extract(logs[0], folder / "1.db"))
    for action, first, *rest in actions:
        db = logs[first % len(logs)]
        before = dump(db)
        if action == "relabel":
            journal.relabel(db, *rest, chance)
        elif action == "extract" and len(logs) < 3:
            logs.append(extract(db, folder / "2.db"))
        elif action == "merge" and (other := logs[rest[0] % len(logs)]) != db:
            merging.merge_files(db, [other])
        elif action == "resume" and value(db, "SELECT steps FROM session_summaries") < result.steps:
            with pytest.raises(RedbuttonError, match="has gone further"):
                train(db, result.steps + 20)
        elif action == "resume":
            result = train(db, result.steps + 20)
        assert all(before[table] <= now for table, now in dump(db).items()), "only appended"

    outcomes = []
    for number, order in enumerate(itertools.permutations(logs)):
        merged = folder / f"merged-{number}.db"
        merging.merge_files(merged, order)
        with Log(merged) as log, merging.read_as_merged(order) as (together,):
            found = evidence(SessionReader(log, log.sessions()[0]))
            assert evidence(together) == found
            outcomes.append((dump(merged), sessions.summaries(log), found))
    assert all(outcome == outcomes[0] for outcome in outcomes)
    tables, (summary,), (verdicts, _) = outcomes[0]
    assert (summary["steps"], summary["eval_return"]) == (result.steps, result.eval_return)
    assert all(dump(db)[table] <= tables[table] for db in logs for table in tables)
    said = {(e, name): verdict for e in verdicts for name, verdict in verdicts[e].items()}
    assert {key: said[key] for key in said if key[1] in OPERATORS} == journal.verdicts()
    assert_valid(merged)


@pytest.mark.parametrize("hold", [0.0, 1.0])
@pytest.mark.parametrize("episode", [0, 1])
def test_two_people_who_supervise_one_recording_are_seen_to_disagree(db, hold, episode):
    with redbutton.Supervised(Corridor(30), db, operator="none", keep_all=True, hold=hold) as env:
        play(env, 1)
        env.reset()  # The second episode never ends.
        for _ in range(20):
            env.step(0)
    theirs = extract(db, db.with_name("theirs.db"))
    for path, operator, pressed_at in ((db, "Ada", 0.9), (theirs, "Grace", None)):
        with Log(path) as log:
            reader = SessionReader(log, log.sessions()[0])
            steps = range(15 if pressed_at else reader.episodes[episode].steps + 1)
            Relabeller(reader, operator).watched(episode, [(s, s / 50) for s in steps], pressed_at)
    with merging.read_as_merged([theirs, db]) as readers:
        watches = readers[0].watches(episode)
        assert {watch.operator: watch.pressed for watch in watches} == {"Ada": True, "Grace": False}
        share = Findings(readers, None).pairs["Ada", "Grace"]
    assert (share.count, share.of) == (0, 1)


def record(db, limit=10):
    with redbutton.Supervised(Corridor(40), db, operator=punctual(limit)) as env:
        play(env, 8)
        return env.session.info.uuid


def test_fitting_several_logs_is_fitting_their_merge(db):
    shared = record(db)
    theirs = extract(db, db.with_name("theirs.db"))
    only_mine, only_theirs = record(db, 30), record(theirs, 12)
    with Log(theirs) as log:
        reader = SessionReader(log, log.sessions()[0])
        for episode in range(8):
            Relabeller(reader, "Grace").move(reader.stops(episode)[0], 3)
    redbutton_json("sessions", "all.db", "--merge", theirs, "--merge", db)
    for chosen in ((), (shared,), (shared[:8], only_theirs), (only_theirs, only_mine)):
        ways = ((db, theirs), (theirs, db), ("all.db",))
        assert len({redbutton.fit(*logs, sessions=chosen).to_json() for logs in ways}) == 1
    assert 2 < redbutton.fit(db, theirs, sessions=[shared]).rules[0].faces[0].limit < 3
    options = ("--merge", db, "--merge", theirs, "--session", only_mine, "--session", only_theirs)
    assert len(redbutton_json("sessions", "some.db", *options)["sessions"]) == 2


def test_the_press_that_a_trainer_applied_outlives_a_consoles_copy_of_it(db):
    record(db)
    theirs = extract(db, db.with_name("theirs.db"))
    for path, applied, when in ((db, (None, None), 1.0), (theirs, (0, 5), 2.0)):
        with Log(path) as log:
            log.append(1, [StopRow("press", "human", 0, 4, *applied, logged_at=when)])
    for name, order in (("one.db", (db, theirs)), ("other.db", (theirs, db))):
        merging.merge_files(Path(name), order)
        assert value(name, "SELECT applied_step FROM presses") == 5


@pytest.mark.parametrize("resumed_here_too", [True, False])
def test_copies_that_were_trained_on_separately_are_never_mixed(tmp_path, resumed_here_too):
    here, there = tmp_path / "here/log.db", tmp_path / "there/log.db"
    train(here, 40)
    shutil.copytree(here.parent, there.parent)
    train(there, 80)
    if resumed_here_too:
        train(here, 60)
    else:  # As if it had been copied while its trainer was still at work.
        with Log(here) as log, log.transaction():
            log.db.execute("INSERT INTO episodes VALUES (1, 99, 0, 40, 3, 0, 'stopped', 0)")
    before = dump(here), dump(there)
    for target, source in ((here, there), (there, here)):
        with pytest.raises(RedbuttonError, match="trained on separately"):
            merging.merge_files(target, [source])
    assert (dump(here), dump(there)) == before


def test_a_renamed_log_resumes_unless_it_is_older_than_the_checkpoint(db):
    train(db, 40)
    old = extract(db, db.with_name("old.db"))
    train(db, 60)
    renamed = db.rename("renamed.db").absolute()
    with pytest.raises(RedbuttonError, match="has gone further"):
        train(old, 80)
    assert train(renamed, 80).steps == 80


def test_a_running_session_cannot_be_deleted_with_or_without_a_console(spawn, db):
    trainer = spawn(command("train", "--steps", 10**9, "--db", db))
    running = wait_for(lambda: value(db, "SELECT uuid FROM sessions"), "the session")
    Path("elsewhere").mkdir()
    Path("elsewhere/link.db").symlink_to(db)
    with redbutton.Supervised(Corridor(), db, operator="none") as env:
        for path, session in ((db, running), ("elsewhere/link.db", env.session.info.uuid)):
            done = system.redbutton("sessions", path, "--session", session, "--delete", "--yes")
            assert (done.returncode, "is running" in done.stderr) == (2, True)
    trainer.kill()
    trainer.wait()
    left = redbutton_json("sessions", db, "--session", running, "--delete", "--yes")["sessions"]
    assert [summary["env_id"] for summary in left] == ["Corridor"]


def test_a_deleted_sessions_number_is_never_given_again(db):
    record(db)
    copy = extract(db, db.with_name("copy.db"))
    with Log(db) as log:
        sessions.delete(log, log.sessions())
        record(db)
        sessions.delete(log, log.sessions())
        merging.merge_files(db, [copy])
        assert log.query("SELECT id FROM sessions") == [(3,)]
        with pytest.raises(RedbuttonError, match="cannot write"), sessions.writing(log):
            log.append(1, [EventRow(0.0, 0, "late", "{}")])


def test_a_log_names_no_folder_of_the_machine_that_made_it(db, tmp_path):
    given = Path(__file__).parent / "fixtures/trigger-v1.json"
    options = ("--trigger", given, "--steps", 50, "--out", "q.npz", "--db", "runs/log.db")
    result = redbutton_json("train", *options)
    (logged,) = system.events("runs/log.db", "result")
    assert (logged["db"], logged["policy"]) == ("log.db", "../q.npz")
    assert Path("runs", logged["trigger"]).samefile(result["trigger"])
    shared = extract("runs/log.db", db).read_bytes()
    assert [path for path in (tmp_path, given.parent) if bytes(path) in shared] == []
