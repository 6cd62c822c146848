"""The options that say how input files are read, shared by every command that reads them.

Each decorator passes its command one dict of keyword arguments for a reader, holding only what the
user set: `table` for `read_samples`, `scaffold` for `read_scaffold` and `clinical` for
`read_clinical`. The last two hold the file as `path`, and are empty if none was given. `sets` is
for `io.sets.sets_for`.
"""

import functools
from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]

_RULES = click.Choice(["mean", "median", "sum", "max", "first"])
_DECIMAL = click.Choice([".", ","])
_BARCODES = click.Choice(["sample", "patient"])


def _group(
    name: str, options: dict[str, tuple[str, dict[str, Any]]]
) -> Callable[[Command], Command]:
    """A decorator that adds `options`, {keyword: (flag, settings)}, and gathers them as `name`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathering(*args: Any, **given: Any) -> Any:
            values = {keyword: given.pop(f"{name}_{keyword}_") for keyword in options}
            chosen = {k: v for k, v in values.items() if v is not None}
            if "path" in options and chosen and "path" not in chosen:
                raise click.UsageError(
                    f"{options[next(iter(chosen))][0]} needs {options['path'][0]}."
                )
            return command(*args, **given, **{name: chosen})

        for keyword, (flag, settings) in reversed(options.items()):
            click.option(flag, f"{name}_{keyword}_", **settings)(gathering)
        return gathering

    return decorate


def _option(flag: str, help: str, takes: Any = None, **settings: Any) -> tuple[str, dict[str, Any]]:
    """`takes` is a placeholder for text, a type, or None for a switch."""
    kind = "is_flag" if takes is None else "metavar" if isinstance(takes, str) else "type"
    return flag, {"help": help, kind: takes or True, "default": None, **settings}


def _names(
    _context: click.Context, _parameter: click.Parameter, text: str | None
) -> list[str] | None:
    return None if text is None else text.split(",")


table_options = _group(
    "table",
    {
        "samples_in": _option(
            "--samples-in",
            "Where tables have their samples, if they do not show it.",
            click.Choice(["rows", "columns"]),
        ),
        "features": _option("--features", "Keep the features listed in this file.", "FILE"),
        "log": _option("--log", "Transform values to log2(x + 1)."),
        "top_variable": _option(
            "--top-variable", "Keep the N most variable features.", click.IntRange(1), metavar="N"
        ),
        "feature_map": _option("--feature-map", "Rename features through this id map.", "FILE"),
        "merge_features": _option("--merge-features", "Merge features that share an id.", _RULES),
        "merge_samples": _option("--merge-samples", "Merge samples that share an id.", _RULES),
        "barcodes": _option("--barcodes", "Cut TCGA barcodes to 15 or 12 characters.", _BARCODES),
        "genotypes": _option(
            "--genotypes/--no-genotypes", "Whether plain tables hold 0, 1, 2, with -9 for missing."
        ),
        "sample_titles": _option("--sample-titles", "Name GEO samples by title, not GSM number."),
        "id_column": _option("--id-column", "The column that names the rows, or 'none'.", "NAME"),
        "excel_dates": _option(
            "--excel-dates",
            "What to do with symbols that Excel made dates.",
            click.Choice(["restore", "keep"]),
        ),
        "sheet": _option("--sheet", "The sheet of an Excel workbook.", "NAME"),
        "layer": _option(
            "--layer", "The layer of an h5ad file, or variable of a Zarr group.", "NAME"
        ),
        "decimal": _option(
            "--decimal", "The decimal mark, if the numbers do not show it.", _DECIMAL
        ),
        "encoding": _option("--encoding", "The encoding of text tables [default: utf-8].", "NAME"),
    },
)

scaffold_options = _group(
    "scaffold",
    {
        "path": _option("--scaffold", "Compute only these edges, not all pairs.", "FILE"),
        "id_map": _option("--id-map", "Translate the scaffold's ids through this table.", "FILE"),
        "map_to": _option("--map-to", "The column of the id map to translate into.", "NAME"),
        "min_score": _option("--min-score", "Keep edges that score at least this.", float),
        "columns": _option(
            "--scaffold-columns",
            "The scaffold's columns of nodes, and of scores.",
            "A,B[,SCORE]",
            callback=_names,
        ),
        "organism": _option(
            "--organism", "BioGRID: the taxon to keep [default: the commonest].", int
        ),
        "genetic": _option("--genetic", "BioGRID: keep genetic interactions too."),
        "complexes": _option("--complexes", "ConsensusPathDB: join the members of complexes."),
        "decimal": _option("--scaffold-decimal", "The decimal mark of its scores.", _DECIMAL),
        "sheet": _option("--scaffold-sheet", "The scaffold's sheet in a workbook.", "NAME"),
        "encoding": _option("--scaffold-encoding", "The encoding of scaffold and id map.", "NAME"),
    },
)

set_options = _group(
    "sets",
    {
        "table": _option("--sets", "Make nodes of the sets of features in this table.", "FILE"),
        "columns": _option(
            "--set-columns", "Its columns of sets and of features.", "SET,FEATURE", callback=_names
        ),
        "genes": _option(
            "--genes", "Make nodes of these genes (GTF, BED or table), from their SNPs.", "FILE"
        ),
        "window": _option(
            "--window",
            "Bases around a gene that count too [default: 2000].",
            click.IntRange(0),
            metavar="N",
        ),
        "snp_positions": _option(
            "--snp-positions", "Where the SNPs lie, if the genotypes do not say.", "FILE"
        ),
        "id_column": _option(
            "--gene-names", "The column or GTF attribute that names the genes.", "NAME"
        ),
        "join_loci": _option("--join-loci", "Pool the separate places that share a gene's name."),
    },
)

_clinical_options = _group(
    "clinical",
    {
        "path": _option("--survival", "A table of survival times and events.", "FILE"),
        "time": _option("--time", "Its column of times.", "NAME"),
        "event": _option("--event", "Its column of events.", "NAME"),
        "event_value": _option("--event-value", "The value that means an event.", "VALUE"),
        "id_column": _option("--clinical-id", "Its column of sample ids.", "NAME"),
        "sample_file": _option("--clinical-samples", "cBioPortal's file of samples.", "FILE"),
        "sheet": _option("--clinical-sheet", "Its sheet in a workbook.", "NAME"),
        "decimal": _option("--clinical-decimal", "Its decimal mark.", _DECIMAL),
        "encoding": _option("--clinical-encoding", "Its encoding.", "NAME"),
    },
)


def clinical_options(command: Command) -> Command:
    """Add the options of `read_clinical`. The tables' --barcodes applies to it too."""

    @functools.wraps(command)
    def with_barcodes(*args: Any, clinical: dict[str, Any], **given: Any) -> Any:
        if clinical and (barcodes := click.get_current_context().params.get("table_barcodes_")):
            clinical["barcodes"] = barcodes
        return command(*args, clinical=clinical, **given)

    return _clinical_options(with_barcodes)
