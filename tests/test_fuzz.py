"""Our own parsers on damaged copies of good input. Each must give sound values, or its own error."""

import io
import json
from contextlib import suppress
from functools import reduce

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from plankwatch.autodeck.frames import parse_frame
from plankwatch.autodeck.names import DAY_MS, is_meant_as_roi, parse_roi_name
from plankwatch.autodeck.tiff import decode_autodeck, encode_autodeck
from plankwatch.config import LogSource
from plankwatch.errors import UnusableImageError, UnusableLogError
from plankwatch.read.decode import decode
from plankwatch.sensors.files import parse_file
from plankwatch.sensors.follow import Passage, lines_of
from plankwatch.sensors.nmea import parse_nmea, stated_instant_ms
from plankwatch.sensors.table import parse_table

NOW_MS = 1_623_328_200_000
PIECES = [*b"""- + . , ; : " * $ # / T Z N W e 0 9 99 60 nan inf -inf 1e999 1e30 99999999999999999999""".split()]
PIECES += [b"", b" ", b"\t", b"\r", b"\n", b"\0", b"\xff", "²".encode(), "٣".encode(), b"9" * 5000]
NMEA = b"""2021-06-10T12:30:00.1Z $GPZDA,123000.00,10,06,2021,00,00
$GPRMC,123001,A,5400.00,N,00700.00,E,8.0,0.0,100621,,
$GPGGA,123002.5,5400.01,N,00700.00,E,1,08,0.9,5.4,M,46.9,M,,
$GPGLL,5400.02,N,00700.00,E
$GNGNS,123004,5400.03,N,00700.00,E,AN,08,0.9,5,4,,"""
CNV = b"""# name 0 = timeS: Time\n# name 1 = prDM: Pressure\n# name 2 = t068C: Temperature
# interval = seconds: 0.5\n# start_time = Jun 10 2021 12:30:00 [System UTC]\n*END*
      0.000      5.100     12.500\n      0.500      5.600     12.400"""
LOGS = [
    ("navigation", NMEA),
    ("navigation", b"Track\ndate;time;lat;lon\n10.06.2021;12:30:00;54,5;7,25\n10.06.2021;12:30:01;54 30.1 N;7 15 E"),
    ("sensors", b'time,"depth (m)",temp\n2021-06-10T12:30:00+02:00,5.1,12\n1623328201,"5.2",\n20210610T123002,5,1'),
    ("sensors", CNV),
]


def damaged(good, pieces=PIECES):
    def splice(data, edit):
        place, length, piece = edit
        return data[:place] + piece + data[place + length :]

    edits = st.tuples(st.integers(0, len(good)), st.integers(0, 8), st.sampled_from(pieces) | st.binary(max_size=4))
    return st.lists(edits, min_size=1, max_size=4).map(lambda edits: reduce(splice, edits, good))


def assert_sound(readings, kind):
    json.dumps(vars(readings), ensure_ascii=False).encode()
    assert len(readings.at_ms) == len(readings.numbers)
    assert all(-(10**13) < at_ms < 10**13 for at_ms in readings.at_ms)
    for numbers in readings.numbers:
        assert len(numbers) == len(readings.channels)
        if kind == "navigation":
            assert abs(numbers[0]) <= 90
            assert -180 <= numbers[1] <= 360


@pytest.mark.parametrize(("kind", "good"), LOGS, ids=["NMEA", "track table", "sensor table", "cnv"])
@given(data=st.data())
def test_log_files(kind, good, data):
    def parse(text):
        return parse_file(Passage(lines_of(text), lines_of(text)), kind, LogSource(source="log"))

    assert len(parse(good).at_ms) >= 2
    with suppress(UnusableLogError):
        assert_sound(parse(data.draw(damaged(good))), kind)


@given(damaged(NMEA), damaged(b'1623328201,"54.5",7.25\n1623328202,54 30 N,7'))
def test_feeds(sentences, table):
    source = LogSource(source="udp://127.0.0.1:1", columns={"time": 1, "latitude": 2, "longitude": 3})
    stated_instant_ms(lines_of(sentences), source)
    with suppress(UnusableLogError):
        assert_sound(parse_nmea(Passage(lines_of(sentences), []), source, NOW_MS), "navigation")
    with suppress(UnusableLogError):
        assert_sound(parse_table(Passage(lines_of(table), lines_of(table)), "navigation", source, NOW_MS), "navigation")


@given(damaged(b"ctd45000000:3.55,16.84,0.85"), damaged(b"d160h12roi1.4500000007.tif"))
def test_frames_and_names(line, name):
    for frame in filter(None, map(parse_frame, lines_of(line))):
        assert 0 <= frame[0] < DAY_MS
    name = name.decode(errors="surrogateescape")[:255]
    if is_meant_as_roi(name) and (roi := parse_roi_name(name)):
        assert name.isascii()
        assert 0 <= roi.clock_ms < DAY_MS


@given(damaged(encode_autodeck(Image.frombytes("RGB", (2, 2), bytes(range(12)))), [b"\0", b"\1", b"\xff" * 4]))
def test_the_quick_tiff_reader_never_disagrees_with_pillow(data):
    with suppress(UnusableImageError):
        assert decode(data).picture.mode == "RGB"
    if ours := decode_autodeck(data):
        theirs = ours
        with suppress(Exception), Image.open(io.BytesIO(data)) as image:
            theirs = image.convert("RGB")
        assert (ours.size, ours.tobytes()) == (theirs.size, theirs.tobytes())
