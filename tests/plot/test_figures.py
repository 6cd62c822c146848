import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import isn_dask as isn
from isn_dask.schema import square

AWKWARD = {1: r"$\nonsense{$", 2: "_hidden", 3: "bell\x07"}


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def cohort():
    return isn.simulate.cohort(45, 20, correlation=0.9)


@pytest.fixture(scope="module")
def labels(cohort):
    return cohort.subtypes.map(AWKWARD)


@pytest.fixture(scope="module")
def nets(cohort):
    return isn.networks(cohort.tables["rna"].rename(columns=r"$\{}$".format))


def drawn(ax):
    """Render the figure, which fails on a bad formula, and give its legend's captions."""
    ax.figure.savefig(io.BytesIO(), format="svg")
    return [text.get_text() for text in ax.get_legend().get_texts()] if ax.get_legend() else []


def test_heatmap_sorts_by_group_and_hides_the_diagonal(ax):
    groups = pd.Series(["$\\b{$", "$\\a{$"] * 2, list("wxyz"))
    network = square(
        np.array([[9, 1, 5, 1], [1, 9, 1, 3], [5, 1, 9, 1], [1, 3, 1, 9.0]]), list("wxyz")
    )
    assert isn.plot.heatmap(network, groups[::-1], ax=ax) is ax
    expected = [[0, 3, 1, 1], [3, 0, 1, 1], [1, 1, 0, 5], [1, 1, 5, 0]]
    np.testing.assert_array_equal(ax.images[0].get_array().filled(0), expected)
    drawn(ax)


def test_heatmap_of_many_patients_shows_block_means(ax):
    values = np.random.default_rng(0).random((600, 600))
    np.fill_diagonal(values, np.nan)
    expected = np.nanmean(values.reshape(300, 2, 300, 2), axis=(1, 3))
    isn.plot.heatmap(np.nan_to_num(values, nan=100), ax=ax)
    np.testing.assert_allclose(ax.images[0].get_array(), expected)


def test_embedding_joins_labels_by_id_and_keeps_the_unlabelled(ax, nets, labels):
    components = isn.pca(nets)
    isn.plot.embedding(components, labels[:40].sample(frac=1, random_state=0), ax=ax)
    members = labels[:40].index[labels[:40] == "_hidden"]
    np.testing.assert_array_equal(
        ax.lines[1].get_xydata(), components.scores.loc[members].iloc[:, :2]
    )
    assert drawn(ax)[1::2] == [f"_hidden (n = {len(members)})", "no label (n = 5)"]
    assert ax.get_xlabel() == f"PC1 ({components.explained['PC1']:.1%})"
    assert len({line.get_marker() for line in ax.lines}) == 4


def test_kaplan_meier_steps_and_ticks(ax):
    isn.plot.kaplan_meier(["$\\a{$"] * 4, [1, 2, 3, 4], [1, 0, 1, 0], ax=ax)
    curve, ticks = (line.get_xydata().tolist() for line in ax.lines)
    assert curve == [[0, 1], [1, 0.75], [2, 0.75], [3, 0.375], [4, 0.375]]
    assert ticks == [[2, 0.75], [4, 0.375]]
    assert drawn(ax) == ["$\\a{$ (n = 4)"]


def test_a_group_keeps_its_colour_when_another_has_no_survival(cohort, labels):
    def colours(survival):
        ax = isn.plot.kaplan_meier(labels, survival["time"], survival["event"], ax=Figure().gca())
        return [line.get_color() for line in ax.lines]

    assert colours(cohort.survival[cohort.subtypes != 1]) == colours(cohort.survival)[2:]


def test_filtration_draws_group_means_or_patients(ax, nets, labels):
    curves = isn.filtration_curves(nets, labels[:40], thresholds=20)
    isn.plot.filtration(curves, ax=ax)
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], curves["group_mean"])
    assert drawn(ax)[-1] == "bands overlap"
    alone = isn.plot.filtration(isn.filtration_curves(nets), ax=Figure().gca())
    assert len(alone.collections[0].get_segments()) == 45


def test_volcano_colours_findings_by_sign(ax):
    tests = pd.DataFrame(
        {
            "feature": ["$\\a{$", "b", "c"],
            "difference": [-2, 1, 3],
            "t": [-5, 1, 4],
            "adjusted": [0.01, 0.9, 0.02],
        }
    )
    isn.plot.volcano(tests, names=1, ax=ax)
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[1, 1]], [[-2, 5]], [[3, 4]]]
    assert [text.get_text() for text in ax.texts] == ["$\\a{$"]
    drawn(ax)


