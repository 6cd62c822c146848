"""Reading, importing and exporting files, beside the libraries that users would reach for."""

import logging
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks.harness import faster, measure, row, within

logging.getLogger("isn_dask").setLevel(logging.ERROR)


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def write_table(path, height, width, *, quoted=False):
    """Values with four decimals, as normalised expression has. Rows recur under new ids."""
    import numpy as np

    random, mark = np.random.default_rng(0), '"' * quoted
    distinct = max(2, min(height, 200_000 // width))
    rows = [
        "\t".join(map(str, row)) for row in random.normal(8, 2, (distinct, width)).round(4).tolist()
    ]
    with path.open("w") as file:
        file.write("\t".join(["gene", *(f"{mark}S{n}{mark}" for n in range(width))]) + "\n")
        file.writelines(f"{mark}G{n}{mark}\t{rows[n % distinct]}\n" for n in range(height))
    return str(path)


def write_links(path, count):
    """STRING's links: sorted by the first protein, of 20,000, and with an info file beside."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    random, ids = np.random.default_rng(0), [f"9606.ENSP{n:011}" for n in range(20_000)]
    info = "".join(f"{name}\tG{n}\n" for n, name in enumerate(ids))
    path.with_name("9606.protein.info.txt").write_text(
        "#string_protein_id\tpreferred_name\n" + info
    )
    first, second = (
        np.sort(random.integers(0, len(ids), count)),
        random.integers(0, len(ids), count),
    )
    columns = [
        pa.array(ids).take(first),
        pa.array(ids).take(second),
        random.integers(150, 1000, count),
    ]
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    with path.open("wb") as file:
        file.write(b"protein1 protein2 combined_score\n")
        pyarrow.csv.write_csv(pa.table(columns, names=list("abc")), file, options)
    return str(path)


def write_report(path, runs, proteins):
    """DIA-NN's report, with five precursors for each protein in each run."""
    import numpy as np
    import pandas as pd

    index = pd.MultiIndex.from_product(
        [[f"run{n}" for n in range(runs)], [f"P{n:05}" for n in range(proteins)], range(5)],
        names=["Run", "Protein.Group", "Precursor.Id"],
    )
    values = np.random.default_rng(0).lognormal(12, 2, runs * proteins).round(1).repeat(5)
    pd.DataFrame({"PG.MaxLFQ": values, "Q.Value": 0.001}, index).reset_index().to_parquet(path)
    return str(path)


def pandas_report(path):
    import pandas as pd

    def work():
        table = pd.read_parquet(path, columns=["Run", "Protein.Group", "PG.MaxLFQ", "Q.Value"])
        table = table[table["Q.Value"] <= 0.01]
        return table.pivot_table("PG.MaxLFQ", "Run", "Protein.Group", "first").size

    return work


def our_table(path):
    from isn_dask import read_samples

    return lambda: read_samples(path).nbytes


def pandas_table(path):
    import pandas as pd

    return lambda: pd.read_csv(path, sep="\t", index_col=0).size


def our_links(path, min_score=None):
    from isn_dask import read_scaffold

    return lambda: len(read_scaffold(path, min_score=min_score))


def arrow_links(path):
    import pyarrow.csv

    options = pyarrow.csv.ParseOptions(delimiter=" ")
    return lambda: len(pyarrow.csv.read_csv(path, parse_options=options))


def our_import(path, kind):
    import isn_dask as isn

    write, store = getattr(isn, f"import_{kind}"), f"{path}.zarr"

    def work():
        write(path, store)
        shutil.rmtree(store)

    return work


def exporter(path, by_pandas):
    import numpy as np
    import pandas as pd

    import isn_dask as isn

    nets = isn.networks(np.random.default_rng(0).normal(size=(200, 400)))
    if not by_pandas:
        return lambda: isn.export(nets, path, overwrite=True)
    frame = pd.DataFrame(nets.weight.values.T, columns=nets.sample.values)
    if path.endswith(".parquet"):
        return lambda: frame.to_parquet(path)
    return lambda: frame[: len(frame) // 40].to_csv(path, sep="\t")


def growth(work, small, large):
    ratio = large.seconds / small.seconds
    row(work, large, f"a tenth of it: {small}", f"{ratio:.1f}× its time", "about 10×", ratio <= 12)


def tables():
    with scratch() as folder:
        path = write_table(folder / "a.tsv", 20_000, 1_000)
        ours = measure(our_table, path, repeats=2)
        peer = measure(pandas_table, path, repeats=2, warm_up=False)
        faster("TSV, 20,000 × 1,000", ours, "pandas.read_csv", peer, 1)
        ratio = ours.peak_bytes / ours.result
        matrix = f"the matrix: {ours.result / 1e9:.2f} GB"
        row("Its peak memory, imports included", ours, matrix, f"{ratio:.1f}×", "≤ 3×", ratio <= 3)
        growth("The same", measure(our_table, write_table(folder / "a.tsv", 2_000, 1_000)), ours)


def shapes():
    with scratch() as folder:
        for height, width, quoted in [
            (500_000, 12, False),
            (100, 50_000, False),
            (100, 50_000, True),
            (200, 40, True),
        ]:
            path = write_table(folder / "a.tsv", height, width, quoted=quoted)
            ours = measure(our_table, path, repeats=2)
            peer = measure(pandas_table, path, repeats=1, warm_up=height * width < 10**6)
            work = f"TSV, {height:,} × {width:,}{', ids in quotes' * quoted}"
            faster(work, ours, "pandas.read_csv", peer, 1)


def report():
    with scratch() as folder:
        path = write_report(folder / "report.parquet", 100, 8_000)
        ours, peer = (measure(side, path, repeats=2) for side in (our_table, pandas_report))
        faster("DIA-NN report, 4 million rows", ours, "pandas' pivot_table", peer, 1)


def string():
    with scratch() as folder:
        path = write_links(folder / "9606.protein.links.txt", 12_000_000)
        ours, floor = measure(our_links, path, repeats=2), measure(arrow_links, path, repeats=2)
        within("STRING, 12 million lines, named", ours, "bare pyarrow.csv", floor, 2)
        scored = measure(our_links, path, 700, repeats=2, warm_up=False)
        within("The same, with a cut-off", scored, "bare pyarrow.csv", floor, 2)
        imported = measure(our_import, path, "scaffold", repeats=1, warm_up=False)
        row("The same, imported", imported, "", "", "< 1 GB", imported.peak_bytes < 1e9)
        growth(
            "STRING, 12 million lines", measure(our_links, write_links(Path(path), 1_200_000)), ours
        )


def importing():
    with scratch() as folder:
        for height, width in [(100_000, 1_000), (1_000, 100_000)]:
            small, large = (
                measure(
                    our_import,
                    write_table(folder / "a.tsv", rows, width),
                    "samples",
                    repeats=1,
                    warm_up=False,
                )
                for rows in (height // 5, height)
            )
            ratio = large.peak_bytes / small.peak_bytes
            work = f"Import a TSV of {height:,} × {width:,} (0.8 GB of values)"
            row(
                work,
                large,
                f"a fifth of it: {small}",
                f"{ratio:.2f}× its memory",
                "≤ 1.5×",
                ratio <= 1.5,
            )


def exporting():
    with scratch() as folder:
        for suffix, peer_name, scale in [
            ("tsv", "to_csv, on a 40th and scaled", 40),
            ("parquet", "to_parquet", 1),
        ]:
            path = str(folder / f"a.{suffix}")
            ours, peer = (measure(exporter, path, side, repeats=1) for side in (False, True))
            faster(
                f"Export 16 million weights, .{suffix}",
                ours,
                f"pandas {peer_name}",
                peer.scaled(scale),
                1,
            )


PARTS = [tables, shapes, report, string, importing, exporting]
