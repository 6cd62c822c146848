import json
from dataclasses import asdict
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isn_dask as isn
from isn_dask.preparation.steps import Preparation, learn
from isn_dask.schema import as_samples

BATCH = list("abcabcaaba")


def stored(name):
    return pd.read_csv(Path(__file__).parent / f"answers/{name}.csv", index_col=0)


@pytest.fixture(params=["memory", "lazy"])
def prepare(request, monkeypatch):
    monkeypatch.setattr("isn_dask.preparation.bands._BAND", 100)
    monkeypatch.setattr("isn_dask.blocks.resources.Budget.spare", lambda _: 30_000)

    def run(frame, **options):
        lazy, before = request.param == "lazy", frame.copy()
        data = as_samples(frame).chunk(sample=4, feature=60) if lazy else frame
        result = isn.prepare(data, **options)
        assert bool(result.chunks) == lazy
        pd.testing.assert_frame_equal(frame, before)
        return result

    return run


def test_counts_match_edger(prepare):
    counts, size = stored("counts"), stored("tmm")["size"]
    expected = counts.div(size / np.exp(np.log(size).mean()), axis=0)
    assert_allclose(prepare(counts, normalize="counts"), expected, rtol=1e-10)
    few = ["g001", "g020"]  # the depth still comes from every feature
    logs = prepare(counts, normalize="counts", log=True, features=few)
    assert_allclose(logs, np.log2(expected[few] + 1), rtol=1e-10)


def test_sparse_counts_lose_their_depth():
    rng = np.random.default_rng(0)
    depth = np.exp(rng.normal(0, 0.8, 60))
    counts = rng.poisson(np.outer(depth, np.exp(rng.normal(-2, 1.5, 2000))))
    counts[0] = 0
    result = isn.prepare(counts, normalize="counts")
    totals = result.values.sum(axis=1)
    assert totals[0] == 0
    assert_allclose(totals[1:], totals[1])
    assert "nothing to normalise in 1 sample: '0'" in result.attrs["notes"][0]


def test_medians_divide_intensities_and_shift_logs(prepare):
    intensities, expected = stored("intensities"), stored("medians")
    assert_allclose(prepare(intensities, normalize="median"), expected, rtol=1e-10)
    zeros = prepare(intensities.fillna(0), normalize="median", log=True)
    assert_allclose(zeros, np.log2(expected.fillna(0) + 1), rtol=1e-10)
    for logs in (np.log2(intensities), np.log2(intensities) - 17):
        medians = logs.median(axis=1)
        assert_allclose(
            prepare(logs, normalize="median"), logs.sub(medians - medians.mean(), axis=0)
        )


@pytest.mark.parametrize("log", [False, True])
def test_centred_log_ratios(prepare, log):
    counts = stored("counts").astype(float)
    counts.iloc[2, 3] = np.nan
    logs = np.log(counts.replace(0, 0.5))
    expected = logs.sub(logs.mean(axis=1), axis=0)
    assert_allclose(prepare(counts, normalize="clr", log=log), expected, atol=1e-12)


def test_batches_match_limma(prepare):
    intensities, expected = stored("intensities"), stored("without_batches")
    batch = pd.Series(BATCH, intensities.index)[::-1]
    result = prepare(intensities, log=True, batch=batch).to_pandas()
    assert_allclose(result.iloc[:, :-1], expected.iloc[:, :-1], rtol=1e-10)
    # A batch lacks the last feature, whose level in limma then depends on the batches' names.
    assert_allclose(result - result.mean(), expected - expected.mean(), atol=1e-9)
    top = prepare(intensities, log=True, batch=batch, top_variable=5)
    assert set(top.indexes["feature"]) == set(expected.var().nlargest(5).index)


def test_batches_of_counts_are_removed_from_logs():
    logs = isn.prepare(stored("counts"), normalize="counts", log=True)
    result = isn.prepare(stored("counts"), normalize="counts", batch=BATCH)
    assert_allclose(result, isn.prepare(logs, batch=BATCH))


