"""Tables as CSV, and as LaTeX for a paper."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_ESCAPES = {
    **{each: "\\" + each for each in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"},
}
_WIDE = 8  # columns, past which a table is set in a smaller type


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


def columns_csv(columns: Mapping[str, ArrayLike]) -> str:
    """Columns of numbers, under our own names."""
    text, table = io.StringIO(), np.column_stack([np.ravel(each) for each in columns.values()])
    np.savetxt(text, table + 0.0, "%.8g", ",", header=",".join(columns), comments="")
    return text.getvalue()


def plain_rows(rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """In the types of JSON, which has no NaN and no infinity."""

    def plain(value: Any) -> Any:
        is_real = isinstance(value, float)
        return (float(value) if math.isfinite(value) else None) if is_real else value

    return [{key: plain(value) for key, value in row.items()} for row in rows]


class Table(NamedTuple):
    """None or NaN is a blank, and infinity is an effort that never succeeds."""

    caption: str
    headers: Mapping[str, str]
    rows: Sequence[Mapping[str, Any]]

    @property
    def shown(self) -> dict[str, str]:
        """The headers of the columns that are not blank."""
        return {
            key: header
            for key, header in self.headers.items()
            if any(self.text(row[key]) for row in self.rows)
        }

    def is_text(self, key: str) -> bool:
        return isinstance(self.rows[0][key], str)

    @staticmethod
    def text(value: Any) -> str:
        if isinstance(value, str | int):
            return value if isinstance(value, str) else f"{value:,}"
        if value is None or not math.isfinite(value):
            return "never" if value == math.inf else ""
        if value and not 1e-2 <= abs(value) < 1e6:
            return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.2e}")
        places = 3 if abs(value) < 1 else 2 if abs(value) < 100 else 0
        return f"{value:#.3g}" if 0 < abs(value) < 0.1 else f"{value:,.{places}f}"

    def latex(self, label: str) -> str:
        """For ``\\input``, with the package booktabs. A rule parts each first column's groups."""
        keys, lines, group = list(self.shown), list[str](), None
        for row in self.rows:
            cells = [_latex_cell(row[key]) for key in keys]
            if cells[0] == group:
                cells[0] = ""
            elif not lines or sum(each[keys[0]] == row[keys[0]] for each in self.rows) > 1:
                lines.append(r"\midrule")
            group = cells[0] or group
            lines.append(" & ".join(cells) + r" \\")
        size = r"\scriptsize\setlength{\tabcolsep}{3pt}" if len(keys) > _WIDE else r"\small"
        return "\n".join(
            [
                r"\begin{table*}",
                rf"\centering{size}",
                rf"\caption{{{_latex_cell(self.caption)}}}\label{{tab:{label}}}",
                rf"\begin{{tabular}}{{{''.join('l' if self.is_text(k) else 'r' for k in keys)}}}",
                r"\toprule",
                " & ".join(map(_latex_cell, self.shown.values())) + r" \\",
                *lines,
                r"\bottomrule",
                r"\end{tabular}",
                "\\end{table*}\n",
            ]
        )


def _latex_cell(value: Any) -> str:
    text = Table.text(value)
    if isinstance(value, str) or text in ("", "never"):
        return text.translate(str.maketrans(_ESCAPES))
    return "$" + re.sub(r"e(.+)", r"\\times10^{\1}", text.replace(",", "{,}")) + "$"
