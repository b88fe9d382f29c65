"""A Darwin Core Archive for OBIS: an event for each tow and each bin, with occurrences and their measurements."""

import tempfile
import zipfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from plankwatch.errors import PlankwatchError
from plankwatch.tables import Row, csv_writer
from plankwatch_exporters.binned import Bin, bins_of
from plankwatch_exporters.job import Job
from plankwatch_exporters.taxa import Taxon, read_taxa

_DWC, _OBIS, _NERC = (
    "http://rs.tdwg.org/dwc/terms/",
    "http://rs.iobis.org/obis/terms/",
    "http://vocab.nerc.ac.uk/collection/",
)
_TABLES = {
    "event": (
        f"{_DWC}Event",
        "eventID parentEventID eventDate decimalLatitude decimalLongitude geodeticDatum minimumDepthInMeters "
        "maximumDepthInMeters sampleSizeValue sampleSizeUnit samplingProtocol eventRemarks",
    ),
    "occurrence": (
        f"{_DWC}Occurrence",
        "eventID occurrenceID basisOfRecord occurrenceStatus scientificName scientificNameID verbatimIdentification "
        "identificationVerificationStatus identificationReferences identificationRemarks",
    ),
    "extendedmeasurementorfact": (
        f"{_OBIS}ExtendedMeasurementOrFact",
        "eventID occurrenceID measurementType measurementTypeID measurementValue measurementValueID measurementUnit "
        "measurementUnitID measurementRemarks",
    ),
}
_Writers = Mapping[str, Callable[[Row], object]]


def write(job: Job, path: Path) -> str:
    living = [label for label, is_living in job.living.items() if is_living]
    if job.bins == "rois":
        raise PlankwatchError("dwca holds bins. Choose --bins profile, series, transect or totals.")
    if not job.taxa:
        raise PlankwatchError(
            f"dwca needs --taxa: a table with the columns label, scientificName and AphiaID, for: {', '.join(living)}."
        )
    if not (taxa := read_taxa(job.taxa, living)):
        raise job.nothing("living classes with a taxon")
    tows, events = {tow["tow"]: tow for tow in job.tows}, 0
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        with ExitStack() as opened:
            files = {
                n: opened.enter_context(Path(scratch, f"{n}.csv").open("w", encoding="utf-8", newline=""))
                for n in _TABLES
            }
            writers = {name: csv_writer(files[name], terms.split()) for name, (_, terms) in _TABLES.items()}
            for each in bins_of(job, job.bins or "profile", placed=True):
                if tow := tows.pop(each.water["tow"], None):
                    _write_tow(writers, f"{job.cruise}:{tow['tow']}", each, job.provenance["tows"][tow["tow"]])
                _write_bin(writers, job, each, taxa)
                events += 1
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for table in sorted(Path(scratch).iterdir()):
                archive.write(table, table.name)
            for name, root in (("meta.xml", _descriptor()), ("eml.xml", _metadata(job))):
                indent(root)
                archive.writestr(name, tostring(root, "utf-8", xml_declaration=True))
            archive.writestr("plankwatch.json", job.provenance_text())
    return f"{events:,} events"


def _write_tow(writers: _Writers, event: str, first: Bin, settings: Mapping[str, object]) -> None:
    water, remark = (
        first.water,
        f"A tow, with the time and place of its first bin. {settings['frame_volume_ml']} mL a frame.",
    )
    place = water["bin_start"], water["latitude"], water["longitude"], "WGS84"
    writers["event"]([event, None, *place, None, None, None, None, "Video Plankton Recorder", remark])
    instrument = "Video Plankton Recorder", f"{_NERC}L22/current/TOOL1584/"
    writers["extendedmeasurementorfact"]([event, None, "Sampling instrument name", None, *instrument, None, None, None])


def _write_bin(writers: _Writers, job: Job, each: Bin, taxa: Mapping[str, Taxon]) -> None:
    water, measure = each.water, writers["extendedmeasurementorfact"]
    tow, volume_m3 = f"{job.cruise}:{water['tow']}", water["volume_m3"]
    event = f"{tow}:{job.bins or 'profile'}:{water['bin_start']:%Y%m%dT%H%M%S.%f}"[:-3]
    place = water["bin_start"], water["latitude"], water["longitude"], "WGS84", water["top_m"], water["bottom_m"]
    writers["event"]([event, tow, *place, volume_m3, "cubic metre", "Video Plankton Recorder", None])
    measure(
        [
            event,
            None,
            "Sample volume",
            f"{_NERC}P01/current/VOLWBSMP/",
            volume_m3,
            None,
            "cubic metres",
            f"{_NERC}P06/current/MCUB/",
            None,
        ]
    )
    model = f"{job.provenance['software']}, model SHA-256 {job.provenance['tows'][water['tow']]['model']}"
    for label in filter(each.classes.__contains__, taxa):
        row, occurrence = each.classes[label], f"{event}:{label}"
        status = "present" if row["estimate"] > 0 else "absent"
        identification = *taxa[label], label, "PredictedByMachine", model, row["notice"]
        writers["occurrence"]([event, occurrence, "MachineObservation", status, *identification])
        interval = (
            f"Corrected for classification error. 95% interval {row['per_m3_low']:.4g} to {row['per_m3_high']:.4g}."
        )
        unit = "number per cubic metre", f"{_NERC}P06/current/UPMM/"
        measure([event, occurrence, "Abundance", f"{_NERC}P01/current/SDBIOL01/", row["per_m3"], None, *unit, interval])
        measure(
            [
                event,
                occurrence,
                "Count",
                f"{_NERC}P01/current/OCOUNT01/",
                row["count"],
                None,
                None,
                None,
                "Images by most likely class",
            ]
        )


def _descriptor() -> Element:
    archive = Element("archive", xmlns="http://rs.tdwg.org/dwc/text/", metadata="eml.xml")
    layout = {
        "encoding": "UTF-8",
        "fieldsTerminatedBy": ",",
        "linesTerminatedBy": "\\n",
        "fieldsEnclosedBy": '"',
        "ignoreHeaderLines": "1",
    }
    for name, (row_type, terms) in _TABLES.items():
        table = SubElement(archive, "core" if name == "event" else "extension", layout, rowType=row_type)
        SubElement(SubElement(table, "files"), "location").text = f"{name}.csv"
        SubElement(table, "id" if name == "event" else "coreid", index="0")
        for index, term in enumerate(terms.split()):
            if index or name == "event":
                is_obis = term.startswith("measurement") and term.endswith("ID")
                SubElement(table, "field", index=str(index), term=(_OBIS if is_obis else _DWC) + term)
    return archive


def _metadata(job: Job) -> Element:
    """People and a licence are for the publisher to add: nothing here knows them."""
    names = {"xmlns:eml": "eml://ecoinformatics.org/eml-2.1.1", "packageId": job.cruise, "system": "plankwatch"}
    dataset = SubElement(root := Element("eml:eml", names), "dataset")
    SubElement(dataset, "title").text = f"Plankton concentrations of {job.cruise}"
    SubElement(SubElement(dataset, "creator"), "positionName").text = "To be filled in by the publisher"
    summary = " ".join(["Video Plankton Recorder images, classified by machine.", *job.notices])
    SubElement(SubElement(dataset, "abstract"), "para").text = summary
    SubElement(SubElement(dataset, "contact"), "positionName").text = "To be filled in by the publisher"
    step = SubElement(SubElement(dataset, "methods"), "methodStep")
    SubElement(SubElement(step, "description"), "para").text = job.provenance_text()
    return root
