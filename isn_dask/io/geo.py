"""What a GEO series matrix says about its samples, in the lines above its table."""

from collections import Counter

import pandas as pd

from isn_dask.io.ids import distinct
from isn_dask.io.sheets import Sheet


def is_geo(sheet: Sheet) -> bool:
    """Whether `sheet` is a series matrix."""
    return any(row[0].lower().startswith("!series_") for row in sheet.above if row)


def sample_sheet(sheet: Sheet) -> Sheet:
    """The table of samples that a series matrix holds; any other sheet as it is."""
    if not is_geo(sheet):
        return sheet
    text = pd.DataFrame(geo_samples(sheet)).to_csv(sep="\t", index=False)
    return Sheet(sheet.path, content=text.encode())


def geo_samples(sheet: Sheet) -> dict[str, list[str]]:
    """`sample` (the GSM numbers), `title`, and each key of the `key: value` characteristics."""
    named = {row[0]: row[1:] for row in sheet.above if row}
    samples = [text for text in named.get("!Sample_geo_accession", []) if text]
    titles = [*named.get("!Sample_title", []), *samples][: len(samples)]
    traits: dict[tuple[str, str, int], list[str]] = {}
    seen: Counter[tuple[str, str, int]] = Counter()
    for line, *row in (r for r in sheet.above if r and r[0].startswith("!Sample_characteristics")):
        # A line need not hold the same key for every sample, and a key may recur.
        for at, cell in enumerate(row[: len(samples)]):
            key, found, value = map(str.strip, cell.partition(":"))
            if found:
                seen[key, line, at] += 1
                traits.setdefault((key, line, seen[key, line, at]), [""] * len(samples))[at] = value
    names = distinct([key for key, *_ in traits], ("sample", "title", "feature"), sheet.name)
    return {"sample": samples, "title": titles} | dict(zip(names, traits.values(), strict=True))