@pytest.mark.parametrize("normalize", [None, "counts", "median", "clr"])
@pytest.mark.parametrize("thinning", [1, 30])
def test_a_saved_preparation_treats_each_patient_alone(normalize, thinning):
    counts = stored("counts") // thinning
    options = {"normalize": normalize, "log": True, "top_variable": 30}
    learnt, prepared = learn(counts, batch=BATCH, **options)
    arrays = {k: v for k, v in asdict(learnt).items() if isinstance(v, np.ndarray)}
    plain = json.dumps({k: v for k, v in asdict(learnt).items() if k not in arrays})
    assert all(array.dtype == float for array in arrays.values())
    again = Preparation(**json.loads(plain), **arrays)
    for row in range(len(counts)):
        alone = again.apply(counts.iloc[[row], ::-1].assign(extra=5), batch=BATCH[row : row + 1])
        assert_array_equal(alone, prepared[[row]])
    assert_allclose(
        learn(counts[::-1], batch=BATCH[::-1], **options)[1][::-1], prepared, atol=1e-12
    )


@pytest.mark.parametrize("scale", [1, 0.01])
def test_absent_features_hardly_move_a_new_patient(scale, caplog):
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(rng.poisson(scale * np.exp(rng.normal(3, 1, 4000)), (20, 4000)))
    learnt, prepared = learn(counts, normalize="counts")
    assert learnt.scaling == ("tmm" if scale == 1 else "depth")
    half = learnt.apply(counts.iloc[:, :2000])
    assert half[:, 2000:].isnull().all()
    assert_allclose(half[:, :2000], prepared[:, :2000], rtol=0.1)
    assert "2,000 absent features" in caplog.text


def test_logs_of_logs_are_reported():
    counts = stored("counts")
    shares = counts.div(counts.sum(axis=1), axis=0)
    for table, said in ((np.log2(counts + 1), True), (counts, False), (counts.clip(0, 2), False)):
        assert ("look like logs" in isn.prepare(table, log=True).attrs["notes"][0]) == said
    for table in (shares, (100 * shares).clip(0, 39)):
        assert "Scaled" in isn.prepare(table, normalize="median").attrs["notes"][0]


def test_a_lazy_table_keeps_its_chunks():
    data = as_samples(stored("counts")).chunk(sample=3, feature=60)
    assert isn.prepare(data, normalize="counts", batch=BATCH).chunks == data.chunks
    with dask.config.set(scheduler=pytest.fail):
        isn.prepare(data, features=["g001"], top_variable=5)


def test_refusals():
    counts = stored("counts")
    batch = pd.Series(BATCH, counts.index)
    learnt = learn(counts, log=True, batch=batch)[0]
    for call, message in [
        (lambda: isn.prepare(counts, normalize="tmm"), "'counts', 'median', 'clr'"),
        (lambda: isn.prepare(counts - 1, normalize="counts"), "at least 0.*median"),
        (lambda: isn.prepare(counts - 1, normalize="clr"), "at least 0"),
        (lambda: isn.prepare(counts * 0, normalize="counts"), "no value above 0"),
        (lambda: isn.prepare(counts.replace(0, -np.inf), normalize="median"), "infinite"),
        (lambda: isn.prepare(counts, batch=batch[1:]), "no batch for 1 sample: 's01'"),
        (lambda: isn.prepare(counts, batch=[*BATCH[:-1], "z"]), "'s10' alone in 'z'"),
        (lambda: isn.prepare(counts, batch=BATCH[1:]), "9 values"),
        (lambda: learnt.apply(counts, batch=batch.replace("c", "d")), "no batch 'd'.*'s03'"),
        (lambda: learnt.apply(counts - 1), "at least 0"),
        (lambda: learnt.apply(counts.T), "none of the cohort's features"),
    ]:
        with pytest.raises(isn.InputError, match=message):
            call()
