"""Read tables as people save them: JSON Lines, a JSON list, Parquet, or CSV with any usual separator."""

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from roboproctor.errors import BadInput
from roboproctor.host.paths import PathLike, user_path

MAX_BYTES = 256 * 2**20
MAX_ROWS_ABOVE_HEADER, MAX_PARQUET_ROWS = 50, 1_000_000

_EMPTY_WORDS = {"", "null", "none", "nan", "na", "n/a", "#n/a", "-"}
_FLAGS = dict.fromkeys(["true", "yes", "y", "x", "1", "1.0"], True)
_FLAGS |= dict.fromkeys(["false", "no", "n", "0", "0.0"], False)
_FORMULA_STARTS = ("=", "+", "-", "@")
_SPACE = re.compile(r"\s*")
_PLAIN_NUMBER = re.compile(r"[0-9]{1,30}(\.[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_WITH_COMMA = re.compile(r"[-+]?\d+,\d+ ?%?")
_MARKDOWN_FENCE = re.compile(r"^```[a-z]*(?=\r?$)", re.MULTILINE)
_TOTALS_ROW = re.compile(r"(grand total|total|sum|average|mean):?( [-\d.,%]+)+", re.IGNORECASE)

T = TypeVar("T")
_PlacedRows = Iterator[tuple[str, dict[str, Any]]]
"""Each row's place in its file, such as "line 3", and its cells."""


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table, with methods that read a cell as a given type.

    Those methods return None for a cell that is absent or empty. All but `text` and `needed` also take words
    such as "NA", "null" and "-" for empty. A cell of the wrong form raises a `BadInput` that names the file,
    the row and the column.

    Attributes:
        file: The file that it was read from.
        place: Where it is in the file, for messages, such as "line 3".
        position: Its number among the file's rows, from 1.
        cells: Its values by column name, in lower case and with underscores for spaces and hyphens.
        decimal_commas: Whether its file is known to write decimals with commas, so that "1,016" is 1.016.
    """

    file: Path
    place: str
    position: int
    cells: Mapping[str, Any]
    decimal_commas: bool = False

    def refuse(self, complaint: str) -> NoReturn:
        """Raise a `BadInput` that gives this row's file and place, and then `complaint`."""
        raise BadInput(f"{self.file}, {self.place}: {complaint}")

    def with_cells(self, **cells: Any) -> "Row":
        """Return a copy of the row with the given cells added or replaced."""
        return replace(self, cells={**self.cells, **cells})

    def _refuse_cell(self, column: str, wanted: str) -> NoReturn:
        self.refuse(f"{column} is {str(self.cells[column])[:80]!r}, but must be {wanted}.")

    def _value(self, column: str) -> Any:
        value = self.cells.get(column)
        return None if value is None or value == "" or _normalised(value) in _EMPTY_WORDS else value

    def text(self, column: str) -> str | None:
        """Return a cell as text, exactly as it is written."""
        value = self.cells.get(column)
        if isinstance(value, list | dict):
            self._refuse_cell(column, "text")
        if value is None or not str(value).strip():
            return None
        return str(value).encode(errors="replace").decode()  # JSON can carry lone surrogates.

    def word(self, column: str) -> str | None:
        """Return a cell as stripped text, for a column in which "NA" or "null" means empty."""
        return None if self._value(column) is None else (self.text(column) or "").strip()

    def required(self, column: str) -> str:
        """Return a cell as text, and refuse the row if it is empty."""
        return self.text(column) or self.refuse(f"{column} is empty. Fill it in, or delete the row.")

    def choice(self, column: str, meanings: Mapping[str, T]) -> T | None:
        """Return what a cell, in any case, stands for in `meanings`, whose keys are lower case."""
        if (value := self._value(column)) is None:
            return None
        if (word := _normalised(value)) not in meanings:
            self._refuse_cell(
                column, f"one of: {', '.join(map(str, dict.fromkeys(meanings.values()))).lower()}"
            )
        return meanings[word]

    def flag(self, column: str) -> bool | None:
        """Return a cell as a bool. It may be true or false, yes or no, y or n, 1 or 0, or x for true."""
        return self.choice(column, _FLAGS)

    def number(self, column: str) -> float | None:
        """Return a cell as a finite number. It may have a decimal comma, or be a percentage."""
        if type(cell := self.cells.get(column)) is str and _PLAIN_NUMBER.fullmatch(cell):
            return float(cell)  # A fast path, since a large table has millions of such cells.
        value = self._value(column)
        return None if value is None else self._parse_number(column, value)

    def numbers(self, column: str) -> list[float] | None:
        """Return a cell as numbers. It may be a JSON list, or text like "[0, 0.5]", "0 0.5" or "0;0,5"."""
        if (value := self._value(column)) is None:
            return None
        if not isinstance(value, list | tuple):
            text = str(value).strip(" []()")
            value = re.split(r"[;|]|,?\s+" if re.search(r"[;|\s]", text) else ",", text)
            value = [part for part in value if part]
        return [self._parse_number(column, part) for part in value]

    def _parse_number(self, column: str, value: Any) -> float:
        text = _normalised(value).replace("\N{MINUS SIGN}", "-")
        if _MAYBE_THOUSANDS.fullmatch(text) and not self.decimal_commas:
            self._refuse_cell(column, "written with a decimal point and no thousands separator")
        try:
            number = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
        except ValueError:
            number = math.nan
        return number if math.isfinite(number) else self._refuse_cell(column, "a number")


def one_form(text: str) -> str:
    """Return text in Unicode's composed form, so that "é" equals "é" however each was typed or saved."""
    return unicodedata.normalize("NFC", text)


def _normalised(value: Any) -> str:
    return unicodedata.normalize("NFKC", str(value)).strip().lower()


def escape_formula(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Return all else unchanged."""
    risky = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if risky else value


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that `escape_formula` adds, and any space after it."""
    return rest if text.startswith("'") and (rest := text[1:].lstrip()).startswith(_FORMULA_STARTS) else text


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """Return the text of a UTF-8 file, without any byte order mark.

    Raises:
        BadInput: If the file does not exist, has more than `limit` bytes, or is not UTF-8.
    """
    if not path.exists() or path.is_dir():
        raise BadInput(f"There is no file {path}.")
    with path.open("rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise BadInput(f"{path} is over the limit of {limit:,} bytes.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8).") from None


def read_table(path: PathLike, columns: Sequence[str]) -> list[Row]:
    """Read the rows of a table file. Empty rows, and a CSV's titles and totals, are skipped.

    Args:
        path: The file. Its format is told from its suffix, or else from how its text begins.
        columns: The columns that it must have, in lower case. It may have others.

    Raises:
        BadInput: If the file cannot be read, has no rows, or lacks one of `columns`.
    """
    return list(stream_table(path, columns))


def stream_table(path: PathLike, columns: Sequence[str]) -> Iterator[Row]:
    """Yield the rows of `read_table` one at a time, since a wide table's rows take ten times its size.

    Rows are held back only until all `columns` have been seen, and a number with a decimal point.
    """
    path = user_path(path)
    rows = (
        Row(path, place, position, cells)
        for position, (place, cells) in enumerate(_placed_rows(path, columns), 1)
    )
    held, missing, points = [], list(columns), False
    for row in rows:
        held.append(row)
        missing = [column for column in missing if column not in row.cells]
        points = points or any(map(_has_decimal_point, row.cells.values()))
        if points and not missing:
            break
    if not held:
        raise BadInput(f"{path} has no rows.")
    if missing:
        raise BadInput(f"{path} has no {missing[0]!r}. Each row needs: {', '.join(columns)}.")
    commas = not points and any(_has_decimal_comma(cell) for row in held for cell in row.cells.values())
    yield from (replace(row, decimal_commas=True) for row in held) if commas else held
    yield from rows


def _has_decimal_point(cell: Any) -> bool:
    return type(cell) is str and "." in cell and bool(_PLAIN_NUMBER.fullmatch(cell))


def _has_decimal_comma(cell: Any) -> bool:
    """Return whether a cell is a number such as "0,89", whose comma cannot be a thousands separator."""
    with_comma = type(cell) is str and "," in cell and _WITH_COMMA.fullmatch(cell)
    return bool(with_comma) and not _MAYBE_THOUSANDS.fullmatch(cell)


def _placed_rows(path: Path, columns: Sequence[str]) -> _PlacedRows:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return _parquet_rows(path)
    text = _MARKDOWN_FENCE.sub("", read_text(path))
    is_json = "json" in suffix or (suffix not in (".csv", ".tsv") and text.lstrip().startswith(("{", "[")))
    return _json_rows(path, text, columns) if is_json else _csv_rows(path, text, columns)


def _parquet_rows(path: Path) -> _PlacedRows:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        if (count := pq.read_metadata(path).num_rows) > MAX_PARQUET_ROWS:
            raise BadInput(f"{path} has {count:,} rows, and the limit is {MAX_PARQUET_ROWS:,}.")
        rows = pq.read_table(path).to_pylist()
    except (pa.ArrowException, UnicodeError, OverflowError) as error:
        raise BadInput(f"{path} is not valid Parquet ({error}). Write it again.") from None
    for number, row in enumerate(rows, 1):
        yield f"row {number}", {_column_name(name): cell for name, cell in row.items()}


@lru_cache(maxsize=1000)  # So that rows share their keys.
def _column_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _json_rows(path: Path, text: str, columns: Sequence[str]) -> _PlacedRows:
    decoder, end, line = json.JSONDecoder(), 0, 1
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", end, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise BadInput(f"{path}, line {line}: this is not valid JSON ({error}).") from None
        if isinstance(value, dict) and len(value) == 1 and _column_name(*value) not in columns:
            (inner,) = value.values()  # Such as {"criteria": [...]}.
            value = inner if isinstance(inner, list) else value
        is_list = isinstance(value, list)
        for number, item in enumerate(value if is_list else [value], 1):
            place = f"item {number}" if is_list else f"line {line}"
            if not isinstance(item, dict):
                raise BadInput(f"{path}, {place}: a row must be a JSON object with: {', '.join(columns)}.")
            if item:
                yield place, {_column_name(name): cell for name, cell in item.items()}
        line += text.count("\n", start, end)


def _csv_rows(path: Path, text: str, columns: Sequence[str]) -> _PlacedRows:
    if not text.strip():
        return
    separator, above, header = _find_header(path, text, columns)
    for column in filter(None, header):
        if header.count(column) > 1:
            raise BadInput(f"{path} has two columns called {column!r}. Rename or delete one.")
    # With these line ends the last row is empty, unless an open quote has swallowed them.
    content = io.BytesIO(f"{text}\n\n\n".encode())  # A StringIO would take four bytes a character.
    lines = io.TextIOWrapper(content, "utf-8", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    cells: list[str] = []
    try:
        for cells in islice(reader, above + 1, None):
            cells = list(map(str.strip, cells))
            place = f"line {reader.line_num}"
            if any(cells[len(header) :]):
                raise BadInput(
                    f"{path}, {place}: more cells than columns. Quote text that has {separator!r} in it."
                )
            filled = " ".join(filter(None, cells))
            heading = len(cells) == len(header) and all(map(str.__eq__, map(_column_name, cells), header))
            if filled.strip("-–—=: ") and not _TOTALS_ROW.fullmatch(filled) and not heading:
                yield place, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise BadInput(f"{path}, line {reader.line_num}: {error}. Is a quote left open?") from None
    if cells:
        raise BadInput(
            f"{path}: the quote before {cells[-1][:40]!r} is never closed. Close it, or remove it."
        )


def _find_header(path: Path, text: str, columns: Sequence[str]) -> tuple[str, int, list[str]]:
    """Find the row of a CSV that names all `columns`.

    Returns:
        The separator, the number of rows above the header, and the header's column names.
    """
    found = []
    for separator in ",;\t|":
        reader = csv.reader(
            io.StringIO(text[:100_000], newline=""), delimiter=separator, skipinitialspace=True
        )
        for above, cells in enumerate(islice(reader, MAX_ROWS_ABOVE_HEADER)):
            if set(columns) <= set(names := [_column_name(cell) for cell in cells]):
                found.append((separator, above, names))
                break
    if not found:
        raise BadInput(f"{path} has no header row that names these columns: {', '.join(columns)}.")
    return max(found, key=lambda candidate: len(candidate[2]))
