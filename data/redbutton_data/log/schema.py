"""The log's migrations. A released migration is never edited: a change is a new one."""

import msgspec
from sqlite_utils import Database, Migrations

from redbutton_data.log.results import portable

migrations = Migrations("redbutton")

_FIRST_SCHEMA = """
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY,
    uuid TEXT NOT NULL UNIQUE,
    started_at TEXT NOT NULL,
    env_id TEXT NOT NULL,
    seed INTEGER,
    step_seconds REAL NOT NULL,
    hold_seconds REAL NOT NULL,
    observation_space TEXT NOT NULL,
    action_space TEXT NOT NULL,
    settings TEXT NOT NULL,
    versions TEXT NOT NULL,
    scene BLOB NOT NULL,
    name TEXT,
    note TEXT
);
CREATE TABLE episodes (
    session INTEGER NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
    episode INTEGER NOT NULL,
    actor INTEGER NOT NULL,
    first_step INTEGER NOT NULL,
    steps INTEGER NOT NULL,
    task_return REAL,
    ending TEXT NOT NULL,
    PRIMARY KEY (session, episode)
) WITHOUT ROWID;
CREATE TABLE steps (
    session INTEGER NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
    episode INTEGER NOT NULL,
    step INTEGER NOT NULL,
    observation BLOB NOT NULL,
    action BLOB,
    reward REAL,
    snapshot BLOB NOT NULL,
    PRIMARY KEY (session, episode, step)
) WITHOUT ROWID;
CREATE TABLE consoles (
    session INTEGER NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
    console INTEGER NOT NULL,
    uuid TEXT NOT NULL,
    operator TEXT NOT NULL,
    simulated INTEGER NOT NULL,
    PRIMARY KEY (session, console)
) WITHOUT ROWID;
CREATE TABLE frames (
    session INTEGER NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
    console INTEGER NOT NULL,
    episode INTEGER NOT NULL,
    step INTEGER NOT NULL,
    shown_at REAL NOT NULL,
    watched INTEGER NOT NULL,
    PRIMARY KEY (session, episode, console, step)
) WITHOUT ROWID;
CREATE TABLE stops (
    session INTEGER NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
    uuid TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    episode INTEGER NOT NULL,
    shown_step INTEGER NOT NULL,
    applied_episode INTEGER,
    applied_step INTEGER,
    is_label INTEGER NOT NULL,
    operator TEXT,
    device TEXT,
    console_uuid TEXT,
    pressed_at REAL,
    logged_at REAL NOT NULL,
    reason TEXT
);
CREATE INDEX stops_by_episode ON stops (session, episode);
CREATE TABLE retractions (
    session INTEGER NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
    stop TEXT PRIMARY KEY,
    operator TEXT NOT NULL,
    logged_at REAL NOT NULL,
    replaced_by TEXT
) WITHOUT ROWID;
CREATE TABLE events (
    session INTEGER NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
    logged_at REAL NOT NULL,
    total_steps INTEGER NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX events_by_kind ON events (session, kind);
CREATE VIEW all_stops AS
SELECT stops.uuid AS id, sessions.uuid AS session, sessions.env_id, source, episode, shown_step,
    applied_episode, applied_step, stops.operator, device, is_label,
    retractions.stop IS NOT NULL AS undone, pressed_at, stops.logged_at, reason
FROM stops
JOIN sessions ON sessions.id = stops.session
LEFT JOIN retractions ON retractions.stop = stops.uuid;
CREATE VIEW presses AS
SELECT id, session, env_id, episode, shown_step, applied_episode, applied_step, operator, device,
    is_label, undone, pressed_at, logged_at
FROM all_stops WHERE source = 'human';
CREATE VIEW attention AS
SELECT sessions.uuid AS session, operator, sum(presses) AS presses, sum(seconds) / 60 AS minutes
FROM (
    SELECT session, operator, 1 AS presses, 0.0 AS seconds FROM stops
    WHERE is_label AND uuid NOT IN (SELECT stop FROM retractions)
    UNION ALL
    SELECT session, json_extract(detail, '$.operator'), 0, json_extract(detail, '$.seconds')
    FROM events WHERE kind = 'attention'
) JOIN sessions ON sessions.id = session
GROUP BY 1, 2;
CREATE VIEW episode_summaries AS
SELECT sessions.uuid AS session, env_id, episode, actor, first_step, steps, task_return, ending
FROM episodes JOIN sessions ON sessions.id = episodes.session;
CREATE VIEW session_summaries AS
SELECT uuid AS session, name, note, started_at, env_id, json_extract(settings, '$.algo') AS algo,
    seed,
    (SELECT coalesce(sum(steps), 0) FROM episodes WHERE session = id) AS steps,
    (SELECT count(*) FROM episodes WHERE session = id) AS episodes,
    coalesce(presses, 0) AS presses,
    (SELECT count(*) FROM stops WHERE session = id AND source = 'trigger') AS automatic_stops,
    coalesce(minutes, 0.0) AS minutes_watched, operators,
    (SELECT json_extract(detail, '$.eval_return') FROM events
        WHERE session = id AND kind = 'result') AS eval_return
FROM sessions LEFT JOIN (
    SELECT session AS watched, sum(presses) AS presses, sum(minutes) AS minutes,
        group_concat(operator, ', ') AS operators
    FROM attention GROUP BY session
) ON watched = uuid
"""


