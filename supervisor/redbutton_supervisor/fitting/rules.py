"""Turning the parts that a search chose into a trigger's rules."""

from redbutton_supervisor.fitting.cells import Cells
from redbutton_supervisor.fitting.search import Search
from redbutton_supervisor.fitting.signal_table import SignalTable
from redbutton_supervisor.fitting.terms import Term
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_supervisor.triggers.kinds.limit import Limit
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.rule import Rule, State


def is_plain(meaning: object, table: SignalTable) -> bool:
    """Whether a part reads only the latest observation."""
    if not isinstance(meaning, Term):
        return True
    observed = table.signals[meaning.rows[0]].source == "observation"
    return observed and meaning.measure in ("value", "size")


def _limit(term: Term, level: float, usual: float, table: SignalTable) -> Limit:
    """`level` and `usual` are signed, so that higher is nearer to a stop."""
    signals = tuple(table.signals[row] for row in term.rows)
    spread = float(table.values[term.rows[0]].std(dtype=float)) or 1.0
    scale = level - usual if level > usual and not is_plain(term, table) else spread
    seconds = round(term.steps * table.step_seconds, 9)
    limit = level if term.stop == "above" else -level
    return Limit(signals, term.stop, limit, term.measure, seconds, table.step_seconds, scale)


def _box(limits: list[Limit]) -> Box:
    faces = [Face(one.signals[0].index, one.stop, one.limit, one.scale) for one in limits]
    mirrored = (one for one in limits if one.measure == "size")
    faces += [Face(one.signals[0].index, "below", -one.limit, one.scale) for one in mirrored]
    loosest_first = sorted(faces, key=lambda face: -face.sign * face.limit)
    tightest = {(face.index, face.stop): face for face in loosest_first}
    return Box(tuple(tightest[key] for key in sorted(tightest)))


def rules_of(search: Search, table: SignalTable) -> list[Rule]:
    """Limits on the observation itself make a box, which older releases read too."""
    cells, plain, others = list[State](), list[Limit](), list[Rule]()
    for part in sorted(search.picks, key=search.worth):
        if isinstance(part.meaning, Cells):
            cells += part.meaning.states
        elif isinstance(part.meaning, Term):
            level = float(part.limits[search.picks[part].variant])
            limit = _limit(part.meaning, level, part.usual, table)
            (plain if is_plain(part.meaning, table) else others).insert(0, limit)
    by_need = tuple(dict.fromkeys(cells))
    rules: list[Rule] = [Table(tuple(sorted(by_need)), "stop", by_need)] if by_need else []
    return rules + ([_box(plain)] if plain else []) + others
