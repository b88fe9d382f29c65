"""Each export is read back by another's reader, and its totals held against the views."""

import io
import json
import re
import shutil
import zipfile
from contextlib import suppress
from typing import get_args

import pandas as pd
import pytest
from PIL import Image
from pyarrow import parquet

from plankwatch.config import Config
from plankwatch.errors import PlankwatchError
from plankwatch.options import ExportFormat
from plankwatch.run.amend import Wishes, amend
from plankwatch.store.selection import Selection
from plankwatch_exporters.export import export
from rig import at, northward, plankwatch, put_frames, put_roi, put_track, tenths, undulating

pytestmark = pytest.mark.filterwarnings(
    "ignore:::(xarray|compliance_checker|cf_units|netCDF4|dwca|pyecotaxa)", "ignore::ResourceWarning"
)
ODD_TOW = '=Köln, "2" <b>'


def copepods(ship):
    [(count, estimate)] = ship.rows("SELECT sum(count), sum(estimate) FROM community WHERE label = 'copepod'")
    assert count == 160 != estimate
    return pytest.approx((count, estimate))


def model_of(ship):
    return ship.rows("SELECT sha256 FROM models")[0][0]


def test_csv_and_parquet_agree_with_each_other_and_the_views(cruise, tmp_path):
    for bins in ("rois", "series", "profile", "transect", "totals"):
        for form in ("csv", "parquet"):
            export(form, cruise.db, tmp_path / f"{bins}.{form}", bins=bins)
        text, typed = pd.read_csv(tmp_path / f"{bins}.csv"), pd.read_parquet(tmp_path / f"{bins}.parquet")
        assert (set(text.tow), set(typed.tow)) == ({"vpr1", f"'{ODD_TOW}"}, {"vpr1", ODD_TOW})
        time = "captured_at" if bins == "rois" else "bin_start"
        assert (pd.to_datetime(text[time]) == typed[time]).all()
        assert set(text.model + text.filter_set) == {model_of(cruise) + "P95"}
        for table in (text, typed):
            own = table[table.label == "copepod"]
            if bins == "rois":
                assert (len(own), own.accepted.sum()) == (160, 120)
            else:
                assert (own["count"].sum(), (own.per_m3 * own.volume_m3).sum()) == copepods(cruise)
    assert (pd.read_csv(tmp_path / "profile.csv")["count"] == 0).any()
    about = json.loads((tmp_path / "rois.csv.json").read_text())
    assert about["tows"]["vpr1"]["frame_volume_ml"] == 100
    assert about["models"][0]["classes"][0]["filter"] == 0.9
    assert json.loads(parquet.read_schema(tmp_path / "rois.parquet").metadata[b"plankwatch"])["tows"] == about["tows"]


def test_a_selection_by_tow_time_and_class(cruise, tmp_path):
    chosen = [
        "--tow",
        "vpr1",
        "--label",
        "diatom",
        "--since",
        "2021-06-10T14:30:07+02:00",
        "--until",
        "2021-06-10 12:30:31",
    ]
    plankwatch("export", "csv", "--db", cruise.db, "--output", output := tmp_path / "out.csv", *chosen)
    assert list(pd.read_csv(output).captured_at) == [f"2021-06-10T12:30:{s:02}.000Z" for s in (7, 13, 19, 25)]
    for selection, cause in (
        (Selection("vpr9"), "tows are"),
        (Selection(labels=["diatomm"]), "Did you mean"),
        (Selection(since="noon"), "not a time"),
    ):
        with pytest.raises(PlankwatchError, match=cause):
            export("csv", cruise.db, tmp_path / "other.csv", selection)


def test_ecotaxa_takes_the_zip_and_its_validated_labels_come_back(cruise, tmp_path):
    from pyecotaxa.archive import Archive

    moved = shutil.move(cruise.rois, tmp_path / "ashore")
    with pytest.raises(PlankwatchError, match="--rois"):
        export("ecotaxa", cruise.db, output := tmp_path / "out.zip")
    export("ecotaxa", cruise.db, output, rois=moved)
    with Archive(str(output)) as archive:
        archive.validate()
    with zipfile.ZipFile(output) as archive:
        text = archive.read("ecotaxa_plankwatch.tsv")
        table = pd.read_csv(io.BytesIO(text), sep="\t", skiprows=[1], dtype=str, encoding="utf-8-sig")
        assert {Image.open(archive.open(name)).format for name in table.img_file_name} == {"PNG"}
    assert text.startswith(b"\xef\xbb\xbfimg_file_name\t")
    assert set(text.splitlines()[1].split(b"\t")) == {b"[t]", b"[f]"}
    assert (table.object_id.nunique(), (table.object_annotation_category == "copepod").sum()) == (240, 160)
    assert {f"{prefix}_id" for prefix in ("sample", "acq", "process")} <= set(table.columns)
    assert table.groupby("acq_id").sample_id.nunique().max() == 1
    assert (table.object_date[0], table.object_time[0]) == ("20210610", "123000")

    table.loc[[0, 239], ["object_annotation_status", "object_annotation_category"]] = "validated", "Calanus"
    table.to_csv(back := tmp_path / "ecotaxa_export.csv", sep=";", index=False, encoding="utf-8-sig")
    done = amend(Config(db=cruise.db), Wishes(labels=back))
    assert cruise.rows("SELECT tow, label, sampled FROM reviews ORDER BY captured_at") == [
        ("vpr1", "Calanus", False),
        (ODD_TOW, "Calanus", False),
    ]
    amend(Config(db=cruise.db), Wishes(undo=done.correction))
    assert cruise.rows("FROM reviews") == []


