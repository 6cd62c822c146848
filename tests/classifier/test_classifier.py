"""New patients, through `Subtypes.classifier`, `predict` and the command line."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import isn_dask as isn
from isn_dask.cli import main
from isn_dask.io.text import write_table

COHORT = isn.simulate.cohort(130, 120, correlation=0.7)
TRUTH = COHORT.subtypes
OFFSETS = 1.5 * (TRUTH.to_numpy()[:, None] == [1, 2, 3] * 40)
TABLES = {name: table + OFFSETS for name, table in COHORT.tables.items()}
KNOWN, NEW = ({name: t[rows] for name, t in TABLES.items()} for rows in (slice(90), slice(90, 130)))


@pytest.fixture(scope="module")
def classifier():
    return isn.subtype(KNOWN, stability=False).classifier


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def read(path):
    return pd.read_csv(path, sep="\t", index_col=0)


@pytest.mark.parametrize("scaffold", [None, COHORT.scaffold], ids=["dense", "scaffold"])
@pytest.mark.parametrize("fusion", [None, "snf"])
def test_subtypes_of_wiring_are_predicted_from_tables(scaffold, fusion, tmp_path):
    nets = {name: isn.networks(table[:90], scaffold) for name, table in COHORT.tables.items()}
    result = isn.subtype(nets, fusion=fusion, n_clusters=3, stability=False, markers=0)
    new = {name: table[90:] for name, table in COHORT.tables.items()}
    found = result.classifier.predict(new).table
    assert isn.clustering.ari(pd.concat([result.labels, found["subtype"]]), TRUTH) > 0.95
    result.classifier.save(tmp_path / "model")
    assert isn.load_classifier(tmp_path / "model").predict(new).table.equals(found)


def test_a_patient_gets_the_same_result_alone_as_in_a_batch():
    def predicted(rows):
        nets = isn.networks(COHORT.tables["rna"].iloc[np.r_[:30, rows]], COHORT.scaffold)
        return isn.predict(nets, TRUTH[:30]).table

    alone = pd.concat(predicted(row) for row in range(30, 34))
    pd.testing.assert_frame_equal(alone, predicted(np.arange(30, 130))[:4])


def test_patients_may_lack_views_and_features(classifier):
    whole = classifier.predict(NEW)
    assert isn.clustering.ari(whole.labels, TRUTH[90:]) == 1
    assert whole.table["outside"].sum() <= 1
    part = classifier.predict({"rna": NEW["rna"].iloc[:25, :50:-1], "protein": NEW["protein"][20:]})
    assert part.labels.equals(whole.labels)
    assert part.table["outside"].sum() <= 2
    assert any("51 absent features" in text for text in part.notes)
    with pytest.raises(isn.InputError, match="views 'rna', 'protein', not 'dna'"):
        classifier.predict({"dna": NEW["rna"]})
    with pytest.raises(isn.InputError, match="rna: The table has none of the cohort's features"):
        classifier.predict({"rna": NEW["rna"].add_prefix("x")})


def test_a_shifted_batch_gets_no_confidence_until_it_is_centred(classifier):
    shift = np.random.default_rng(0).normal(size=120)
    moved = classifier.predict({"rna": NEW["rna"] + 0.7 * shift})
    assert moved.table["outside"].mean() > 0.9
    assert not moved.table.loc[moved.table["outside"], "confidence"].any()
    assert any("--centre" in text for text in moved.notes)
    assert classifier.predict({"rna": NEW["rna"][:1] + 2 * shift}).table["outside"].all()
    centred = classifier.predict({"rna": NEW["rna"] + 5 * shift}, centre=True)
    assert centred.labels.equals(classifier.predict(NEW).labels)
    assert centred.table["outside"].sum() <= 1
    one_subtype = NEW["rna"][TRUTH[90:] == 1]
    assert classifier.predict({"rna": one_subtype}).table["outside"].sum() <= 1


@pytest.mark.parametrize("effect", [0, 0.25])
def test_accuracy_and_confidence_hold_on_new_patients(effect):
    def trial(rng):
        classes = pd.Series(rng.integers(2, size=700))
        table = pd.DataFrame(rng.normal(size=(700, 60)) + effect * classes.to_numpy()[:, None])
        result = isn.predict(isn.networks(table), classes[:200])
        right = (result.labels.to_numpy() == classes[200:]).mean()
        return right, result.details.accuracy, result.table["confidence"].mean()

    right, *claimed = np.mean([trial(np.random.default_rng(seed)) for seed in range(6)], axis=0)
    assert right == pytest.approx(0.8 if effect else 0.5, abs=0.03)
    assert claimed == pytest.approx([right, right], abs=0.04)


def test_one_subtype_still_tells_who_lies_outside():
    rna = COHORT.tables["rna"]
    classifier = isn.subtype(rna[:90], n_clusters=1).classifier
    assert classifier.predict(rna[90:]).table["subtype"].eq(1).all()
    assert classifier.predict(rna[90:] + 3).table["outside"].all()


def test_settings_of_the_published_methods_imply_them():
    result = isn.predict(TABLES, TRUTH[:90], neighbors=10)
    assert result.parameters["prediction"]["method"] == "propagation"
    with pytest.raises(isn.InputError, match="rules out 'sigma'"):
        isn.predict(TABLES, TRUTH[:90], sigma=0.5, centre=True)


def test_a_file_is_not_replaced_unasked_and_a_bad_one_is_refused(classifier, tmp_path):
    classifier.save(path := tmp_path / "model.npz")
    with pytest.raises(isn.StoreError, match="exists"):
        classifier.save(path)
    whole, parts = path.read_bytes(), dict(np.load(path))
    for content in (b"", b"text", whole[:-40], whole[:900] + bytes(60) + whole[960:]):
        path.write_bytes(content)
        with pytest.raises(isn.InputError, match="could not be read"):
            isn.load_classifier(path)
    for content, message in [
        (parts | {"isn_dask_classifier": 2}, "format 2.*Upgrade"),
        (parts | {"array0": np.array([{}], object)}, "could not be read"),
        ({"other": 1}, "is no classifier"),
    ]:
        np.savez(path, **content)
        with pytest.raises(isn.InputError, match=message):
            isn.load_classifier(path)


@pytest.mark.parametrize(
    "options",
    [
        "--networks rna.tsv --strengths rna.tsv --batch batch.tsv",
        "--strengths rna.tsv --values rna.tsv --fusion snf --log --top-variable 80",
        "--values rna.tsv --normalize counts --batch batch.tsv --features kept.txt",
    ],
)
def test_the_command_line_freezes_its_preparation(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, batch = np.random.default_rng(0), pd.Series(["a", "b"] * 65, TRUTH.index, name="batch")
    depth = rng.uniform(1, 3 if "--log" not in options else 1.2, (130, 1))
    moved = rng.normal(size=120) * (batch == "a").to_numpy()[:, None] * ("--batch" in options)
    counts = (depth * 2 ** (TABLES["rna"] + moved - 5)).round()
    for name, table in {"rna": counts[:90], "new": counts[90:].T, "batch": batch}.items():
        write_table(table, f"{name}.tsv")
    Path("kept.txt").write_text("\n".join(counts.columns[:100]))
    job = f"subtype {options} --samples-in rows -k 3 --no-stability --save-classifier"
    assert "accuracy" in run(f"{job} model.npz -o out")
    assert "model.npz exists" in run(f"{job} model.npz -o again", 1)
    assert "is an input" in run(f"{job} rna.tsv -o again --overwrite", 1)
    assert not Path("again").exists()
    Path("rna.tsv").unlink()

    given = "--batch batch.tsv" * ("--batch" in options)
    run(f"predict --classifier model.npz --new rna new.tsv {given} -o out")
    found = read("out/predictions.tsv")
    planted = pd.crosstab(read("out/subtypes.tsv")["subtype"], TRUTH).idxmax(axis=1)
    assert (found["subtype"].map(planted) == TRUTH[90:]).mean() > 0.95
    assert found["outside"].sum() <= 2
    assert json.loads(Path("out/predictions.json").read_text())["model"]["accuracy"] > 0.95
    Path("new.tsv").rename("rna.tsv")
    run(f"predict --classifier model.npz --values rna.tsv {given} -o named")
    assert read("named/predictions.tsv").equals(found)
    with np.load("model.npz") as held:
        assert TRUTH.index[0].encode() not in held["json"].tobytes()
        rows = [own for own in held.values() if own.shape == (120,)]
        assert not any((counts.to_numpy() == own).all(axis=1).any() for own in rows)


def test_two_patients_from_a_shifted_batch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = pd.Series([1] * 4 + [2] * 4, [f"k{i}" for i in range(8)], name="subtype")
    noise = np.random.default_rng(0).normal(0, 0.15, (8, 4))
    known = pd.DataFrame(
        6 + np.outer(2 * labels - 3, [1, -1, 1, 1]) + noise, labels.index, [*"ABCD"]
    )
    new = (known[::4] + 3).set_axis(["n1", "n2"])
    for name, table in {"known": known, "new": new, "labels": labels}.items():
        write_table(table.rename_axis("sample"), f"{name}.tsv")
    job = "predict --values known.tsv --new known new.tsv --labels labels.tsv"
    run(f"{job} -o out")
    assert read("out/predictions.tsv")["confidence"].tolist() == [0, 0]
    run(f"{job} --centre -o centred")
    assert read("centred/predictions.tsv")["subtype"].tolist() == [1, 2]
