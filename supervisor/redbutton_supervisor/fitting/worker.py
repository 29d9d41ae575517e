"""The process that fits a running session's presses: `worker LOG SESSION` prints a trigger."""

import sys

from redbutton_data.errors import RedbuttonError
from redbutton_data.log import Log
from redbutton_data.log.watches import read_watches
from redbutton_supervisor.fitting.presses import fit_presses


def main(path: str, uuid: str) -> None:
    try:
        with Log(path) as log:
            session = next(session for session in log.sessions() if session.uuid == uuid)
            watches = read_watches(log, session)
        trigger = fit_presses(watches, session.env_id, session.observation_space, [uuid])
    except RedbuttonError as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(trigger.to_json())


if __name__ == "__main__":
    main(*sys.argv[1:])