def test_odv_has_a_station_for_each_leg(cruise, tmp_path):
    output = tmp_path / "out.txt"
    assert export("odv", cruise.db, output) == f"{len(cruise.rows('FROM legs'))} stations"
    lines = output.read_text().splitlines()
    comments = [line for line in lines if line.startswith("//")]
    assert model_of(cruise) in "".join(comments)
    table = pd.read_csv(output, sep="\t", skiprows=len(comments), quoting=3)
    assert list(table.columns[[0, 3, 6, 7]]) == ["Cruise", "yyyy-mm-ddThh:mm:ss.sss", "Bot. Depth [m]", "Depth [m]"]
    assert table.groupby("Station")["Latitude [degrees_north]"].nunique().max() == 1
    found = table["copepod count [#]"].sum(), (table["copepod [#/m^3]"] * table["Sampled volume [m^3]"]).sum()
    assert found == copepods(cruise)
    assert not table.Station.str.startswith("=").any()


def test_netcdf_passes_the_cf_checker_and_opens_in_xarray(cruise, tmp_path):
    import xarray
    from compliance_checker.runner import CheckSuite, ComplianceChecker

    export("netcdf", cruise.db, output := tmp_path / "out.nc", taxa=tmp_path / "taxa.csv")
    CheckSuite().load_all_available_checkers()
    report = tmp_path / "report.txt"
    passed, crashed = ComplianceChecker.run_checker(str(output), ["cf:1.8"], 0, "normal", output_filename=str(report))
    assert (passed, crashed) == (True, False), report.read_text()
    with xarray.open_dataset(output) as data:
        own = data.isel(taxon=0)
        assert (own.taxon_name, own.taxon_lsid) == ("Copepoda", "urn:lsid:marinespecies.org:taxname:1080")
        assert (float(own["count"].sum()), float((own.per_m3 * own.volume_m3).sum())) == copepods(cruise)
        assert (list(data.tow), list(data.row_size), list(data.other_label)) == (["vpr1", ODD_TOW], [2, 2], ["snow"])
        assert str(data.time.values[0]).startswith("2021-06-10T12:30:30")


def test_darwin_core_opens_in_its_reader_with_absences_and_without_snow(cruise, tmp_path):
    from dwca.read import DwCAReader

    export("dwca", cruise.db, output := tmp_path / "out.zip", taxa=tmp_path / "taxa.csv")
    with DwCAReader(str(output)) as archive:
        assert not any(archive.orphaned_extension_rows().values())
        assert model_of(cruise) in "".join(archive.metadata.itertext())
        events, occurrences, facts = (
            archive.pd_read(f"{name}.csv").rename(columns={"id": "eventID", "coreid": "eventID"})
            for name in ("event", "occurrence", "extendedmeasurementorfact")
        )
        assert len(archive.rows) == len(events) == events.eventID.nunique()
    assert set(events.parentEventID.dropna()) == {"cruise:vpr1", f"cruise:{ODD_TOW}"} < set(events.eventID)
    assert events[["eventDate", "decimalLatitude", "decimalLongitude"]].notna().all(axis=None)
    assert (set(occurrences.scientificName), set(occurrences.occurrenceStatus)) == (
        {"Copepoda", "Bacillariophyceae"},
        {"present", "absent"},
    )
    assert occurrences.occurrenceID.is_unique
    own = facts[facts.occurrenceID.str.endswith(":copepod", na=False)].merge(events, on="eventID")
    counts, abundances = (own[own.measurementType == kind] for kind in ("Count", "Abundance"))
    found = (
        counts.measurementValue.astype(float).sum(),
        (abundances.measurementValue.astype(float) * abundances.sampleSizeValue).sum(),
    )
    assert found == copepods(cruise)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\ufeffOur taxa\n\nLABEL;aphiaid;Scientific Name\nCopepod;1080,0;Copepoda\ndiatom;;\n", None),
        ("label,scientificName,AphiaID\ncopepod,Copepoda,1080\n", "no row for: diatom"),
        ("label,scientificName,AphiaID\ncopepod,Copepoda,\n", "line 2: copepod needs"),
        ("label,scientificName,AphiaID\ncopepod,A,1\ncopepod,B,2\n", "another taxon"),
    ],
)
def test_the_table_of_taxa_as_people_save_it(tmp_path, text, cause):
    from plankwatch_exporters.taxa import read_taxa

    (path := tmp_path / "taxa.csv").write_text(text)
    if cause:
        with pytest.raises(PlankwatchError, match=cause):
            read_taxa(path, ["copepod", "diatom"])
    else:
        assert read_taxa(path, ["copepod", "diatom"]) == {
            "copepod": ("Copepoda", "urn:lsid:marinespecies.org:taxname:1080")
        }


