"""Ocean Data View's generic spreadsheet. Each leg is a station, which is what gives section plots."""

import re
from itertools import groupby
from pathlib import Path

from plankwatch.tables import as_text_cell
from plankwatch_exporters.binned import bins_of
from plankwatch_exporters.job import Job

_STATION = (
    "Cruise",
    "Station",
    "Type",
    "yyyy-mm-ddThh:mm:ss.sss",
    "Longitude [degrees_east]",
    "Latitude [degrees_north]",
    "Bot. Depth [m]",
)
_WATER = {
    "Depth [m]": "depth_m",
    "Sampled volume [m^3]": "volume_m3",
    "Temperature [degC]": "temperature_c",
    "Salinity [psu]": "salinity",
}
_FIGURES = {
    "{} [#/m^3]": "per_m3",
    "{} 95% low [#/m^3]": "per_m3_low",
    "{} 95% high [#/m^3]": "per_m3_high",
    "{} count [#]": "count",
}


def write(job: Job, path: Path) -> str:
    stations = 0
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write("//<Encoding>UTF-8</Encoding>\n//<DataField>Ocean</DataField>\n//<DataType>Profiles</DataType>\n")
        file.writelines(f"//{_text(line)}\n" for line in (*job.notices, job.provenance_text()))
        names = [
            form.format(_text(label).replace("[", "(").replace("]", ")")) for label in job.living for form in _FIGURES
        ]
        print(*_STATION, *_WATER, *names, sep="\t", file=file)
        for (tow, leg), group in groupby(
            bins_of(job, "profile", placed=True), lambda b: (b.water["tow"], b.water["leg"])
        ):
            bins = list(group)
            middle = bins[len(bins) // 2].water
            place = (
                middle["bin_start"].isoformat(timespec="milliseconds"),
                f"{middle['longitude']:.6f}",
                f"{middle['latitude']:.6f}",
            )
            for water, classes in bins:
                values = [water[key] for key in _WATER.values()]
                values += [classes.get(label, {}).get(key) for label in job.living for key in _FIGURES.values()]
                cells = ("" if value is None else f"{value:.9g}" for value in values)
                print(_text(job.cruise), _text(f"{tow} leg {leg}"), "C", *place, "", *cells, sep="\t", file=file)
            stations += 1
    return f"{stations:,} stations"


def _text(text: str) -> str:
    """The format has no quoting."""
    return as_text_cell(re.sub(r"[\t\r\n]|^//", " ", text).removeprefix('"'))
