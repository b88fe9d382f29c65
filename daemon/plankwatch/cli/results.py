"""Commands that read stored results: query, export and report."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer
from typer import Argument, Option

from plankwatch.cli.terminal import RoisOption, say
from plankwatch.errors import PlankwatchError
from plankwatch.options import DEFAULT_DATABASE, Bins, ExportFormat, NamedQuery

app = typer.Typer()
_Database = Annotated[Path, Option(metavar="FILE", help="The results.")]
_Tow = Annotated[str | None, Option(help="Only this tow.")]
_Labels = Annotated[list[str] | None, Option("--label", help="Only this class. Repeat for more.")]
_Since = Annotated[str | None, Option(metavar="TIME", help="Only from this time on, in UTC: 2019-08-11T06:30.")]
_Until = Annotated[str | None, Option(metavar="TIME", help="Only before this time.")]
_Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it is a file of the same kind.")]


@app.command()
def query(
    sql: Annotated[str, Argument(help=f"SQL over the views, or one of: {', '.join(get_args(NamedQuery))}.")],
    db: Annotated[
        list[Path] | None, Option(metavar="FILE", help=f"The results. Repeat for more.  [default: {DEFAULT_DATABASE}]")
    ] = None,
    form: Annotated[
        Literal["table", "csv", "json", "parquet"] | None, Option("--format", help="[default: table, or by --output]")
    ] = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="A new file, in place of the terminal.")] = None,
    tow: _Tow = None,
    labels: _Labels = None,
    since: _Since = None,
    until: _Until = None,
) -> None:
    """Run SQL or a named query on the results, also during a tow. It cannot change them."""
    from plankwatch.batches import write_table
    from plankwatch.cruise import Cruise
    from plankwatch.store.selection import Selection

    selection, name = Selection(tow, labels, since, until), sql.strip().lower()
    if selection != Selection() and name not in get_args(NamedQuery):
        raise PlankwatchError("--tow, --label, --since and --until are for named queries. In SQL, use WHERE.")
    with ExitStack() as opened:
        cruise = opened.enter_context(Cruise(*db or [Path(DEFAULT_DATABASE)]))
        notices = cruise.notices()
        is_named = name in get_args(NamedQuery) or (name.isalpha() and name not in ("describe", "summarize", "show"))
        write_table(
            opened.enter_context(cruise.stream_table(name, selection) if is_named else cruise.stream(sql)),
            form,
            output,
            sys.stdout,
        )
    for notice in notices:
        say(notice)


@app.command()
def export(
    form: Annotated[ExportFormat, Argument(metavar="FORMAT", help=f"{', '.join(get_args(ExportFormat))}.")],
    output: Annotated[Path, Option(metavar="PATH", help="The file to write, or for aid and folders a folder.")],
    db: _Database = Path(DEFAULT_DATABASE),
    bins: Annotated[
        Bins | None, Option(help="For csv, parquet and dwca.  [default: rois, or for dwca profile]")
    ] = None,
    tow: _Tow = None,
    labels: _Labels = None,
    since: _Since = None,
    until: _Until = None,
    rois: RoisOption = None,
    taxa: Annotated[Path | None, Option(metavar="FILE", help="Each class's name and id in WoRMS.")] = None,
    overwrite: _Overwrite = False,
) -> None:
    """Hand results on, in the format of another tool."""
    from plankwatch.store.selection import Selection
    from plankwatch_exporters.export import export

    selection = Selection(tow, labels, since, until)
    written = export(form, db, output, selection, bins=bins, rois=rois, taxa=taxa, overwrite=overwrite, say=say)
    print(f"Wrote {written} to {output}.")


@app.command()
def report(
    output: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")],
    db: _Database = Path(DEFAULT_DATABASE),
    tow: _Tow = None,
    labels: Annotated[list[str] | None, Option("--label", help="Plot this class.  [default: the commonest]")] = None,
    rois: RoisOption = None,
    overwrite: _Overwrite = False,
) -> None:
    """Write one self-contained page about a tow or a cruise."""
    from plankwatch.store.selection import Selection
    from plankwatch_exporters.export import export

    written = export("report", db, output, Selection(tow, labels), rois=rois, overwrite=overwrite, say=say)
    print(f"Wrote {written} to {output}.")
