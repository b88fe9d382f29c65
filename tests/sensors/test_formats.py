"""Navigation and sensor files as they are really saved."""

import re
from datetime import UTC, date, datetime

import numpy as np
import pytest

from plankwatch.config import LogSource
from plankwatch.errors import UnusableLogError
from plankwatch.sensors.files import parse_file
from plankwatch.sensors.follow import Passage, lines_of

T0 = round(datetime(2019, 8, 21, 6, 14, 18, tzinfo=UTC).timestamp() * 1000)
CLEAN = "time,latitude,longitude\n2019-08-21 06:14:18,54.5,-7.25\n2019-08-21 06:14:19,54.75,-7.5\n"


def parse(text, kind="navigation", written_ms=None, **settings):
    lines = lines_of(text if isinstance(text, bytes) else text.encode())
    return parse_file(Passage(lines, lines, written_ms=written_ms), kind, LogSource(source="log", **settings))


def dates(text):
    return CLEAN.replace("2019-08-21", text)


def places(*texts):
    return "time;latitude;longitude\n2019-08-21 06:14:18;{};{}\n2019-08-21 06:14:19;{};{}\n".format(*texts)


SAME_TRACK = {
    "clean": CLEAN,
    "Excel": "\ufeff" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", ";;\r\n") + ";;;;\r\n",
    "title and case": "Cruise 7, leg 2\n\n" + CLEAN.upper(),
    "commented header": "# logged by hand\n# " + CLEAN + "# end\n",
    "quoted": '"time","latitude","longitude"\n"2019-08-21 06:14:18","54,5","-7,25"\n"2019-08-21 06:14:19",54.75,-7.5',
    "spaces": "time   lat  lon\n2019-08-21T06:14:18Z  54.5 -7.25\n 2019-08-21T08:14:19+02:00 54.75 -7.5\n",
    "date and time apart": CLEAN.replace("time", "date,time").replace(" ", ","),
    "day first": dates("21/08/2019"),
    "month first": dates("8/21/2019").replace(":18,", ":18 AM,"),
    "dotted": dates("21.08.2019"),
    "month name": dates("21-Aug-2019"),
    "seconds since 1970": "seconds since 1970\tlat\tlon\n1566368058\t54.5\t-7.25\n1566368059.0\t54.75\t-7.5\n",
    "degrees and minutes": places("54°30.0'N", "7° 15,0' W", "N 54 45", "-7 30 00"),
    "hemispheres apart": places("54.5;N", "7.25;W", "54.75;N", "7.5;W").replace("tude;longitude", "tude;NS;lon;EW"),
    "DSHIP": (
        "date time;SYS.STR.PosLat;SYS.STR.PosLon;Depth\n;spot;spot;spot\n;°;°;m\n"
        "2019/08/21 06:14:17;#;#;40\n2019/08/21 06:14:18;54° 30.000' N;007° 15.000' W;40\n"
        "2019/08/21 06:14:19;54.75;-7.5;40\n2019/08/21 06:14:20;-999;-999;40\n2019/08/21 06:14:21;;;40\n"
    ).encode("cp1252"),
    "NMEA": "$GPRMC,061418,A,5430.0,N,00715.0,W,,,210819,,\n$GPGGA,061419,5445.0,N,00730.0,W,1,,,,,,,,\n",
    "NMEA without a fix at first": (
        "$GPGGA,061416,0000.0,N,00000.0,E,0,,,,,,,,\n$GPRMC,061417,V,5000.0,N,00715.0,W,,,210819,,\n$GPZDA,,,,,,\n"
        "$GNGNS,061418,5430.0,N,00715.0,W,AN,,,,,,\n$GPGLL,5445.0,N,00730.0,W,061419,A\n"
    ),
}


@pytest.mark.parametrize("form", SAME_TRACK)
def test_the_way_a_track_is_saved_does_not_change_it(form):
    readings = parse(SAME_TRACK[form])
    assert (readings.at_ms, readings.numbers) == ([T0, T0 + 1000], [[54.5, -7.25], [54.75, -7.5]])
    assert readings.problem is None


@pytest.mark.parametrize(
    ("text", "cause", "settings"),
    [
        (dates("08/11/2019"), "two ways", {"time_format": "%m/%d/%Y %H:%M:%S"}),
        (CLEAN.replace("latitude", "y"), "set `columns`", {"columns": {"latitude": "Y"}}),
        (CLEAN.partition("\n")[2], "set `columns`", {"columns": {"time": 1, "latitude": 2, "longitude": 3}}),
        (CLEAN.replace("tude\n", "tude,GPS lat\n"), "could each be", {"columns": {"latitude": "latitude"}}),
        ("$GPGGA,061418,5430.0,N,00715.0,W,1,,,,,,,,\n", "Set `date`", {"date": date(2019, 8, 21)}),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_setting_that_settles_it(text, cause, settings):
    with pytest.raises(UnusableLogError, match=cause):
        parse(text)
    readings = parse(text, **settings)
    assert (readings.at_ms[0] % 86_400_000, readings.numbers[0]) == (T0 % 86_400_000, [54.5, -7.25])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("54.75,-7.5", "5445.0,-730.0"), "line 3: 5445, -730 is not a position"),
        (CLEAN.replace("54.75,-7.5", "54,75,-7,5"), "line 3: it has 5 columns"),
        (CLEAN.replace("2019-08-21 06:14:19", "43698.26"), "line 3: '43698.26' is not a date and time"),
        (SAME_TRACK["NMEA"].replace(",,,,,,,,", ",,,,,,,,*00"), "line 2: .* checksum"),
        (SAME_TRACK["NMEA"].replace("00730.0,W,1,,,,,,,,", "007"), None),
    ],
)
def test_a_bad_line_is_left_out_and_named(text, cause):
    readings = parse(text)
    assert readings.numbers == [[54.5, -7.25]]
    if cause:
        assert re.match(cause, readings.problem)


