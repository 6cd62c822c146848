"""Text as people and spreadsheets save it."""

import bz2
import csv
import gzip
import io
import lzma
import os
import platform
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import isn_dask as isn
from isn_dask.io.sheets import lines, rows
from isn_dask.io.text import write_table

TEXT = "gene\ta\tb\tc\nX\t1.5\t-2\t300\nY\t0.25\tNA\t4e-3\nZ\t7\t8\t9\n"
TABLE = pd.DataFrame({"X": [1.5, -2, 300], "Y": [0.25, np.nan, 4e-3], "Z": [7, 8, 9]}, list("abc"))

RESAVED = {
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "bom": "\ufeff" + TEXT,
    "no last newline": TEXT.rstrip(),
    "commas": TEXT.replace("\t", ","),
    "spaces after commas": TEXT.replace("\t", ", "),
    "quotes after spaces": TEXT.replace("\t", ", ").replace("a,", '"a",').replace("1.5", '"1.5"'),
    "semicolons": TEXT.replace("\t", ";"),
    "decimal commas": TEXT.replace("\t", ";").replace(".", ","),
    "decimal commas and tabs": TEXT.replace(".", ","),
    "aligned": TEXT.replace("\t", "   "),
    "padded": TEXT.replace("\t", " \t\u00a0"),
    "blank rows": "\n" + TEXT.replace("\nY", "\n\n \n\t\t\t\nY") + "\t\t\t\n\n",
    "title": "Expression, final\n\n" + TEXT,
    "padded title": "Expression\t\t\t\nby\tme\t\t\n\t\t\t\n" + TEXT,
    "comments": "# made by\ta\ttool\there\n" + TEXT.replace("\nY", "\n# checked\nY"),
    "commented header": "# made by a tool\n#" + TEXT,
    "second header": TEXT.replace("\nX", "\n\ngene_id\tcount\tcount\tcount\nX"),
    "column of totals": TEXT.replace("\n", "\t12\n").replace("12", "Total", 1),
    "minus sign": TEXT.replace("-2", "−2"),
    "sep line": "sep=;\n" + TEXT.replace("\t", ";"),
    "trailing tabs": TEXT.replace("\n", "\t\t\n"),
    "one trailing tab": TEXT.replace("300\n", "300\t\n"),
    "ids last": "a\tb\tc\tgene\n1.5\t-2\t300\tX\n0.25\tNA\t4e-3\tY\n7\t8\t9\tZ\n",
    "ids last, unnamed": "a,b,c,\n1.5,-2,300,X\n0.25,NA,4e-3,Y\n7,8,9,Z\n",
    "no corner": TEXT.removeprefix("gene\t"),
    "no corner, padded": TEXT.removeprefix("gene\t").replace("c\n", "c\t\n"),
    **{f"missing {m!r}": TEXT.replace("NA", m) for m in ("", "NaN", "n/a", "#N/A", "null", ".")},
}


@pytest.fixture(params=["arrow", "by cell", "tiny blocks"])
def parser(request, monkeypatch):
    if request.param == "by cell":
        monkeypatch.setattr(rows, "WIDE", 0)
    if request.param == "tiny blocks":
        monkeypatch.setattr(lines, "BLOCK_BYTES", 7)


@pytest.mark.parametrize("change", RESAVED)
def test_resaved_table_is_the_same(change, parser, write, assert_table):
    assert_table(isn.read_samples(write(RESAVED[change]), sample_hints="abc"), TABLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("\t8", "\tabout 8"), "line 4, column 'b': 'about 8' is not a number"),
        ("\n\n" + TEXT.replace("\t9", "\t#DIV/0!"), "line 6, column 'c': '#DIV/0!'"),
        (TEXT[:-3], "line 4: the row 'Z' has 3 cells, but the header has 4"),
        (TEXT.replace("4e-3", "4e-3\t5"), "line 3: the row 'Y' has 5 cells"),
        (TEXT.replace("Y", ""), "line 3, column 'gene': the row has no id"),
        (TEXT.replace("X", '"X').replace("Y", 'Y"'), "line 2: a quote .* is not closed"),
        (TEXT.replace("\ta\t", "\t\t"), "column 2 has values but no name"),
        (TEXT.replace("\nX", "\n\tkg\tg\tkg\nX"), "line 2, column 'a': 'kg'"),
        (TEXT.replace("0.25", "0,25"), "line 3, column 'a': '0,25'.*--decimal"),
        ("gene\ta\nX\t1,234\nY\t12\n", "'1,234' could hold a decimal mark or a thousands"),
        ("gene\ta\nX\t1.234\nY\t512\n", "'1.234' could hold"),
        ("gene\ta\tb\n", "no rows"),
        ("\n \n", "is empty"),
        (TEXT.replace("X", "é").encode("cp1252"), "not utf-8 text.*--encoding"),
        (gzip.compress(TEXT.encode()), "if it is compressed"),
    ],
)
def test_faults_are_located(text, message, parser, write):
    with pytest.raises(isn.InputError, match=f"table.tsv.*{message}"):
        isn.read_samples(write(text))


