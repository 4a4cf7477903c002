"""Whole analyses, from files to files."""

import numpy as np
import pytest

import jupyflow as jf


@pytest.fixture
def flow():
    return jf.Workflow(cache=False)


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def read(path):
    return path.read_text()


def test_names_come_out_as_typed_through_sheets_saves_and_paths(flow, tmp_path):
    make(tmp_path, "01.txt", "1E3.txt", "NA.txt")
    (tmp_path / "map.csv").write_text("well,gene\n01,MARCH1\n1E3,007\nNA,None\n")
    out = flow.files("{well}.txt", root=tmp_path).then(read).annotate(tmp_path / "map.csv")
    saved = jf.load_table(out.run().save(tmp_path / "saved.csv"))
    assert [(*row.annotations.values(),) for row in saved] == [
        ("01", "MARCH1"),
        ("1E3", "007"),
        ("NA", "None"),
    ]
    written = out.write("out/{well}-{gene}.txt", root=tmp_path).run().values
    assert [path.stem for path in written] == ["01-MARCH1", "1E3-007", "NA-None"]


@pytest.mark.parametrize("scheduler", ["serial", "threads"])
def test_odd_folders_give_their_files_in_natural_order_without_strays(flow, tmp_path, scheduler):
    folder = tmp_path / "plate [1] 5% µm"
    make(folder, "t10.tif", "t2.TIF", "t1.tif")
    make(folder, ".DS_Store", "._t1.tif", "~$t3.tif", ".ipynb_checkpoints/t1.tif")
    out = flow.files(folder / "**" / "*.tif").then(read)
    assert out.run(scheduler).values == ["t1.tif", "t2.TIF", "t10.tif"]
    make(folder, "t3.tif")
    assert out.group().then(list).run(scheduler).values[0][2] == "t3.tif"


def test_normalising_each_plate_to_its_controls_leaves_the_annotations(flow):
    lines = [
        {"#plate": plate, "#well": well, "role": role, "dose": dose, "value": plate * (dose + 1)}
        for plate in (1, 2)
        for well, role, dose in [("A1", "control", 0), ("A2", "control", 0), ("B1", "drug", 4)]
    ]
    wells = flow.table(lines)
    controls = wells.where(role="control")
    table = wells.then(np.divide, controls.group(by="plate").then(np.mean)).run()
    assert table.values == [1, 1, 5] * 2
    assert [row.annotations for row in table] == [row.annotations for row in wells.run()]
    one_plate = controls.where("plate == 1").group(by="plate").then(np.mean)
    with pytest.raises(jf.MatchError, match=r"(?s)#plate=2.*a selection removed it"):
        wells.then(np.divide, one_plate).run()


def segment(image, sigma, factor):
    from skimage import filters

    smooth = filters.gaussian(image[..., 0], sigma)
    return smooth > factor * filters.threshold_otsu(smooth)


def overlap(found, truth):
    return (found & truth).sum() / (found | truth).sum()


def test_the_best_set_of_a_sweep_is_applied_to_other_images(flow, shared_data):
    image = pytest.importorskip("jupyflow.nodes.image")
    root = shared_data / "dsb2018"
    sets = [{"sigma": 9, "factor": 1}, {"sigma": 1, "factor": 1}, {"sigma": 1, "factor": 2}]
    ids = sorted(path.name for path in root.iterdir() if path.is_dir())
    images = flow.files("{id}/image.png", root=root).then(image.read)
    masks = flow.files("{id}/masks/{mask}.png", root=root).then(image.read)
    truth = masks.group(by="id").then(np.any, axis=0)
    scores = images.where(id=ids[:3]).then(segment, jf.sweep(sets)).then(overlap, truth)
    best = scores.group().then(np.mean).top()
    applied = images.where(id=ids[3:5]).then(segment, jf.sweep(best)).named("applied")
    table = applied.run("serial")

    assert [dict(row.annotations) for row in table] == [
        {"id": id_, "set": 1, **sets[1]} for id_ in ids[3:5]
    ]
    wanted = segment(image.read(root / ids[3] / "image.png"), **sets[1])
    np.testing.assert_array_equal(table[0].value, wanted)
    assert list(table.report["computed"][["read", "segment", "applied"]]) == [5, 9, 2]


def test_write_picks_the_format_or_calls_the_writer(flow, tmp_path):
    arrays = flow.values({"../A": np.arange(3)}, key="well")
    (path,) = arrays.write("{well}.npy", root=tmp_path).run().values
    assert (path.parent, np.load(path).tolist()) == (tmp_path, [0, 1, 2])
    out = arrays.write(tmp_path / "a.xyz", writer=lambda path, value: path.write_text("own"))
    assert read(out.run().values[0]) == "own"
    with pytest.raises(jf.JupyflowError, match="writer"):
        arrays.write("{well}.xyz")


@pytest.mark.parametrize("before", [lambda o: o, lambda o: o.filter(bool), lambda o: o.split("k")])
def test_two_rows_with_one_path_write_nothing(flow, tmp_path, before):
    with pytest.raises(jf.MatchError, match=r"(?s)Two rows.*#index=0.*#index=1"):
        before(flow.values(["a", "b"]).then(list)).write("one.json", root=tmp_path).run()
    assert list(tmp_path.iterdir()) == []


def test_a_path_is_free_if_its_other_row_is_filtered_out(flow, tmp_path):
    out = flow.values(["", "b"]).filter(bool).write("one.txt", root=tmp_path)
    assert [read(path).strip() for path in out.run().values] == ["b"]


def test_a_source_of_the_run_is_never_overwritten(flow, tmp_path):
    make(tmp_path, "a.txt")
    with pytest.raises(jf.MatchError, match="which 'files' reads"):
        flow.files("{n}.txt", root=tmp_path).then(str).write("{n}.txt", root=tmp_path).run()
    (sheet := tmp_path / "map.csv").write_text("index,dose\n0,1\n")
    written = flow.values([[{"a": 1}]]).write(sheet)
    with pytest.raises(jf.MatchError, match="which 'annotate' reads"):
        written.annotate(sheet).run()
    assert (read(tmp_path / "a.txt"), read(sheet)) == ("a.txt", "index,dose\n0,1\n")
