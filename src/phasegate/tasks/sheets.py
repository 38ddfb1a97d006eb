"""CSV and TSV, as a spreadsheet or a tracker exports them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice, zip_longest

from phasegate.tasks.fields import OTHER_TITLES, holds_wording, role_of
from phasegate.tasks.items import Contents, LeftOut
from phasegate.tasks.linking import in_phases
from phasegate.tasks.records import add_item
from phasegate.tasks.statuses import plain_name
from phasegate.text.decoding import Unreadable

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 20


def starts_with_header(text: str) -> bool:
    """Whether the first line names the columns of a sheet, whatever the file is called."""
    cells = [cell.strip('" ') for cell in re.split(r"[,;\t]", text.lstrip()[:2000].partition("\n")[0])]
    return any(map(holds_wording, cells)) and sum(1 for cell in cells if role_of(cell)) > max(1, len(cells) / 2)


def read_sheet(text: str) -> Contents:
    """A task for each row under the header. A single column needs no header."""
    delimiter, header_line, header = _header(text)
    found = Contents()
    records = []
    for line, cells in _rows(text, delimiter, strict=True):
        if line < header_line:
            found.left_out.append(LeftOut(line=line, text=" ".join(cells), reason="above the header"))
        elif cells != header:
            records.append((_record(header, cells, line) if header else _only_cell(cells, line), line))
    # Only now are cells read: in a sheet whose form is at fault, they may stand in the wrong columns.
    for record, line in records:
        add_item(found, record, line)
    found.items = in_phases(found.items)
    return found


def _rows(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line, and without the empty cells at its end."""
    lines = (line.rstrip(" \n") + "\n" for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise Unreadable(f"is not valid CSV ({error}); check the quotes in this row", line) from None


def _header(text: str) -> tuple[str, int, list[str]]:
    """The delimiter, and the line and cells of the row that names the most kinds of field."""
    candidates = [
        (delimiter, line, cells)
        for delimiter in _DELIMITERS
        for line, cells in islice(_rows(text, delimiter, strict=False), _ROWS_ABOVE_HEADER)
        if _may_be_header(cells, line)
    ]
    if not candidates:
        return next((mark for mark in "\t;" if mark in text.lstrip().partition("\n")[0]), ","), 0, []
    # A lone cell such as `Description` may be a title above the real header, and so may a row that groups columns.
    return min(candidates, key=lambda row: (len(row[2]) == 1, -_known(row[2]), row[1], -len(row[2])))


def _may_be_header(cells: list[str], line: int) -> bool:
    is_titled = line == 1 and any(plain_name(cell) in OTHER_TITLES and cell[-1] != ":" for cell in cells)
    names_fields = _known(cells) > 1 or (is_titled and (len(cells) == 1 or _known(cells) > 0))
    return (names_fields or any(map(holds_wording, cells))) and not any(cell.isdigit() for cell in cells)


def _known(cells: list[str]) -> int:
    """How many kinds of field the cells name."""
    return len(set(map(role_of, cells)) - {None})


def _record(header: list[str], cells: list[str], line: int) -> dict[str, str]:
    if len(cells) > len(header):
        cause = f"has more cells than the header has names ({len(cells)} for {len(header)})"
        raise Unreadable(f"{cause}; in every row, quote each cell that holds the separator", line)
    record: dict[str, str] = {}
    for name, cell in zip_longest(header, cells, fillvalue=""):
        # Jira repeats a column for each of its values.
        record[name] = f"{record.get(name, '')}\n{cell}".strip()
    return record


def _only_cell(cells: list[str], line: int) -> str:
    if len(cells) > 1:
        raise Unreadable("has several columns, and no header that calls one `title` or `description`; add one", line)
    if cells[0].endswith(":"):
        raise Unreadable("has a row that is a heading, not a task; remove it, or name the file `.txt`", line)
    return cells[0]
