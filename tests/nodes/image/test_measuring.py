"""Measurements, scores and ROIs, against scikit-image and against slow, plain versions."""

import zipfile

import numpy as np
import pytest
import roifile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage import measure

from jupyflow import InputError
from jupyflow.nodes import image

NUMBERS = st.sampled_from([0, 0, 1, 2, 7, 255])
LABELS = arrays("uint8", (6, 7), elements=NUMBERS)


@settings(max_examples=40)
@given(arrays("uint8", st.sampled_from([(6, 7), (3, 4, 5)]), elements=NUMBERS))
def test_measurements_are_those_of_each_objects_pixels(labels):
    light = np.random.default_rng(0).integers(-128, 128, labels.shape, dtype="int8")
    table = image.measure(labels, light, median=True)
    assert table["label"].tolist() == sorted({*labels.flat} - {0})
    for line in table.to_dict("records"):
        inside = labels == line.pop("label")
        folds = (np.mean, np.sum, np.min, np.max, np.std, np.median)
        expected = [
            inside.sum(),
            *np.argwhere(inside).mean(0),
            *(f(light[inside] / 1) for f in folds),
        ]
        assert list(line.values()) == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(30, 40), (8, 20, 20)])
def test_shapes_in_microns_are_scikit_images(shape):
    noise = np.random.default_rng(0).random(shape)
    labels = image.label(image.smooth(noise, 1.5, in_3d=True) > 0.53, min_size=12)
    names = {"area" if len(shape) == 2 else "volume": "area"}
    names |= {"major_axis": "axis_major_length", "minor_axis": "axis_minor_length"}
    if len(shape) == 2:
        names |= {
            "perimeter": "perimeter_crofton",
            "eccentricity": "eccentricity",
            "solidity": "solidity",
        }
    expected = measure.regionprops_table(
        labels, None, names.values(), spacing=(2, 0.5, 0.5)[-len(shape) :]
    )
    table = image.measure(labels, image.set_pixel_size(noise, 0.5, z=2), "microns", shape=True)
    assert len(table) > 1
    for ours, theirs in names.items():
        assert np.allclose(table[ours], expected[theirs]), ours


def test_channels_are_columns_and_time_points_are_lines():
    movie = image.name_axes(np.arange(12).reshape(2, 2, 1, 3), "TCYX", ["dna", "gfp"])
    table = image.measure(np.array([[1, 0, 2]]), movie, prefix="n_")
    assert table[["T", "label", "n_mean_dna", "n_mean_gfp"]].values.tolist() == [
        [0, 1, 0, 3], [0, 2, 2, 5], [1, 1, 6, 9], [1, 2, 8, 11],
    ]  # fmt: skip
    each = image.measure(image.label(movie > 3), movie)
    assert each[["T", "C", "mean"]].values.tolist() == [
        [0, "gfp", 4.5],
        [1, "dna", 7],
        [1, "gfp", 10],
    ]


def test_an_image_with_no_objects_gives_the_same_columns_and_types():
    light = np.ones((5, 5))
    empty, full = (image.measure(n * light, light, shape=True, median=True) for n in (0, 1))
    assert len(empty) == 0 and empty.dtypes.equals(full.dtypes)
    assert np.isnan(image.intensity(light, 0 * light)) and image.count(0 * light) == 0
    assert np.isnan(list(image.colocalise(light, light, 0 * light).values())).all()


def test_huge_numbers_need_no_huge_table():
    labels = np.array([[2**40, 0, 3]])
    assert image.measure(labels)["label"].tolist() == [3, 2**40] and image.count(labels) == 2


@settings(max_examples=60)
@given(LABELS, LABELS, st.sampled_from([0.5, 0.7]))
def test_scores_and_parents_follow_the_overlap_of_each_pair(labels, others, iou):
    truth = np.where(np.arange(7) < 4, labels, others)
    ours, theirs = ({n: each == n for n in np.unique(each) if n} for each in (labels, truth))
    matched = sum(
        (a & b).sum() > iou * (a | b).sum() for a in ours.values() for b in theirs.values()
    )
    found = image.score(labels, truth, iou)
    assert (found["found"], found["true"], found["matched"]) == (len(ours), len(theirs), matched)
    parents = [np.bincount(truth[a & (truth > 0)], minlength=1).argmax() for a in ours.values()]
    assert image.relate(labels, truth)["parent"].tolist() == parents
    assert image.count_within(truth, labels)["children"].tolist() == [*map(parents.count, theirs)]


