"""Controls, hits and dose responses, and the whole way on a real plate."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import jupyflow as jf
from jupyflow.nodes import common, image, plates, table

ONE = {"treatment": ["DMSO", "dmso", "DMSO", "max", "max", "x"], "value": [1, 2, 6, 22, 24, 13]}
TWO = pd.concat(pd.DataFrame(ONE | {"Plate": n, "value": np.dot(ONE["value"], n)}) for n in (1, 10))
DOSES = np.repeat([0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30], 2)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("percent", [50, 50]),
        ("fold", [13 / 3] * 2),
        ("difference", [10, 100]),
        ("z", [10 / 7**0.5] * 2),
        ("robust z", [11 / 1.4826] * 2),
    ],
)
def test_each_plate_is_normalised_to_its_own_controls(method, expected):
    found = plates.normalise(TWO, positive="max", method=method)
    assert found["normalised"].iloc[[5, 11]].tolist() == pytest.approx(expected)


def test_plates_are_pooled_only_when_asked():
    assert plates.normalise(TWO, method="difference", by=[])["normalised"].iloc[0] == 1 - 16.5


@pytest.mark.parametrize(
    ("labels", "negative"),
    [([None, "", "x"], ""), ([-1, -1, 0], "-1"), (["01", "01", "02"], 1), ([0.0, 0.0, 1.0], 0)],
)
def test_controls_may_be_blanks_or_numbers_in_any_spelling(labels, negative):
    wells = {"treatment": labels, "value": [1, 3, 8]}
    assert plates.normalise(wells, negative=negative, method="fold")["normalised"][2] == 4


@pytest.mark.parametrize(
    ("wells", "options", "message"),
    [
        (TWO, {}, "needs positive controls"),
        (TWO, {"positive": "maxx"}, "Plate=1: 0 wells.*Did you mean 'max'"),
        (TWO.iloc[:7], {"method": "z"}, "Plate=10: 1 well .* takes 2"),
        (TWO.assign(value=np.nan), {"method": "fold"}, "too few controls"),
        (TWO.assign(value=0.1), {"method": "z"}, "Plate=1 set no scale"),
        (TWO.assign(value=0.1), {"positive": "max"}, "set no scale"),
        (TWO, {"method": "percnt"}, "Did you mean 'percent'"),
    ],
)
def test_controls_that_set_no_scale_are_an_error(wells, options, message):
    with pytest.raises(jf.InputError, match=message):
        plates.normalise(wells, **options)


def test_z_prime_takes_the_spread_of_a_sample_whichever_control_is_higher():
    expected = 1 - 3 * (7**0.5 + 2**0.5) / 20
    assert plates.z_prime(TWO, positive="max")["z_prime"].tolist() == pytest.approx([expected] * 2)
    swapped = plates.z_prime(ONE, negative="max", positive="DMSO", robust=True)
    assert swapped["z_prime"][0] == pytest.approx(1 - 3 * 2 * 1.4826 / 21)


def test_hits_come_strongest_first_from_both_sides():
    wells = {"treatment": list("abcdef"), "normalised": [4, -9, 3, np.nan, 5, 20]}
    assert list(plates.hits(wells, above=3, below=-3, leave_out=["F"]).treatment) == list("bea")
    with pytest.raises(jf.InputError, match="needs a limit"):
        plates.hits(wells)


def test_wells_are_named_from_any_spelling():
    assert list(plates.name_wells({"WELL": ["b3", "r16c24"]})["well"]) == ["B03", "P24"]
    assert list(plates.name_wells({"r": [2, 1], "c": ["03", "1"]}, ["r", "c"]).well) == [
        "B03",
        "A01",
    ]
    with pytest.raises(jf.InputError, match="Row 0, column 1 is no well"):
        plates.name_wells({"row": [0], "column": [1]})


def logistic(dose, bottom, top, power, hill):
    return bottom + (top - bottom) / (1 + (10**power / np.maximum(dose, 1e-60)) ** hill)


@settings(max_examples=60)
@given(
    st.sampled_from([-1.3, -0.8, -0.2, 0.3, 0.7]),
    st.sampled_from([-2, -1, 0.8, 1, 2]),
    st.sampled_from([1e-6, 1, 1e6]),
    st.integers(0, 99),
)
def test_a_fit_is_as_good_as_one_that_starts_from_the_truth(power, hill, scale, seed):
    truth = (10, 90, power, hill)
    y = logistic(DOSES, *truth) + np.random.default_rng(seed).normal(0, 3, len(DOSES))
    best, covariance = optimize.curve_fit(logistic, DOSES, y, truth)
    found = plates.fit_dose_response({"dose": DOSES / scale, "value": y * scale}).iloc[0]
    ours = (found.bottom / scale, found.top / scale, np.log10(found.ec50 * scale), found.hill)
    assert ours == pytest.approx(tuple(best), rel=2e-3, abs=5e-3)
    margin = stats.t.ppf(0.975, len(y) - 4) * covariance[2, 2] ** 0.5
    assert np.log10(found.ec50_high / found.ec50) == pytest.approx(margin, rel=0.02)


def test_fixed_levels_decide_a_curve_that_the_doses_cover_in_part():
    wells = {"dose": DOSES, "value": logistic(DOSES, 0, 100, 2, -1)}
    found = plates.fit_dose_response(wells, bottom=0, top=100).iloc[0]
    assert (found.ec50, found.hill) == pytest.approx((100, -1))
    assert found.note == "outside the doses"


def test_a_step_between_two_doses_has_its_ec50_there():
    values = 100 * (DOSES > 0.5) + np.random.default_rng(0).normal(0, 5, (30, len(DOSES)))
    wells = {
        "k": np.repeat(range(30), len(DOSES)),
        "dose": np.tile(DOSES, 30),
        "value": values.ravel(),
    }
    assert plates.fit_dose_response(wells, by="k")["ec50"].between(0.3, 1).all()


def test_points_that_decide_no_curve_get_blanks_and_a_reason():
    noise = np.random.default_rng(1).normal(size=len(DOSES))
    curves = {
        "flat": {"dose": DOSES, "value": 5.0},
        "noise": {"dose": DOSES, "value": noise},
        "short": {"dose": [1, 1, 2, 2, 3, np.nan], "value": range(6)},
    }
    wells = pd.concat(pd.DataFrame(curve).assign(drug=name) for name, curve in curves.items())
    found = plates.fit_dose_response(wells, by="drug")
    assert found["note"].tolist() == ["no response", "no response", "too few doses"]
    assert found[["ec50", "hill", "top"]].isna().all(axis=None)
    with pytest.raises(jf.InputError, match="has -6, which is no concentration"):
        plates.fit_dose_response({"dose": [-6], "value": [1]})


def test_library_nodes_alone_give_the_reference_values_of_a_real_plate(shared_data, uncached):
    folder = shared_data / "bbbc013"
    raw = uncached.files("Channel{channel}-*-{Row}-{Column}.tif", root=folder).then(image.read)
    flats = uncached.files("Channel{channel}ILLUM.mat", root=folder).then(image.read)
    fixed = raw.then(image.correct_flat, flat=flats)
    gfp, mask = (
        fixed.where(channel=1),
        fixed.where(channel=2).then(image.smooth).then(image.threshold),
    )
    nuclei = mask.then(image.fill_holes).then(image.label, min_size=30)
    inside, around = (gfp.then(image.intensity, m) for m in (nuclei, nuclei.then(image.ring)))
    ratios = inside.then(common.arithmetic, around, "divide")
    wells = ratios.annotate(uncached.add(plates.read_map, folder / "1049_Metadata.csv")).group()
    outputs = (
        nuclei.then(image.count).group().then(table.pivot, "Row", "Column"),
        wells.then(table.pivot, "Row", "SBS_Doses"),
        wells.then(plates.z_prime, controls="SBS_Controls", negative=-1, positive=1),
        wells.then(plates.fit_dose_response, "SBS_Doses", doses_are="logarithms"),
    )
    tables = uncached.run(*outputs, scheduler="serial").values()
    counts, by_dose, quality, curve = (found.values[0] for found in tables)

    assert counts.iloc[:, 1:].to_numpy().tolist() == [
        [295, 197, 216, 186, 180],
        [159, 203, 192, 175, 154],
    ]
    reference = np.array(
        [
            [0.731839, 0.726686, 1.413376, 3.463108, 3.531547],
            [0.630556, 0.745327, 1.477815, 2.887044, 3.232622],
        ]
    )
    np.testing.assert_allclose(by_dose[["0", "2", "4", "6", "10"]], reference, atol=1e-6)
    mean, std = reference.mean(axis=0), reference.std(axis=0, ddof=1)
    z_prime = 1 - 3 * (std[0] + std[-1]) / (mean[-1] - mean[0])
    assert quality["z_prime"][0] == pytest.approx(z_prime, abs=1e-5)
    steps = 10.0 ** np.tile([0, 2, 4, 6, 10], 2)
    best, _ = optimize.curve_fit(logistic, steps, reference.ravel(), (0.7, 3.4, 5, 1))
    assert list(curve.loc[0, ["bottom", "top", "ec50", "hill"]]) == pytest.approx(best, rel=1e-3)
