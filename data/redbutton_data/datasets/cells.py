"""The cells of a CSV or Parquet file as numbers, however a spreadsheet saved them."""

import csv
import itertools
from pathlib import Path

import numpy as np
import pandas as pd

from redbutton_data.datasets.arrays import Array
from redbutton_data.errors import RedbuttonError

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 50
_FLAGS = {"true": "1", "yes": "1", "x": "1", "false": "0", "no": "0"}
_FORMULA_STARTS = ("=", "+", "-", "@", "'")
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:%s\d{3})+"


def as_text_cell(text: str) -> str:
    """With a leading apostrophe where a spreadsheet would take it for a formula."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text[:1].isspace() else text


def from_text_cell(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and as_text_cell(cell[1:]) == cell else cell


def _find_header(path: Path) -> tuple[int, str, list[str]]:
    """The header's line, its separator and its names: it is the first to name `episode`."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(itertools.islice(file, _MOST_TITLE_ROWS))
    for (number, line), separator in itertools.product(enumerate(lines), _SEPARATORS):
        names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        if sum(map(bool, names)) > 1 and "episode" in (name.strip().lower() for name in names):
            return number, separator, [name.strip() for name in names]
    raise RedbuttonError("no header row names the column `episode`")


def _read_csv(path: Path) -> pd.DataFrame:
    try:
        line, separator, names = _find_header(path)
        table = pd.read_csv(
            path,
            sep=separator,
            skiprows=line + 1,
            names=range(len(names) + 1),  # One more, to catch a row that is too long.
            index_col=False,
            encoding="utf-8-sig",
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
            dtype={
                at: str for at, name in enumerate(names) if name.lower() in ("operator", "reason")
            },
        )
    except UnicodeDecodeError as error:
        raise RedbuttonError("it is not UTF-8 text; save it as CSV UTF-8") from error
    except (csv.Error, pd.errors.ParserError) as error:
        raise RedbuttonError(f"its rows are ragged: {str(error).rpartition(': ')[2]}") from error
    table.index = table.index + line + 2
    for position, name in enumerate([*names, ""]):
        if not name:
            row = table[position].first_valid_index()
            if row is not None and position:  # An unnamed first column is a row index.
                raise RedbuttonError(f"row {row!s}, column {position + 1} has no header")
            del table[position]
    table.columns = pd.Index([from_text_cell(name) for name in names if name])
    return table


def read_cells(path: Path) -> pd.DataFrame:
    """The table without its empty rows. The index is each row's number as its user sees it."""
    if path.suffix.lower() in (".parquet", ".pq"):
        table = pd.read_parquet(path)
        table = table.reset_index(drop=not any(table.index.names))
        table.index, table.columns = table.index + 1, table.columns.map(lambda n: str(n).strip())
    else:
        table = _read_csv(path)
    repeated = table.columns[table.columns.str.lower().duplicated()]
    if len(repeated):
        raise RedbuttonError(f"two columns are named {repeated[0]!r}")
    return table.dropna(how="all")


def decimal_mark(table: pd.DataFrame) -> str:
    """ "." or ",", for these columns of numbers. Refuses a table that leaves it in doubt."""
    filled = [table[name].dropna() for name in table]
    texts = list(filter(pd.api.types.is_string_dtype, filled))
    commas = [text[text.str.fullmatch(r"[+-]?[\d.]*,\d+([eE][+-]?\d+)?\s*")] for text in texts]
    commas = [text for text in commas if len(text)]
    if not commas:
        return "."
    where = f"row {commas[0].index[0]}, column {commas[0].name!r} holds {commas[0].iloc[0]!r}"
    points = any(text.str.contains(".", regex=False).any() for text in texts)
    points |= any((each % 1 > 0).any() for each in filter(pd.api.types.is_float_dtype, filled))
    if points or all(text.str.fullmatch(_GROUPED % ",").all() for text in commas):
        raise RedbuttonError(
            f"{where}, where the comma may mark decimals or thousands; "
            "save the numbers with one decimal mark and no thousands separator"
        )
    return ","


def numbers(
    column: pd.Series[float], mark: str, *, flag: bool = False, blanks: bool = False
) -> Array:
    """The column as finite floats, or an error that names the cell. A blank flag is 0."""
    values = column
    if not pd.api.types.is_numeric_dtype(column):
        text = column.astype("string").str.strip().str.replace(mark, ".").str.replace("−", "-")
        if flag:
            text = text.str.lower().replace(_FLAGS)
        values = pd.to_numeric(text, errors="coerce")
    floats = values.to_numpy(float, na_value=np.nan, copy=True)
    if flag:
        floats[column.isna().to_numpy()] = 0
    good = np.isin(floats, (0, 1)) if flag else np.isfinite(floats)
    bad = np.flatnonzero(~(good | (blanks & column.isna().to_numpy())))
    if len(bad):
        cell, wanted = column.iloc[bad[0]], "0 or 1" if flag else "a number"
        found = "is empty or NaN" if pd.isna(cell) else f"holds {str(cell)[:40]!r}, not {wanted}"
        raise RedbuttonError(f"row {column.index[bad[0]]}, column {column.name!r} {found}")
    return floats
