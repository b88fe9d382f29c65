"""Makes a small database and model of format version 1, for the tests of later versions.

Nothing here may follow the package as it changes. Usage: python tests/formats/version1.py FOLDER
"""

import hashlib
import json
import sys
from pathlib import Path

import duckdb
import onnx

sys.path.insert(0, str(Path(__file__).parents[1]))

from rig import colour_graph

CARD = {
    "format_version": 1,
    "classes": [
        {"name": name, "label": name, "living": name != "snow", "filter": 0.9, "training_count": count}
        for name, count in (("copepod", 50), ("diatom", 25), ("snow", 25))
    ],
    "preprocessing": {"side_px": 16, "fit": "stretch", "channels": "RGB"},
    "law": {"a": 2.0, "b": 3.0, "bray_curtis_on": "proportions", "sample_size": None, "floor": 0.0, "least_rois": 20},
}


def generate(folder):
    """Returns the database and the model. Its views are left to the program that opens it, which renews them."""
    database, model = folder / "version1.duckdb", colour_graph()
    onnx.helper.set_model_props(model, {"plankwatch": json.dumps(CARD)})
    onnx.save(model, path := folder / "version1.onnx")
    with duckdb.connect(database, config={"storage_compatibility_version": "v1.4.0"}) as sql:
        sql.execute(Path(__file__).with_suffix(".sql").read_text())
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        sql.execute("INSERT INTO models VALUES (1, 'version1', ?, NULL, ?, NULL)", [sha256, json.dumps(CARD)])
    return database, path


if __name__ == "__main__":
    print(*generate(Path(sys.argv[1])))
