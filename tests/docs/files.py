"""Simulated inputs, under the names that the manual's examples use."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import isn_dask as isn

FORMATS = Path(__file__).resolve().parents[1] / "io" / "formats"


def write_files(folder):
    for path in FORMATS.rglob("*.*"):
        shutil.copy(path, folder)

    def write(table, *names, **options):
        for name in names:
            table.to_csv(folder / name, sep="\t", **options)

    cohort = isn.simulate.cohort(70, 40)
    genes = {"G01": "TP53", "G02": "MDM2", "G03": "ATM", "G04": "CHEK2"}
    rna, mirna = (t.rename(columns=genes).T.rename_axis("gene") for t in cohort.tables.values())
    write(rna.iloc[:, :60], "rna.tsv", "table.tsv")
    write(mirna.iloc[:, :60], "mirna.tsv")
    write(rna.iloc[:, 60:], "new_rna.tsv", "tumours.tsv")
    write(mirna.iloc[:, 60:], "new_mirna.tsv")
    write(rna.iloc[:, :20], "controls.tsv")
    write(rna, "everyone.tsv", "expression.tsv", "expression.tsv.gz")
    (folder / "control_ids.txt").write_text("\n".join(rna.columns[:20]))

    known = [("TP53", "MDM2"), ("ATM", "CHEK2"), ("GENE1", "GENE2")]
    pairs = pd.concat(
        [cohort.scaffold.replace(genes), pd.DataFrame(known, columns=["source", "target"])]
    )
    write(pairs, "ppi.tsv", index=False)
    ensembl = pd.Series([f"ENSG{j:011}" for j in range(len(rna))], rna.index, name="ensembl")
    write(pairs.map(ensembl.get).dropna(), "HuRI.tsv", index=False, header=False)
    write(
        ensembl.rename_axis("symbol").reset_index().iloc[:, ::-1],
        "ensembl_to_symbol.tsv",
        index=False,
    )

    peptides = rna.set_axis(pd.Index([f"pep{j}" for j in range(len(rna))], name="peptide"))
    write(peptides, "peptides.tsv")
    proteins = pd.DataFrame({"set": rna.index[:10].repeat(4), "feature": peptides.index})
    write(proteins, "peptide_to_protein.tsv", index=False)

    isn.save(isn.networks(rna.T), folder / "networks.zarr", compact=True)

    rng = np.random.default_rng(0)
    clinical = cohort.survival.assign(
        response=np.where(cohort.subtypes == 1, "yes", "no"),
        age=rng.integers(30, 80, 70),
        batch=rng.choice(["a", "b"], 70),
    )
    write(clinical, "clinical.tsv")
    (folder / "pathways.gmt").write_text(
        "repair\t\tTP53\tMDM2\tATM\tCHEK2\nother\t\tG05\tG06\tG07\n"
    )
    (folder / "mine.py").write_text(
        "def covariance(x, y):\n    return (x - x.mean()).T @ y / len(x)\n"
    )
