"""`redbutton doctor`."""

from pathlib import Path

from redbutton.doctor import examine
from redbutton.output import show
from redbutton.targets import target_of


def doctor(trainer: str | None, db: Path, as_json: bool) -> int:
    findings = []
    for finding in examine(db, target_of(trainer)):
        findings.append(finding)
        if not as_json:
            show(None, [f"{finding.outcome:8} {finding.check:9} {finding.detail}"], False)
    healthy = all(finding.outcome != "problem" for finding in findings)
    if as_json:
        show({"ok": healthy, "checks": [finding._asdict() for finding in findings]}, [], True)
    return 0 if healthy else 1
