"""What a GEO series matrix says about its samples, in the lines above its table."""

import pandas as pd

from isn_dask.io.sheets import Sheet


def is_geo(sheet: Sheet) -> bool:
    """Whether `sheet` is a series matrix."""
    return any(line.lstrip('"').lower().startswith("!series_") for line in sheet.above)


def sample_sheet(sheet: Sheet) -> Sheet:
    """The table of samples that a series matrix holds; any other sheet as it is."""
    if not is_geo(sheet):
        return sheet
    text = pd.DataFrame(geo_samples(sheet)).to_csv(sep="\t", index=False)
    return Sheet(sheet.path, content=text.encode())


def geo_samples(sheet: Sheet) -> dict[str, list[str]]:
    """`sample` (the GSM numbers), `title`, and each key of the `key: value` characteristics."""
    rows = [sheet.split(line) for line in sheet.above if line.lstrip('"').startswith("!Sample_")]
    named = {row[0]: row[1:] for row in rows}
    samples = [text for text in named.get("!Sample_geo_accession", []) if text]
    about = {
        "sample": samples,
        "title": [*named.get("!Sample_title", []), *samples][: len(samples)],
    }
    traits: dict[str, list[str]] = {}
    for row in rows:
        # A line need not hold the same key for every sample.
        for at, cell in enumerate(row[1 : len(samples) + 1]):
            key, found, value = cell.partition(":")
            if found and row[0].startswith("!Sample_characteristics"):
                traits.setdefault(key.strip(), [""] * len(samples))[at] = value.strip()
    return about | {key: values for key, values in traits.items() if key not in about}
