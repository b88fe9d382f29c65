"""Commands for stored results: query."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from plankwatch.cli.terminal import say
from plankwatch.options import DEFAULT_DATABASE, TableFormat

app = typer.Typer()


@app.command()
def query(
    sql: Annotated[str, Argument(help="SQL over the views: tows, rois, scores, rejects, community, abundance, shift.")],
    db: Annotated[Path, Option(metavar="FILE", help="The results.")] = Path(DEFAULT_DATABASE),
    form: Annotated[TableFormat, Option("--format")] = "table",
) -> None:
    """Run SQL on the results. It cannot change them."""
    from plankwatch.store.query import query
    from plankwatch.tables import write_rows

    with query(db, sql) as answer:
        write_rows(sys.stdout, form, answer.columns, answer.rows)
    if answer.notice:
        say(answer.notice)