def test_aid_files_list_each_roi_once_as_visual_plankton_does(cruise, tmp_path):
    export("aid", cruise.db, output := tmp_path / "autoid", Selection("vpr1"))
    lines = (output / "copepod/aid/plankwatchaid.d160.h12").read_text().split("\n")
    assert len(set(lines)) == len(lines) == 81
    assert lines[0].endswith("\\rois\\vpr1\\d160\\h12\\roi.4500000000.tif ")


def test_the_report_has_the_totals_the_settings_and_nothing_from_elsewhere(cruise, tmp_path):
    amend(Config(db=cruise.db, field_of_view_mm=24.0, layback_m=120.0))
    plankwatch("report", "--db", cruise.db, "--output", output := tmp_path / "report.html")
    page = output.read_text()
    rows = re.findall(r'<td>copepod</td><td>\w+ ?\w*</td><td class="number">(\d+)</td>', page)
    assert rows == ["80", "80"]
    assert all(source.startswith("data:image/") for source in re.findall(r'src="([^"]*)', page))
    assert page.count("data:image/jpeg") == 2 * 3 * 8
    assert "<b>" not in page
    for words in (
        "Sections",
        "Profiles",
        "Sizes",
        "Shift",
        "100 mL for each frame",
        "120 m behind",
        "field of 24 mm",
        model_of(cruise)[:12],
    ):
        assert words in page


def test_a_report_of_very_many_tows_keeps_its_tables_and_says_how_to_get_plots(cruise, tmp_path, monkeypatch):
    monkeypatch.setattr("plankwatch_exporters.report.page.MOST_PLOTTED_TOWS", 1)
    export("report", cruise.db, output := tmp_path / "report.html")
    page = output.read_text()
    assert (page.count("<td>copepod</td>"), page.count("<img"), page.count("`--tow` gives")) == (2, 1, 1)


def test_nothing_is_overwritten_unasked_or_left_half_written(cruise, tmp_path):
    (folder := tmp_path / "out").mkdir()
    (output := folder / "out.zip").write_text("mine")
    for target, overwrite, cause in (
        (output, False, "exists"),
        (cruise.db, True, "left alone"),
        (output, True, "needs --taxa"),
    ):
        with pytest.raises(PlankwatchError, match=cause):
            export("dwca", cruise.db, target, overwrite=overwrite)
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]
    export("dwca", cruise.db, output, taxa=tmp_path / "taxa.csv", overwrite=True)
    assert zipfile.is_zipfile(output)


@pytest.mark.parametrize(("count", "has_water"), [(0, False), (1, False), (2, False), (0, True), (2, True)])
def test_every_export_works_on_a_few_rois_or_says_what_it_lacks(ship, tmp_path, count, has_water):
    for second in range(count):
        put_roi(ship.tow, at(second))
    if has_water:
        put_frames(ship.tow, tenths(0, 40), undulating)
    water = {"frame_volume_ml": 100, "navigation": [put_track(tmp_path / "gps.log", range(41), northward)]}
    ship.run_once(**water if has_water else {})
    (taxa := tmp_path / "taxa.csv").write_text("label,scientificName,AphiaID\ncopepod,Copepoda,1080\ndiatom,,\n")
    for form in (*get_args(ExportFormat), "report"):
        with suppress(PlankwatchError):
            export(form, ship.db, tmp_path / "out" / form, taxa=taxa)
    expected = {
        "csv",
        "csv.json",
        "parquet",
        "aid",
        "report",
        *["ecotaxa"] * count,
        *["odv", "netcdf", "dwca"] * has_water,
    }
    assert {path.name for path in (tmp_path / "out").iterdir()} == expected
    assert len(pd.read_csv(tmp_path / "out" / "csv")) == count
