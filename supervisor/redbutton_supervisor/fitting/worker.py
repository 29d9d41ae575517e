"""The process that fits a running session's presses: `worker LOG SESSION NICENESS PARENT`.

It prints the trigger. If the presses support none, it says why and exits with `NO_TRIGGER`.
"""

import os
import sys

from redbutton_supervisor.processes import die_with

NO_TRIGGER = 3


def main(path: str, uuid: str, niceness: str, parent: str) -> None:
    die_with(int(parent))
    if hasattr(os, "nice"):
        os.nice(int(niceness))  # Before the imports, which are half of the work.
    from redbutton_data.episodes import joined
    from redbutton_data.errors import RedbuttonError
    from redbutton_data.log import Log, sessions
    from redbutton_data.log.reading import SessionReader, presses_of
    from redbutton_supervisor.fitting.fit import fit_trigger

    try:
        with Log(path) as log:
            (own,) = sessions.choose(log, [uuid])
            wanted = (uuid, *own.settings.get("build_on", ()))
            alike = (
                s for s in log.sessions() if s.observation_space.size == own.observation_space.size
            )
            datasets = presses_of([SessionReader(log, s) for s in alike if s.uuid in wanted])
            # A rule may read only what this session's task gives.
            current = SessionReader(log, own).empty_dataset()
            dataset = joined(datasets, current)
            dataset.signals = current.signals
    except RedbuttonError as error:
        sys.exit(str(error))
    try:
        sys.stdout.buffer.write(fit_trigger(dataset).to_json())
    except RedbuttonError as error:
        print(error, file=sys.stderr)
        sys.exit(NO_TRIGGER)


if __name__ == "__main__":
    main(*sys.argv[1:])
