"""Giving a command the flags of an options struct, and reading them back."""

import dataclasses
import inspect
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.options import Options, about, flag_of

_Command = Callable[..., int]


def _share(text: str) -> float:
    above, _, below = text.partition("/")
    return float(above) / (float(below or 1) or math.nan)


def parse_pairs(texts: list[str] | None) -> dict[str, Any]:
    """NAME=VALUE options. A value is JSON, True, False or None if it can be, and else text."""
    pairs = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise RedbuttonError(f"expected NAME=VALUE, not {text!r}")
        spelled = {"True": "true", "False": "false", "None": "null"}.get(value, value)
        try:
            pairs[name] = json.loads(spelled)
        except ValueError:
            pairs[name] = value
    return pairs


def _parameter(field: dataclasses.Field[Any]) -> inspect.Parameter:
    described, kind, default = about(field), field.type, field.default
    metavar = described.metavar or (described.path and "PATH")
    if get_origin(kind) is dict:
        kind, default, metavar = list[str] | None, None, "NAME=VALUE"
    elif get_origin(kind) is tuple:
        kind, default = list[Path] | None if described.path else list[str] | None, None
    elif described.path == "input":  # Which `guarded` then protects.
        kind = Path | None
    parser = _share if metavar == "SHARE" else None
    flag = typer.Option(flag_of(field), help=described.help, metavar=metavar, parser=parser)
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(field.name, keyword, default=default, annotation=Annotated[kind, flag])


def with_options(*kinds: type[Options], without: str = "") -> Callable[[_Command], _Command]:
    """Show typer the structs' flags in place of the command's `**` parameter."""

    def decorate(command: _Command) -> _Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        every = (field for kind in kinds for field in dataclasses.fields(kind))
        fields = (field for field in every if about(field).help and field.name != without)
        parameters = [*own, *map(_parameter, sorted(fields, key=flag_of))]
        vars(command)["__signature__"] = signature.replace(parameters=parameters)
        return command

    return decorate


def given_options(context: typer.Context, kind: type[Options]) -> dict[str, Any]:
    """Those that were typed."""
    given: dict[str, Any] = {}
    for field in dataclasses.fields(kind):
        source = context.get_parameter_source(field.name)
        if source is None or source.name == "DEFAULT":
            continue
        value = given[field.name] = context.params[field.name]
        if get_origin(field.type) is dict:
            given[field.name] = parse_pairs(value)
        elif about(field).path:
            given[field.name] = tuple(map(str, value)) if field.default == () else str(value)
    return given
