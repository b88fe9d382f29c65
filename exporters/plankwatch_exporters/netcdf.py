"""CF netCDF: each tow is a trajectory of minutes, in a contiguous ragged array."""

from collections import Counter
from datetime import UTC
from itertools import islice
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from plankwatch_exporters.binned import bins_of
from plankwatch_exporters.job import Job
from plankwatch_exporters.taxa import read_taxa

_WATER: dict[str, dict[str, str]] = {
    "latitude": {"standard_name": "latitude", "units": "degrees_north", "axis": "Y"},
    "longitude": {"standard_name": "longitude", "units": "degrees_east", "axis": "X"},
    "depth_m": {"standard_name": "depth", "units": "m", "axis": "Z", "positive": "down"},
    "volume_m3": {"long_name": "volume of water imaged", "units": "m3"},
    "temperature_c": {"standard_name": "sea_water_temperature", "units": "degree_Celsius"},
    "salinity": {"standard_name": "sea_water_practical_salinity", "units": "1"},
}
_FIGURES = {
    "per_m3": ("concentration, corrected for classification error", "m-3"),
    "per_m3_low": ("lower end of the 95% interval of the concentration", "m-3"),
    "per_m3_high": ("upper end of the 95% interval of the concentration", "m-3"),
    "count": ("images by most likely class", "1"),
    "estimate": ("count, corrected for classification error", "1"),
}
_COORDINATES = "time latitude longitude depth_m"
_CHUNK = 1024


def write(job: Job, path: Path) -> str:
    living = [label for label, is_living in job.living.items() if is_living]
    taxa = read_taxa(job.taxa, living) if job.taxa else None
    named = living if taxa is None else list(taxa)
    kinds = {"taxon": named, "other": [label for label in job.living if label not in named]}
    with netCDF4.Dataset(path, "w") as file:
        _describe(file, job)
        for kind, labels in kinds.items():
            if labels:
                _add_classes(file, kind, labels)
        if named:
            _text(
                file,
                "taxon_name",
                "taxon",
                [taxa[n].name for n in named] if taxa else named,
                standard_name="biological_taxon_name",
            )
        if taxa:
            _text(file, "taxon_lsid", "taxon", [taxa[n].lsid for n in named], standard_name="biological_taxon_lsid")
            file["per_m3"].coordinates += " taxon_lsid"

        sizes: Counter[str] = Counter()
        bins = bins_of(job, "series", placed=False)
        while chunk := list(islice(bins, _CHUNK)):
            rows = slice(sizes.total(), sizes.total() + len(chunk))
            file["time"][rows] = [water["bin_start"].replace(tzinfo=UTC).timestamp() + 30 for water, _ in chunk]
            file["time_bounds"][rows] = file["time"][rows][:, None] + [-30, 30]
            for name in _WATER:
                file[name][rows] = _masked([water[name] for water, _ in chunk])
            for kind, labels in kinds.items():
                for name in _FIGURES if labels else ():
                    values = [[classes.get(label, {}).get(name) for _, classes in chunk] for label in labels]
                    file[_variable(kind, name)][:, rows] = _masked(values)
            sizes.update(water["tow"] for water, _ in chunk)
        file.createDimension("trajectory", len(sizes))
        _text(file, "tow", "trajectory", list(sizes), cf_role="trajectory_id")
        file.createVariable("row_size", "i4", ["trajectory"]).setncatts(
            {"long_name": "minutes of each tow", "sample_dimension": "obs"}
        )
        file["row_size"][:] = list(sizes.values())
    return f"{sizes.total():,} minutes"


def _describe(file: Any, job: Job) -> None:
    made = job.provenance
    file.setncatts(
        {
            "Conventions": "CF-1.8",
            "featureType": "trajectory",
            "title": f"Plankton concentrations of {job.cruise}",
            "source": "Video Plankton Recorder images, classified by machine",
            "history": f"{made['created']} {made['software']}",
            "plankwatch": job.provenance_text(),
        }
        | ({"comment": " ".join(job.notices)} if job.notices else {})
    )
    file.createDimension("obs", None)
    file.createDimension("ends", 2)
    about = {"standard_name": "time", "units": "seconds since 1970-01-01 00:00:00", "calendar": "standard", "axis": "T"}
    file.createVariable("time", "f8", ["obs"], chunksizes=[_CHUNK]).setncatts(about | {"bounds": "time_bounds"})
    file.createVariable("time_bounds", "f8", ["obs", "ends"], chunksizes=[_CHUNK, 2])
    for name, attributes in _WATER.items():
        variable = file.createVariable(name, "f8", ["obs"], fill_value=-9999.0, chunksizes=[_CHUNK])
        variable.setncatts(attributes | ({} if "axis" in attributes else {"coordinates": _COORDINATES}))


def _add_classes(file: Any, kind: str, labels: list[str]) -> None:
    file.createDimension(kind, len(labels))
    _text(file, f"{kind}_label", kind, labels)
    for name, (long_name, units) in _FIGURES.items():
        variable = file.createVariable(
            _variable(kind, name), "f8", [kind, "obs"], fill_value=-9999.0, zlib=True, chunksizes=[len(labels), _CHUNK]
        )
        variable.setncatts({"long_name": long_name, "units": units, "coordinates": f"{_COORDINATES} {kind}_label"})
    if kind == "taxon":
        file["per_m3"].standard_name = "number_concentration_of_biological_taxon_in_sea_water"
        file["per_m3"].coordinates += " taxon_name"


def _variable(kind: str, name: str) -> str:
    return name if kind == "taxon" else f"other_{name}"


def _text(file: Any, name: str, dimension: str, values: list[str], **attributes: str) -> None:
    variable = file.createVariable(name, str, [dimension])
    variable.setncatts({"long_name": name.replace("_", " ")} | attributes)
    variable[:] = np.array(values, object)


def _masked(values: list[Any]) -> Any:
    return np.ma.masked_invalid(np.array(values, float))
