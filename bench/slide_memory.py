"""Peak memory of `plankwatch cutouts` on a simulated grey slide of 1.07 gigapixels, in each file format.

Usage: python bench/slide_memory.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pyvips

SIDE_PX, CELL_PX = 32_768, 512
FORMATS = {"tiled.tif": {"tile": True, "compression": "lzw"}, "strips.tif": {}, "slide.png": {"compression": 1}}

cell = (pyvips.Image.black(CELL_PX, CELL_PX) + 200).cast("uchar").draw_circle(90, 256, 256, 40, fill=True)
slide = cell.replicate(SIDE_PX // CELL_PX, SIDE_PX // CELL_PX)
places = [(256 + CELL_PX * (i * 37 % 64), 256 + CELL_PX * (i * 11 // 64 % 64)) for i in range(400)]
for name, options in FORMATS.items():
    with tempfile.TemporaryDirectory() as folder:
        slide.write_to_file(f"{folder}/{name}", **options)
        rows = [f'{i},disc,{name},Circle,"[{x},{y},60]"' for i, (x, y) in enumerate(places)]
        Path(folder, "report.csv").write_text("\n".join(["annotation_id,label_name,filename,shape_name,points", *rows]))
        command = [sys.executable, "-m", "plankwatch", "cutouts", "report.csv", ".", "--output", "out"]
        with subprocess.Popen(command, cwd=folder) as process:
            _, status, usage = os.wait4(process.pid, 0)
        print(f"{name}: {'failed' if status else f'{usage.ru_maxrss * 1024 / 1e6:.0f} MB'}")