def test_text_late_in_a_column_of_text_or_numbers(write):
    body = [f"g{n}\t{n}\t<LOD\n" for n in range(500)]
    with pytest.raises(isn.InputError, match="column 'b'"):
        isn.read_samples(write("gene\ta\tb\n" + "".join(body) + "last\t1\t2.5\n"))
    with pytest.raises(isn.InputError, match="line 502, column 'a'"):
        isn.read_samples(write("gene\ta\tb\n" + "".join(body) + "last\tx\tx\n"))


def test_the_decimal_option_settles_thousands(write):
    path = write("gene\ta\nX\t1,234\nY\t12\n")
    assert isn.read_samples(path, decimal=",").values.tolist() == [[1.234, 12]]
    assert isn.read_samples(path, decimal=".").values.tolist() == [[1234, 12]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_encoding_option(encoding, parser, write):
    path = write(TEXT.replace("X", "é").encode(encoding))
    assert isn.read_samples(path, encoding=encoding).indexes["feature"][0] == "é"


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner.tsv", content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("GZ", lambda b: gzip.compress(b[:20]) + gzip.compress(b[20:])),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda b: pa.compress(b, "zstd", asbytes=True)),
        ("zip", zipped),
    ],
)
def test_compressed_files_whole_and_cut_short(suffix, compress, write, assert_table):
    content = compress(TEXT.encode())
    assert_table(isn.read_samples(write(content, f"a.tsv.{suffix}")), TABLE)
    second = content.rfind(b"\x1f\x8b\x08")  # where two gzip files were joined, no cut shows
    for size in set(range(1, len(content))) - {second}:
        with pytest.raises(isn.InputError, match=f"a.tsv.{suffix} could not be read"):
            isn.read_samples(write(content[:size], f"a.tsv.{suffix}"))


def bgzip(content):
    packed = zlib.compress(content, wbits=-15)
    start = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(packed) + 25)
    return start + packed + struct.pack("<II", zlib.crc32(content), len(content))


@pytest.mark.parametrize("name", ["genotypes/genotypes.vcf", "clean.tsv"])
def test_bgzip_cut_between_blocks(name, formats, write):
    text, packed = (formats / name).read_bytes(), name.split("/")[-1] + ".gz"
    blocks = [*map(bgzip, text.splitlines(keepends=True)), bgzip(b"")]
    assert isn.read_samples(write(b"".join(blocks), packed)).equals(
        isn.read_samples(formats / name)
    )
    for cut in (b"".join(blocks[:-3]), b"".join(blocks)[:-40], gzip.compress(text)[:-30]):
        with pytest.raises(isn.InputError, match=packed):
            isn.read_samples(write(cut, packed))


@pytest.mark.parametrize("suffix", ["tsv", "csv"])
def test_a_carriage_return_stays_in_its_id(suffix, tmp_path):
    ids = pd.Index(["a\rb", "c", "d", "e"], name="sample")
    write_table(pd.Series([*"xyxy"], ids, name="label"), tmp_path / "labels.tsv")
    assert list(isn.read_labels(tmp_path / "labels.tsv").index) == list(ids)
    nets = isn.networks(pd.DataFrame({"X\rY": [1, 2, 3, 5], "Z": [4, 2, 3, 1]}, ids))
    isn.export(nets, path := tmp_path / f"a.{suffix}")
    back = pd.read_csv(path, sep="\t" if suffix == "tsv" else ",")
    assert (list(back)[-4:], list(back["source"])) == (list(ids), ["X\rY"])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(isn.InputError, match="is a pipe"):
        isn.read_samples(tmp_path / "pipe")


def test_an_endless_line_is_refused(write, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 1000)
    with pytest.raises(isn.InputError, match=r"a line of more than 1.0 kB"):
        isn.read_samples(write(gzip.compress(b"a\t" * 200_000), "a.tsv.gz"))


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="about glibc's allocator")
def test_freeing_a_large_block_raises_the_mmap_threshold_of_glibc():
    """`sheets/sheet.py` relies on it: otherwise each block of text faults its pages in anew."""
    script = """import resource, sys
bytes(int(sys.argv[1]))
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for _ in range(20):
    [bytearray(4_000_000) for _ in range(4)]
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)"""
    plain, primed = (
        int(subprocess.check_output([sys.executable, "-S", "-c", script, size]))
        for size in ("0", "30000000")
    )
    assert 2 * primed < plain


IDS = st.lists(
    st.text("abXé01 ,;\t\"'_-=.", max_size=6).map(lambda text: f"g{text}x"),
    min_size=2,
    max_size=6,
    unique=True,
)


@settings(max_examples=150)
@given(IDS, IDS, st.sampled_from("\t,;"), st.sampled_from([0, 1, 2]), st.integers(0, 99))
def test_what_the_csv_module_writes_comes_back(
    tmp_path_factory, assert_table, samples, features, separator, quoting, seed
):
    random = np.random.default_rng(seed)
    values = random.normal(size=(len(features), len(samples))) * 10.0 ** random.integers(-30, 30)
    path = tmp_path_factory.getbasetemp() / "drawn.txt"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerow(["gene", *samples])
        writer.writerows([name, *row] for name, row in zip(features, values.tolist(), strict=True))
    assert_table(isn.read_samples(path), pd.DataFrame(values.T, samples, features))
