"""Tables as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any


def table_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """One column a key. Text that a spreadsheet would run as a formula is marked as text."""
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    keys = list({key: None for row in rows for key in row})
    lines: list[list[Any]] = [keys, *([row.get(key) for key in keys] for row in rows)]
    for values in lines:
        writer.writerow(
            f"'{each}" if isinstance(each, str) and each.startswith(tuple("=+-@\t\r")) else each
            for each in values
        )
    return table.getvalue()
