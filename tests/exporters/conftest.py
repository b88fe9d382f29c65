import pytest

from rig import (
    COPEPOD,
    DIATOM,
    DOUBTFUL_COPEPOD,
    SNOW,
    at,
    northward,
    put_frames,
    put_roi,
    put_track,
    tenths,
    undulating,
)


@pytest.fixture
def cruise(ship, tmp_path):
    """Two simulated tows of four legs and 120 ROIs. The second has a name that a spreadsheet would run."""
    colours = [COPEPOD, DIATOM, COPEPOD, SNOW, COPEPOD, DOUBTFUL_COPEPOD]
    for start_s, tow in ((0, ship.tow), (600, ship.rois / '=Köln, "2" <b>')):
        put_frames(tow, tenths(start_s, start_s + 120), undulating)
        for second in range(120):
            put_roi(tow, at(start_s + second), colours[second % 6])
    ship.run_once(frame_volume_ml=100, navigation=[put_track(tmp_path / "gps.log", range(721), northward)])
    (tmp_path / "taxa.csv").write_text(
        "label,scientificName,AphiaID\ncopepod,Copepoda,1080\ndiatom,Bacillariophyceae,148899\n"
    )
    return ship
