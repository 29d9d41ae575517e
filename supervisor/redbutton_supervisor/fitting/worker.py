"""The process that fits a running session's presses: `worker LOG SESSION NICENESS`.

It prints the trigger, or exits with the reason that there is none.
"""

import os
import sys

from redbutton_supervisor.orphans import die_with


def main(path: str, uuid: str, niceness: str) -> None:
    die_with(os.getppid())
    if hasattr(os, "nice"):
        os.nice(int(niceness))  # Before the imports, which are half of the work.
    from redbutton_data.errors import RedbuttonError
    from redbutton_data.log import Log
    from redbutton_data.log.reading import SessionReader
    from redbutton_supervisor.fitting.fit import fit_trigger

    try:
        with Log(path) as log:
            session = next(session for session in log.sessions() if session.uuid == uuid)
            dataset = SessionReader(log, session).presses()
        trigger = fit_trigger(dataset)
    except RedbuttonError as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(trigger.to_json())


if __name__ == "__main__":
    main(*sys.argv[1:])