def test_local_times_take_their_offset():
    assert parse(CLEAN, utc_offset_h=2.0).at_ms[0] == T0 - 7_200_000


def test_sentences_without_a_date_take_it_from_a_live_file_across_midnight():
    text = "".join(f"$GPGGA,{clock},5430.0,N,00715.0,W,1,,,,,,,,\n" for clock in ("235959", "000000", "061418"))
    midnight = T0 - T0 % 86_400_000
    assert parse(text, written_ms=T0 + 2000).at_ms == [midnight - 1000, midnight, T0]


def test_a_sensor_table_keeps_every_channel_and_never_guesses_a_unit():
    readings = parse("Time,Pressure [dbar],Temp (°C),Chl-a\n2019-08-21 06:14:18,12.5,-999,0.4\n", "sensors")
    assert readings.channels == ["pressure_dbar", "temperature_c", "Chl-a"]
    np.testing.assert_equal(readings.numbers, [[12.5, np.nan, 0.4]])
    with pytest.raises(UnusableLogError, match="depth or pressure"):
        parse("Time,Depth (ft)\n2019-08-21 06:14:18,40\n", "sensors")


@pytest.mark.parametrize(("depth", "cause"), [("#DIV/0!", "not a number"), ('"1,500"', "thousands separator")])
def test_a_bad_sensor_value_is_named_and_costs_no_other(depth, cause):
    readings = parse(f"time,depth,temperature\n2019-08-21 06:14:18,{depth},9.5\n", "sensors")
    np.testing.assert_equal(readings.numbers, [[np.nan, 9.5]])
    assert cause in readings.problem


def cnv(first_column, interval, values):
    names = [first_column, "prDM: Pressure, Digiquartz [db]", "t068C: Temperature [ITS-68]", "sigma-é00: Density"]
    head = "".join(f"# name {index} = {name}\n" for index, name in enumerate(names))
    head += f"# interval = {interval}\n# start_time = Aug 21 2019 06:14:18 [NMEA time, header]\n*END*\n"
    body = "".join(f"{value:>11}     12.500    10.0024-9.9900e-29\n" for value in values)
    return f"* Sea-Bird SBE 9 Data File:\n{head}{body}".encode("latin-1")


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("timeS: Elapsed", (0, 2)),
        ("timeJ: Julian", (233.259931, 233.259954)),
        ("timeQ: NMEA", (619683258, 619683260)),
        ("scan: Scan", (1, 49)),
    ],
)
def test_a_sea_bird_time_series(column, values):
    readings = parse(cnv(column, "seconds: 2", values), "sensors")
    assert readings.at_ms == pytest.approx([T0, T0 + 2000], rel=0, abs=50)
    first = dict(zip(readings.channels, readings.numbers[0], strict=True))
    assert (first["pressure_dbar"], first["temperature_c"]) == pytest.approx((12.5, 10))


def test_a_real_pressure_binned_cast_is_refused_with_the_reason(real_files):
    with pytest.raises(UnusableLogError, match=r"binned \(decibars: 1\) and has no time column"):
        parse(next(real_files.glob("cnv/*.cnv")).read_bytes(), "sensors")


@pytest.mark.parametrize("with_stamps", [True, False])
@pytest.mark.parametrize(("receiver", "fixes"), [("s330", 75), ("gp02", 200), ("PCOD", 120)])
def test_three_real_receivers_give_one_track(real_files, receiver, fixes, with_stamps):
    def track(name, stamped):
        lines = next(real_files.glob(f"nmea/*_{name}-*")).read_text().splitlines()
        return parse("\n".join(line if stamped else line.partition(" ")[2] for line in lines))

    readings, best = track(receiver, with_stamps), track("s330", True)
    began_ms = datetime(2014, 8, 1, tzinfo=UTC).timestamp() * 1000
    assert (len(readings.at_ms), readings.skipped) == (fixes, 0)
    assert readings.at_ms == pytest.approx(began_ms + 1000 * np.arange(fixes), rel=0, abs=800)
    assert best.numbers[0] == pytest.approx([-(22 + 0.110899 / 60), -(17 + 56.359432 / 60)], abs=1e-9)
    for axis in (0, 1):  # The antennas are some tens of metres apart.
        here = np.interp(best.at_ms, readings.at_ms, np.array(readings.numbers)[:, axis])
        assert here == pytest.approx(np.array(best.numbers)[:, axis], abs=4e-4)
