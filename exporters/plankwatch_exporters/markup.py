"""Tables and figures for a page that needs nothing else. Users' text stays text."""

import base64
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape

import matplotlib
from matplotlib.figure import Figure

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; color: #1c2530 }
table { border-collapse: collapse } img { max-width: 100% }
th, td { padding: .2rem .7rem .2rem 0; text-align: left; vertical-align: top; border-bottom: 1px solid #dde3ea }
td { overflow-wrap: anywhere } .number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
"""
_NUMBER = re.compile(r"[\d,.–]*")


@contextmanager
def plotting() -> Iterator[None]:
    """A class's name may hold dollar signs, or letters that the font lacks."""
    style = matplotlib.rc_context({"text.parse_math": False, "font.size": 9, "date.converter": "concise"})
    with style, warnings.catch_warnings(action="ignore"):
        yield


def table(name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [["" if v is None else f"{v:.3f}" if isinstance(v, float) else escape(str(v)) for v in row] for row in rows]
    kinds = [' class="number"' * all(map(_NUMBER.fullmatch, column)) for column in zip(*cells, strict=True)]

    def line(tag: str, texts: Iterable[str]) -> str:
        return f"<tr>{''.join(f'<{tag}{kind}>{text}</{tag}>' for kind, text in zip(kinds, texts, strict=False))}</tr>"

    head = line("th", (column.replace("_", " ") for column in columns))
    return f'<table id="{name}"><thead>{head}</thead>{"".join(line("td", row) for row in cells)}</table>'


def image(figure: Figure, description: str) -> str:
    figure.savefig(png := io.BytesIO(), format="png", dpi=130)
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