def test_subnetwork_joins_the_ends_of_the_strongest_edges(ax, nets):
    isn.plot.subnetwork(isn.adjacency(nets, "P01"), top=12, ax=ax)
    strongest = isn.top_edges(nets, "P01", top=12)[["source", "target"]].to_numpy()
    assert drawn_edges(ax) == set(map(frozenset, strongest))
    drawn(ax)


def drawn_edges(ax):
    names = {tuple(text.xy): text.get_text() for text in ax.texts}
    lines = (line for own in ax.collections[:-1] for line in own.get_segments())
    return {frozenset(names[tuple(end)] for end in line) for line in lines}


def test_subnetwork_of_a_test_has_its_findings_round_their_hub(ax):
    tests = pd.DataFrame({"source": [*"hhhhhhx"], "target": [*"abcdefy"], "adjusted": 0.01})
    tests["difference"], tests.loc[6, "adjusted"] = [0.1, -0.2, 0.1, 0.1, 0.3, 0.1, 9], 0.5
    isn.plot.subnetwork(tests, ax=ax)
    assert drawn_edges(ax) == {frozenset(["h", name]) for name in "abcdef"}
    places = pd.DataFrame({text.get_text(): text.xy for text in ax.texts})
    assert abs(places.h - places.mean(axis=1)).max() < 0.05 * np.ptp(places.to_numpy())
    drawn(ax)
    assert isn.plot.subnetwork(tests[6:], ax=Figure().gca()).get_title().startswith("0 edges")


@pytest.mark.parametrize("by", ["labels", "trait", "survival"])
def test_volcano_keeps_its_base(ax, nets, labels, by):
    trait = pd.Series(range(len(labels)), labels.index)
    given = {"labels": labels, "trait": trait, "survival": trait.to_frame("time").assign(event=1)}
    tests = isn.differential_edges(nets, top=5, permutations=19, **{by: given[by]})
    heights = isn.plot.volcano(tests, ax=ax).lines[-1].get_ydata()
    assert len(heights) > 20
    assert min(heights) < 0.1
    drawn(ax)


def test_an_edge_or_a_gene_by_group(ax):
    pair = pd.DataFrame({"$\\a{$": [1, 2, 3, 1, 2, 3], "b": [2, 4, 6, 3, 2, 1]}, [*"uvwxyz"])
    groups = pd.Series([*"pppqqq"], pair.index)[::-1]
    assert drawn(isn.plot.by_group(pair, groups, ax=ax)) == [
        "p (n = 3), r = 1.00",
        "q (n = 3), r = -1.00",
    ]
    strips = isn.plot.by_group(pair.b, groups, ax=Figure().gca())
    assert [list(line.get_ydata()) for line in strips.lines] == [[2, 4, 6], [3, 2, 1]]
    assert [own.get_segments()[0][0, 1] for own in strips.collections] == [4, 2]


def test_subnetwork_refuses_several_patients(ax, nets):
    with pytest.raises(isn.InputError, match="more than once"):
        isn.plot.subnetwork(isn.to_frame(nets), ax=ax)


def test_consensus_diagnostics_and_silhouettes(ax, nets, labels):
    network = isn.fusion.affinity(isn.distances(nets))
    result = isn.clustering.consensus(network, resamples=10, candidates=[2, 3, 4])
    assert drawn(isn.plot.consensus(result, ax=ax)) == ["k = 2", "k = 3", "k = 4"]
    bars = isn.plot.consensus(result, show="pac", ax=Figure().gca()).patches
    assert [bar.get_height() for bar in bars] == result.table["pac"].tolist()
    assert isn.plot.consensus(result, show="matrix", ax=Figure().gca()).images
    widths = isn.clustering.silhouette(network, labels)
    steps = isn.plot.silhouettes(widths, labels, ax=Figure().gca())
    assert sorted(w for patch in steps.patches for w in patch.get_data().values) == sorted(widths)
    drawn(steps)


def test_pyplot_is_imported_only_for_a_new_figure():
    code = """
import sys, matplotlib, pandas, isn_dask as isn
figures = [getattr(isn.plot, name) for name in isn.plot.__all__]
assert "matplotlib.pyplot" not in sys.modules
matplotlib.use("agg")
assert isn.plot.cluster_counts(pandas.Series({2: 0.5})).patches
"""
    subprocess.run([sys.executable, "-c", code], check=True)
