import re
from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import isn_dask as isn
from isn_dask.io.scaffolds import kgml
from isn_dask.io.sheets import lines

LAYOUTS = {
    "clean_edges.tsv": {},
    "scaffolds/huri.tsv": {"id_map": "gene_ids.tsv"},
    "scaffolds/string_protein.links.txt": {"min_score": 700},
    "scaffolds/biogrid.tab3.txt": {},
    "scaffolds/network.sif": {},
    "scaffolds/consensuspathdb_ppi.txt": {},
    "scaffolds/kegg.kgml.xml": {"id_map": "gene_ids.tsv"},
}


def pairs(rows):
    return {frozenset(row) for row in np.asarray(rows).tolist() if row[0] != row[1]}


@pytest.fixture
def edges(formats, monkeypatch):
    monkeypatch.chdir(formats)
    return pairs(pd.read_csv("clean_edges.tsv", sep="\t"))


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_reads_as_the_clean_edges(name, edges, command, tmp_path):
    scaffold = isn.read_scaffold(name, **LAYOUTS[name])
    assert list(scaffold) == ["source", "target"]
    assert pairs(scaffold) == edges
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in LAYOUTS[name].items()]
    command("import", "--scaffold", name, *flags, "-o", tmp_path / "scaffold")
    command("networks", "clean.tsv", "--scaffold", tmp_path / "scaffold", "-o", tmp_path / "nets")
    nets = isn.load(tmp_path / "nets")
    assert pairs(nets.feature.values[np.transpose([nets.source, nets.target])]) == edges


def test_string_scores(edges):
    path = "scaffolds/string_protein.links.txt"
    assert pairs(isn.read_scaffold(path)) - edges == pairs([["TP53", "SEPTIN7"]])
    assert edges - pairs(isn.read_scaffold(path, min_score=701)) == pairs([["MDM2", "EGFR"]])
    for cut_off, advice in [(0.7, "such as 700"), (1001, "180 to 999")]:
        with pytest.raises(isn.InputError, match=advice):
            isn.read_scaffold(path, min_score=cut_off)
    with pytest.raises(isn.InputError, match="no scores"):
        isn.read_scaffold("scaffolds/huri.tsv", min_score=1)
    entrez = isn.read_scaffold(path, id_map="gene_ids.tsv", feature_hints=["7157"])
    assert entrez.iloc[0].tolist() == ["7157", "4193"]


def test_string_score_is_found_by_name(write):
    path = write("protein1 protein2 fusion combined_score\nA B 900 100\nA C 0 800\n")
    assert pairs(isn.read_scaffold(path, min_score=500)) == pairs([["A", "C"]])


def test_biogrid_options(edges):
    path = "scaffolds/biogrid.tab3.txt"
    assert pairs(isn.read_scaffold(path, genetic=True)) - edges == pairs([["TP53", "GRB2"]])
    with pytest.raises(isn.InputError, match="no edge"):
        isn.read_scaffold(path, organism=10090)


def test_consensus_path_db_options(edges):
    path = "scaffolds/consensuspathdb_ppi.txt"
    added = pairs(isn.read_scaffold(path, complexes=True)) - edges
    assert added == pairs([["GRB2", "SEPTIN2"], ["GRB2", "SEPTIN7"]])
    confident = isn.read_scaffold(path, min_score=0.5)
    assert edges - pairs(confident) == pairs([["SEPTIN2", "SEPTIN7"]])
    assert "1 of the others had no score" in confident.attrs["notes"][-1]


@pytest.mark.parametrize(
    "text",
    [
        "NA\t007\nB 1\tNA\n",
        "# edges\nNA,007,0.5\n\nB 1,NA,1\n",
        "score;target;source\r\n0,5;007;NA\r\n1;NA;B 1\r\n",
        '"","x","y"\n"1","NA","007"\n"2","B 1","NA"\n',
        "left\tright\tstrength\nNA\t007\t3\nB 1\tNA\t2\n",
        "Pair,,Evidence\nsource,target,score\nNA,007,1\nB 1,NA,2\n",
        "# made by a tool\n# FromNodeId\tToNodeId\nNA\t007\nB 1\tNA\n",
        "NA\tinteracts-with\t007\nB 1\tcontrols-state-change-of\tNA\n",
        "PARTICIPANT_A,TYPE,PARTICIPANT_B\nNA,binds,007\nB 1,binds,NA\n",
        "NA\tpp\t007\nB 1\tpd\tNA\n",
    ],
)
def test_plain_lists(text, write):
    assert isn.read_scaffold(write(text)).values.tolist() == [["NA", "007"], ["B 1", "NA"]]


def test_a_first_row_is_not_lost_to_the_header(write):
    path = write("gene1\tgene2\ngene2\tgene7\n")
    assert isn.read_scaffold(path).values.tolist() == [["gene1", "gene2"], ["gene2", "gene7"]]
    assert len(isn.read_scaffold(path, columns=["gene1", "gene2"])) == 1
    assert len(isn.read_scaffold(write("gene1\tgene2\nTP53\tMDM2\n"))) == 1
    assert isn.read_id_map(write("637\tBID\n7157\tTP53\n"))["target"].tolist() == ["BID", "TP53"]


