"""A workflow from a real kernel runs in a new process, in another folder, on other data."""

import json
import shutil
import subprocess
import sys

import pytest

from jupyflow import demo

CELLS = [
    """
import dataclasses, enum
import numpy as np
from scipy import ndimage
import jupyflow as jf
from jupyflow.nodes import image
import lab
%load_ext jupyflow
""",
    """%%time
class Side(enum.Enum):
    INSIDE = 1
    AROUND = 2

    def of(self, masks):
        return masks[self]
""",
    """
@dataclasses.dataclass
class Ring:
    width: int = 3

SMALLEST = 30

def segment(dna, sigma):
    if sigma < 0:
        display(open("nowhere").read())
    return image.label(image.threshold(ndimage.gaussian_filter(dna, sigma)), min_size=SMALLEST)

def gfp_ratio(nuclei, gfp, ring):
    masks = {Side.INSIDE: nuclei > 0, Side.AROUND: lab.around(nuclei > 0, ring.width)}
    return float(gfp[Side.INSIDE.of(masks)].mean() / gfp[masks[Side.AROUND]].mean())
""",
    """%%workflow plate
def divide(picture, flat):
    return picture / flat
folder = flow.param("folder", "plate")
raw = flow.files("{well}_{stain}.tif", root=folder).then(image.read)
fixed = raw.then(divide, flat=flow.files("flats/{stain}.tif", root=folder).then(image.read))
nuclei = fixed.where(stain="dna").then(segment, sigma=jf.sweep(1, 2))
ratio = nuclei.then(gfp_ratio, gfp=fixed.where(stain="gfp"), ring=Ring())
dose = ratio.annotate("plate/doses.csv").group(by="dose").then(lambda ratios: np.mean(ratios))
""",
    """
import warnings
with warnings.catch_warnings(action="error"):
    plate.save("plate.jflow")
    open("plate.py", "w").write(plate.to_code())
""",
]
LAB = """from scipy import ndimage
def around(inside, width):
    return ndimage.binary_dilation(inside, iterations=width) & ~inside
"""
RUN = """
import json, runpy, jupyflow as jf
flows = jf.load("colleague/plate.jflow"), runpy.run_path("plate.py")["flow"]
first = [flows[0]["dose"].run(scheduler, workers=1) for scheduler in ("processes", "serial")]
import os; os.chdir("colleague")
second = flows[1]["dose"].run().values
print(json.dumps([first[0].values, second, int(first[1].report.computed.sum())]))
"""


def test_the_plate_workflow_outlives_its_kernel(tmp_path):
    from jupyter_client.manager import run_kernel

    (mine := tmp_path / "mine").mkdir()
    (mine / "lab.py").write_text(LAB)
    with run_kernel(kernel_name="python3", cwd=str(mine)) as client:
        for cell in CELLS:
            reply = client.execute(cell, reply=True, timeout=120)["content"]
            assert reply["status"] == "ok", reply.get("evalue")
    plate = demo.make_plate(tmp_path / "colleague" / "plate", rows="C")
    shutil.move(mine / "plate.jflow", plate.parent)
    shutil.move(mine / "plate.py", tmp_path)
    shutil.rmtree(mine)
    shown = subprocess.check_output([sys.executable, "-c", RUN], cwd=tmp_path)
    from_file, from_code, computed_again = json.loads(shown)
    expected = demo.workflow(plate, cache=False)["mean"].run("serial").values
    assert from_file == from_code == pytest.approx(expected)
    assert computed_again == 0