def test_colocalisation_is_scikit_images():
    a, b = np.random.default_rng(0).integers(0, 255, (2, 9, 9), dtype="uint8")
    expected = (
        measure.pearson_corr_coeff(a, b)[0],
        *(measure.manders_coloc_coeff(*pair) for pair in ((a, b > 50), (b, a > 100))),
    )
    assert list(image.colocalise(a, b, None, 100, 50).values()) == pytest.approx(expected)


@settings(max_examples=25)
@given(arrays("uint8", st.sampled_from([(6, 7), (2, 5, 5)]), elements=NUMBERS))
def test_labels_come_back_from_a_file_of_rois_with_their_holes(tmp_path_factory, labels):
    path = tmp_path_factory.mktemp("rois") / "a.zip"
    image.write_rois(path, image.labels_to_rois(labels))
    rois = image.read_rois(path)
    numbers = np.array([0, *(int(roi.name) for roi in rois)])
    drawn = image.rois_to_labels(rois, image.set_pixel_size(labels, 1))
    assert np.array_equal(numbers[drawn], labels)


def test_each_kind_of_roi_covers_its_pixels(tmp_path):
    kinds, box = roifile.ROI_TYPE, {"left": 10, "top": 5, "right": 30, "bottom": 15}
    points = roifile.ImagejRoi.frompoints([[1, 2], [4, 2]], t=1)
    points.roitype = kinds.POINT
    stored = [
        roifile.ImagejRoi(roitype=kinds.RECT, **box),
        roifile.ImagejRoi(roitype=kinds.RECT, rounded_rect_arc_size=4, **box),
        roifile.ImagejRoi(roitype=kinds.OVAL, **box),
        roifile.ImagejRoi(roitype=kinds.LINE, x1=0, y1=1, x2=8, y2=1),
        points,
    ]
    with zipfile.ZipFile(tmp_path / "a.ZIP", "w") as archive:
        archive.writestr("__MACOSX/._0.roi", "no ROI")
        for number, roi in enumerate(stored):
            archive.writestr(f"set/{number}.roi", roi.tobytes())
    movie = image.name_axes(np.ones((2, 20, 40)), "TYX")
    table = image.measure_rois(image.read_rois(tmp_path / "a.ZIP"), movie)
    assert table.query("T == 1")[["area", "y", "x"]].values.tolist() == [
        [200, 9.5, 19.5], [196, 9.5, 19.5], [160, 9.5, 19.5], [9, 1, 4], [2, 2, 2.5],
    ]  # fmt: skip
    assert table.query("T == 0")["name"].tolist() == ["0", "1", "2", "3"]
    stored[0].tofile(tmp_path / "box.roi")
    with pytest.raises(InputError, match=r"'box'\) covers no pixel"):
        image.measure_rois(image.read_rois(tmp_path / "box.roi"), np.ones((4, 4)))
    (tmp_path / "cut.zip").write_bytes((tmp_path / "a.ZIP").read_bytes()[:200])
    with pytest.raises(InputError, match=r"cut\.zip cannot be read"):
        image.read_rois(tmp_path / "cut.zip")


def test_real_rois_that_overlap_and_share_a_name_are_all_measured(shared_data):
    rois = image.read_rois(shared_data / "formats" / "measure_intensities_imagej_rois.zip")
    assert [len(roi.outlines[0]) for roi in rois] == [7, 7, 13, 11, 8, 12]
    assert rois[0].outlines[0][1].tolist() == [41.75, 29.75]
    blank = np.ones((45, 60))
    table = image.measure_rois(rois, blank)
    assert table["name"].tolist().count("0019-0020") == 2
    centres = np.argwhere(blank)[:, ::-1] + 0.5
    areas = [measure.points_in_poly(centres, roi.outlines[0]).sum() for roi in rois]
    assert table["area"].tolist() == pytest.approx(areas, abs=4)  # for centres on an outline
    with pytest.raises(InputError, match="overlap"):
        image.rois_to_labels(rois, blank)
    assert image.count(image.rois_to_labels(rois, blank, overlap="smallest")) == 6


def test_a_spline_roi_covers_its_curve_and_not_the_polygon_of_its_points(tmp_path):
    turn = np.arange(6) * np.pi / 3
    stored = roifile.ImagejRoi.frompoints(50 + 40 * np.column_stack([np.cos(turn), np.sin(turn)]))
    stored.roitype = roifile.ROI_TYPE.POLYGON
    stored.options |= roifile.ROI_OPTIONS.SPLINE_FIT
    stored.tofile(tmp_path / "round.roi")
    table = image.measure_rois(image.read_rois(tmp_path / "round.roi"), np.ones((100, 100)))
    assert table["area"].item() == pytest.approx(np.pi * 40**2, rel=0.01)