def test_a_column_is_not_both_node_and_score(write):
    with pytest.raises(isn.InputError, match="'score' would serve two purposes"):
        isn.read_scaffold(write("target,score\nA,0.9\n"), min_score=0.5)


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("A\tB\nC\t\nD\tE\n", "a.tsv", "line 2: the edge lacks a node"),
        ("A\nB\n", "a.tsv", "one column"),
        (",A,B,C\nA,0,1,0\nB,1,0,1\nC,0,1,0\n", "a.csv", "is a matrix"),
        ("A pp B\nC pp\n", "a.sif", "line 2.*no target"),
        ("<pathway><entry", "a.xml", "not plain XML"),
        ('<!DOCTYPE p [<!ENTITY a "x">]><pathway>&a;</pathway>', "a.xml", "not plain XML"),
        ("<html/>", "a.xml", "no edge"),
    ],
)
def test_faults(text, name, message, write):
    with pytest.raises(isn.InputError, match=f"{name}.*{message}"):
        isn.read_scaffold(write(text, name))


def test_kgml_limits(edges, monkeypatch):
    for limit, message in [("MAX_EDGES", "expands to 5 edges"), ("MAX_BYTES", "is over")]:
        monkeypatch.setattr(kgml, limit, 4)
        with pytest.raises(isn.InputError, match=message):
            isn.read_scaffold("scaffolds/kegg.kgml.xml")


def test_graphs_frames_and_parquet(tmp_path):
    graph = nx.Graph([(1, "B", {"weight": 0.7}), ("B", "C", {"weight": 0.2})])
    frame = nx.to_pandas_edgelist(graph).astype({"source": str})
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (graph, frame, tmp_path / "a.parquet"):
        assert pairs(isn.read_scaffold(source)) == pairs([["1", "B"], ["B", "C"]])
        kept = isn.read_scaffold(source, min_score=0.7, id_map={"1": "A", "B": "B"})
        assert kept.values.tolist() == [["A", "B"]]


@pytest.mark.parametrize("seed", range(3))
def test_one_to_many_map_over_many_blocks(seed, write, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 500)
    random = np.random.default_rng(seed)
    rows = [(f"n{a}", f"n{b}") for a, b in random.integers(0, 300, (900, 2))]
    names = {
        f"n{n}": {f"G{g}" for g in random.integers(0, 200, random.integers(0, 2 + seed))}
        for n in range(300)
    }
    id_map = write(
        "id\tsymbol\n" + "".join(f"{n}\t{g}\n" for n in names for g in names[n]), "map.tsv"
    )
    scaffold = isn.read_scaffold(write("".join(f"{a}\t{b}\n" for a, b in rows)), id_map=id_map)
    expected = [list(pair) for a, b in rows for pair in product(names[a], names[b])]
    assert sorted(scaffold.values.tolist()) == sorted(expected)


def test_ensembl_versions_do_not_matter(edges, command, tmp_path):
    genes = isn.read_samples("expression/gtex.gct").indexes["feature"]
    assert set(isn.read_scaffold("scaffolds/huri.tsv", feature_hints=genes).values.ravel()) == {
        *genes
    }
    command(
        "networks", "expression/gtex.gct", "--scaffold", "scaffolds/huri.tsv", "-o", tmp_path / "a"
    )
    assert isn.load(tmp_path / "a").sizes["edge"] == 5
    renamed = isn.read_samples("expression/gtex.gct", feature_map="gene_ids.tsv")
    assert renamed.indexes["feature"][0] == "TP53"


def test_a_map_of_other_ids_shows_both_sides(edges):
    with pytest.raises(isn.InputError, match=r"ENSG00000122545.*900001_at"):
        isn.read_scaffold("scaffolds/huri.tsv", id_map="expression/geo_platform.txt")


def test_map_to_chooses_the_column(edges):
    entrez = isn.read_scaffold("clean_edges.tsv", id_map="gene_ids.tsv", map_to="entrez")
    assert entrez.iloc[0].tolist() == ["7157", "4193"]
    with pytest.raises(isn.InputError, match="--id-map"):
        isn.read_scaffold("clean_edges.tsv", map_to="entrez")


def test_huri_meets_gbm_in_232_pairs(shared):
    folder = shared / "data/huri"
    scaffold = isn.read_scaffold(folder / "HuRI.tsv", id_map=folder / "ensembl_to_symbol.tsv")
    genes = set(isn.read_samples(shared / "data/gbm/gene_expression.tsv.gz").indexes["feature"])
    assert sum(pair <= genes for pair in pairs(scaffold)) == 232


@pytest.mark.parametrize("least", [0.1, 0.7, 0.9])
def test_a_cut_off_over_many_blocks(least, write, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 5)
    scores = [*["0.1"] * 30, *np.random.default_rng(0).choice(["0.1", "0.7", "0.9", "NA"], 70)]
    rows = [[f"a{n % 7}", f"b{n}", score] for n, score in enumerate(scores)]
    path = write("".join("\t".join(row) + "\n" for row in rows) + "\n")
    scaffold = isn.read_scaffold(path, min_score=least)
    kept = [row[:2] for row in rows if row[2] != "NA" and float(row[2]) >= least]
    assert scaffold.values.tolist() == kept
    assert re.search(
        f"the {len(kept)} of 100 rows.* {scores.count('NA')} of the others",
        scaffold.attrs["notes"][-1],
    )