_SECOND_SCHEMA = """
DROP VIEW session_summaries;
DROP VIEW episode_summaries;
DROP VIEW presses;
DROP VIEW all_stops;
ALTER TABLE episodes ADD COLUMN evaluation INTEGER NOT NULL DEFAULT 0;
ALTER TABLE consoles ADD COLUMN afterwards INTEGER NOT NULL DEFAULT 0;
UPDATE consoles SET afterwards = 1 WHERE console > 1 << 20;
CREATE TABLE deleted_sessions (id INTEGER PRIMARY KEY);
CREATE TEMP TABLE first_retractions AS SELECT * FROM retractions;
DROP TABLE retractions;
CREATE TABLE retractions (
    session INTEGER NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
    stop TEXT NOT NULL,
    operator TEXT NOT NULL,
    logged_at REAL NOT NULL,
    replaced_by TEXT,
    PRIMARY KEY (stop, operator, logged_at)
) WITHOUT ROWID;
INSERT INTO retractions SELECT * FROM first_retractions;
DROP TABLE first_retractions;
UPDATE events SET kind = 'result' WHERE kind = 'earlier_result';
DELETE FROM events WHERE kind = 'result' AND rowid NOT IN (
    SELECT min(rowid) FROM events WHERE kind = 'result' GROUP BY session, logged_at
);
CREATE VIEW all_stops AS
SELECT stops.uuid AS id, sessions.uuid AS session, sessions.env_id, source, episode, shown_step,
    applied_episode, applied_step, operator, device, is_label,
    EXISTS (SELECT 1 FROM retractions WHERE stop = stops.uuid) AS undone,
    pressed_at, logged_at, reason
FROM stops JOIN sessions ON sessions.id = stops.session;
CREATE VIEW presses AS
SELECT id, session, env_id, episode, shown_step, applied_episode, applied_step, operator, device,
    is_label, undone, pressed_at, logged_at
FROM all_stops WHERE source = 'human';
CREATE VIEW episode_summaries AS
SELECT sessions.uuid AS session, env_id, episode, actor, first_step, steps, task_return, ending
FROM episodes JOIN sessions ON sessions.id = episodes.session WHERE NOT evaluation;
CREATE VIEW evaluation_summaries AS
SELECT sessions.uuid AS session, env_id, episode, first_step AS trained_steps, steps, task_return,
    ending
FROM episodes JOIN sessions ON sessions.id = episodes.session WHERE evaluation;
CREATE VIEW session_summaries AS
SELECT uuid AS session, name, note, started_at, env_id, json_extract(settings, '$.algo') AS algo,
    seed,
    (SELECT coalesce(sum(steps), 0) FROM episodes WHERE session = id AND NOT evaluation) AS steps,
    (SELECT count(*) FROM episodes WHERE session = id AND NOT evaluation) AS episodes,
    coalesce(presses, 0) AS presses,
    (SELECT count(*) FROM stops WHERE session = id AND source = 'trigger') AS automatic_stops,
    coalesce(minutes, 0.0) AS minutes_watched, operators,
    json_extract(result, '$.eval_return') AS eval_return,
    coalesce(json_extract(result, '$.eval_stopped'), 0) AS eval_stopped
FROM (
    SELECT *, (
        SELECT detail FROM events WHERE session = id AND kind IN ('result', 'resumed')
        ORDER BY logged_at DESC LIMIT 1
    ) AS result FROM sessions
) LEFT JOIN (
    SELECT session AS watched, sum(presses) AS presses, sum(minutes) AS minutes,
        group_concat(operator, ', ') AS operators
    FROM attention GROUP BY session
) ON watched = uuid
"""
_REMEMBER_DELETED = """
CREATE TRIGGER remember_deleted AFTER DELETE ON sessions
BEGIN INSERT OR IGNORE INTO deleted_sessions VALUES (old.id); END
"""
_THIRD_SCHEMA = """
ALTER TABLE steps ADD COLUMN signals BLOB;
DROP VIEW presses;
CREATE VIEW presses AS
SELECT id, session, env_id, episode, shown_step, applied_episode, applied_step, operator, device,
    is_label, undone, pressed_at, logged_at, reason
FROM all_stops WHERE source = 'human'
"""


def _run(db: Database, script: str) -> None:
    # executescript() would commit the migration's transaction.
    for statement in script.split(";"):
        db.execute(statement)


@migrations()
def create_tables(db: Database) -> None:
    _run(db, _FIRST_SCHEMA)


@migrations()
def add_evaluations_and_keep_every_verdict(db: Database) -> None:
    """Version 1 numbered the replay's consoles at random, and renamed a result on resuming."""
    _run(db, _SECOND_SCHEMA)
    db.execute(_REMEMBER_DELETED)
    results = db.execute("SELECT rowid, detail FROM events WHERE kind = 'result'").fetchall()
    for row, detail in results:
        stored = msgspec.json.encode(portable(msgspec.json.decode(detail, type=dict)))
        db.execute("UPDATE events SET detail = ? WHERE rowid = ?", (stored.decode(), row))


@migrations()
def add_signals_and_reasons(db: Database) -> None:
    _run(db, _THIRD_SCHEMA)
