"""Every option of a job on files, declared once: its type, its key, its flag and its help.

A record holds only what the user set, under the keywords of the function that it is unpacked into,
so defaults live with that function. Nothing heavy is imported, since `--help` lists these.
"""

import types
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypedDict, TypeVar, cast, get_args, get_origin

from isn_dask.options import Check, at_least, fraction, one_of, positive
from isn_dask.pipeline.methods import CLUSTERINGS, FUSIONS, KERNELS, PREDICTORS

Record = TypeVar("Record", bound=Mapping[str, Any])


@dataclass(frozen=True)
class Option:
    """What the command line and job files know about a field of a record."""

    help: str | None = None
    """Without it there is no flag, only a key for job files and `--set`."""
    takes: str | Collection[str] = "NAME"
    """A placeholder for the help, or the choices. FILE and TABLE are paths."""
    key: str = ""
    """In job files, and with `-` for `_` as a flag. By default it is the field's name."""
    check: Check | None = None
    short: str | None = None
    negatable: bool = False
    by_view: bool = False
    """Whether the flag may be repeated as VIEW=VALUE."""
    kinds: tuple[type, ...] = ()
    """The field's types, which `declared` fills in."""

    @property
    def flag(self) -> str:
        return f"--{self.key.replace('_', '-')}"

    def is_path(self, value: Any) -> bool:
        return self.takes in ("FILE", "TABLE") and isinstance(value, str)

    def checked(self, value: Any) -> Any:
        """`value`, if it is among the choices and passes the check."""
        if not isinstance(self.takes, str):
            one_of(self.key, value, self.takes)
        return self.check(self.key, value) if self.check else value


def declared(record: type[Mapping[str, Any]]) -> dict[str, Option]:
    """The options of a record, by field."""
    found = {}
    for name, annotation in record.__annotations__.items():
        kind, option = get_args(annotation)
        members = get_args(kind) if isinstance(kind, types.UnionType) else [kind]
        kinds = tuple(get_origin(member) or member for member in members)
        found[name] = replace(option, key=option.key or name, kinds=kinds)
    return found


def by_key(*records: type[Mapping[str, Any]]) -> dict[str, Option]:
    """The options of some records, by key."""
    return {option.key: option for record in records for option in declared(record).values()}


def filled(record: type[Record], settings: Mapping[str, Any]) -> Record:
    """A record's share of `settings`, which are by key."""
    values = {name: settings.get(option.key) for name, option in declared(record).items()}
    return cast(Record, {name: value for name, value in values.items() if value is not None})


def keys_in(record: type[Record], values: Record) -> list[str]:
    """The keys of what is set in `values`."""
    return [declared(record)[name].key for name in values]


_RULES = ("mean", "median", "sum", "max", "first")
_MARKS = (".", ",")
_ARGUMENT = "An argument of that method's Python function or class, such as "


class TableOptions(TypedDict, total=False):
    """For `read_samples`."""

    samples_in: Annotated[
        str, Option("Where tables have their samples, if they do not show it.", ("rows", "columns"))
    ]
    normalize: Annotated[
        str, Option("Even out the samples' depth or level.", ("counts", "median", "clr"))
    ]
    features: Annotated[str | list[str], Option("Keep the features listed in this file.", "FILE")]
    log: Annotated[bool, Option("Transform values to log2(x + 1).")]
    batch: Annotated[str, Option("Remove the batches that this table gives the samples.", "FILE")]
    batch_column: Annotated[str, Option("Its column of batches, if it has several.")]
    top_variable: Annotated[int, Option("Keep the N most variable features.", check=at_least(1))]
    feature_map: Annotated[str, Option("Rename features through this id map.", "FILE")]
    merge_features: Annotated[str, Option("Merge features that share an id.", _RULES)]
    merge_samples: Annotated[str, Option("Merge samples that share an id.", _RULES)]
    barcodes: Annotated[
        str, Option("Cut TCGA barcodes to 15 or 12 characters.", ("sample", "patient"))
    ]
    sample_type: Annotated[
        str, Option("Keep TCGA's tumour, primary, recurrent, metastatic, normal, or a code.")
    ]
    genotypes: Annotated[
        bool, Option("Whether plain tables hold 0, 1, 2, with -9 for missing.", negatable=True)
    ]
    sample_titles: Annotated[bool, Option("Name GEO samples by title, not GSM number.")]
    id_column: Annotated[str, Option("The column that names the rows, or 'none'.")]
    columns: Annotated[
        list[str], Option("Keep these columns, or after ! drop them; * is any text.", "A,B*,!C")
    ]
    pivot: Annotated[list[str], Option("The columns of a long table.", "SAMPLE,FEATURE,VALUE")]
    excel_dates: Annotated[
        str, Option("What to do with symbols that Excel made dates.", ("restore", "keep"))
    ]
    sheet: Annotated[str, Option("The sheet of an Excel workbook.")]
    layer: Annotated[str, Option("The layer of an h5ad file, or variable of a Zarr group.")]
    decimal: Annotated[str, Option("The decimal mark, if the numbers do not show it.", _MARKS)]
    encoding: Annotated[str, Option("The encoding of text tables.  [default: utf-8]")]


class ScaffoldOptions(TypedDict, total=False):
    """For `read_scaffold`."""

    path: Annotated[str, Option("Compute only these edges, not all pairs.", "FILE", "scaffold")]
    id_map: Annotated[str, Option("Translate the scaffold's ids through this table.", "FILE")]
    map_to: Annotated[str, Option("The column of the id map to translate into.")]
    min_score: Annotated[float, Option("Keep edges that score at least this.")]
    columns: Annotated[
        list[str], Option("Its columns of nodes, and of scores.", "A,B[,SCORE]", "scaffold_columns")
    ]
    organism: Annotated[int, Option("BioGRID, MITAB: the taxon.  [default: the commonest]")]
    genetic: Annotated[bool, Option("BioGRID: keep genetic interactions too.")]
    complexes: Annotated[bool, Option("ConsensusPathDB: join the members of complexes.")]
    decimal: Annotated[str, Option("The decimal mark of its scores.", _MARKS, "scaffold_decimal")]
    sheet: Annotated[str, Option("The scaffold's sheet in a workbook.", key="scaffold_sheet")]
    encoding: Annotated[str, Option("Of the scaffold and the id map.", key="scaffold_encoding")]


class NetworkOptions(TypedDict, total=False):
    """For `networks`."""

    method: Annotated[
        str, Option("[default: lioness]", ("lioness", "sweet", "bonobo"), "network_method")
    ]
    delta: Annotated[float, Option("BONOBO's weight of a sample.  [default: each one's own]")]
    metric: Annotated[
        str, Option("pearson (the default), spearman, bicor, dot, or your own as FILE.py:FUNCTION.")
    ]
    impute: Annotated[
        str,
        Option(
            "Fill in missing values for networks.  [default: mode for genotypes, else none]",
            ("none", "mean", "median", "mode"),
        ),
    ]
    min_observed: Annotated[
        float, Option("Leave out nodes observed in a smaller share of samples.", check=fraction)
    ]
    dtype: Annotated[str, Option("Of the weights.  [default: float32]", ("float32", "float64"))]
    device: Annotated[
        str, Option("Where networks are computed.  [default: auto]", ("auto", "cpu", "gpu"))
    ]


class SetOptions(TypedDict, total=False):
    """For `sets_for`. Only `isn-dask networks` takes these; jobs take its store."""

    table: Annotated[str, Option("Make nodes of the feature sets in this table.", "FILE", "sets")]
    columns: Annotated[
        list[str], Option("Its columns of sets and of features.", "SET,FEATURE", "set_columns")
    ]
    genes: Annotated[
        str, Option("Make nodes of these genes (GTF, BED or table), from their SNPs.", "FILE")
    ]
    window: Annotated[
        int, Option("Bases around a gene that count too.  [default: 2000]", check=at_least(0))
    ]
    snp_positions: Annotated[str, Option("Where SNPs lie, if the genotypes do not say.", "FILE")]
    id_column: Annotated[
        str, Option("The column or GTF attribute that names the genes.", key="gene_names")
    ]
    join_loci: Annotated[bool, Option("Pool the separate places that share a gene's name.")]


class ViewOptions(TypedDict, total=False):
    """For `View`."""

    scale: Annotated[
        str,
        Option(
            "What the values are.  [default: as they look]",
            ("counts", "intensities", "logs", "proportions", "binary"),
            by_view=True,
        ),
    ]
    table: Annotated[str, Option("The measurements behind a full store.", "TABLE", by_view=True)]
    distance: Annotated[
        str,
        Option(
            "euclidean (for a fusion of values), correlation (of networks), chi2, correspondence, "
            "jaccard or hamming. A view is named after its file, without the extension.",
            by_view=True,
        ),
    ]
    kernel: Annotated[str, Option("[default: the fusion's own]", KERNELS, by_view=True)]
    ranks: Annotated[str, Option("The importance of each feature, for wsnf.", "FILE", by_view=True)]
    standardize: Annotated[
        bool, Option("Z-score features.  [default: only with --fusion]", negatable=True)
    ]
    squared: Annotated[bool, Option("Use squared distances.")]
    feature_weights: Annotated[str, Option(takes="FILE")]
    sigma: Annotated[float, Option(check=positive)]
    weight: Annotated[float, Option(check=positive)]


class SurvivalOptions(TypedDict, total=False):
    """For `read_clinical`."""

    path: Annotated[str, Option("A table of survival times and events.", "FILE", "survival")]
    time: Annotated[str, Option("Its column of times.")]
    event: Annotated[str, Option("Its column of events.")]
    event_value: Annotated[str | int, Option("The value that means an event.", "VALUE")]
    id_column: Annotated[str, Option("Its column of sample ids.", key="clinical_id")]
    sample_file: Annotated[str, Option("cBioPortal's file of samples.", "FILE", "clinical_samples")]
    sheet: Annotated[str, Option("Its sheet in a workbook.", key="clinical_sheet")]
    decimal: Annotated[str, Option("Its decimal mark.", _MARKS, "clinical_decimal")]
    encoding: Annotated[str, Option("Its encoding.", key="clinical_encoding")]


class FusionOptions(TypedDict, total=False):
    """For both `subtype` and `predict`."""

    fusion: Annotated[str, Option("A published method, in place of the default.", FUSIONS)]
    partial: Annotated[bool, Option("Keep patients who lack some views.")]
    neighbors: Annotated[
        int, Option("Of each patient.  [default: from the number of patients]", check=at_least(1))
    ]
    sigma: Annotated[float, Option("The width of SNF's kernel.  [default: 0.5]", check=positive)]
    iterations: Annotated[int, Option("Of SNF or SKF.  [default: 20]", check=at_least(1))]
    fusion_options: Annotated[dict[str, Any], Option(_ARGUMENT + "tolerance=1e-6.")]
    regulation: Annotated[str, Option("Regulators and targets, for wsnf and csprv.", "FILE")]
    seed: Annotated[int, Option("For all that is random.  [default: 0]", check=at_least(0))]


class SubtypeOptions(TypedDict, total=False):
    """For `subtype`."""

    n_clusters: Annotated[
        int, Option("How many subtypes.  [default: from the data]", key="clusters", short="-k")
    ]
    clustering: Annotated[str, Option("For a published fusion.  [default: spectral]", CLUSTERINGS)]
    clustering_options: Annotated[dict[str, Any], Option(_ARGUMENT + "resamples=1000.")]
    stability: Annotated[
        bool,
        Option(
            "Resample the patients; with --fusion, try other settings.  [default: yes]",
            negatable=True,
        ),
    ]
    markers: Annotated[int, Option("Markers of each kind.  [default: 5]", check=at_least(0))]
    gene_sets: Annotated[str, Option("Describe the subtypes by these pathways (GMT).", "FILE")]
    clinical: Annotated[
        str, Option("A table of the patients to test the subtypes on, with any survival.", "FILE")
    ]
    covariates: Annotated[list[str], Option("Its columns to adjust hazard ratios for.", "A,B")]
    permutations: Annotated[
        int, Option("Of the log-rank test.  [default: 9999]", check=at_least(0))
    ]


class KnownOptions(TypedDict, total=False):
    """Where `run_predict` finds what is known of the patients."""

    labels: Annotated[str, Option("The known patients' classes, as in subtypes.tsv.", "FILE")]
    outcome: Annotated[str, Option("Or a number for each, such as a drug response.", "FILE")]
    label_column: Annotated[str, Option("The column to use, if there are several.")]


class PredictOptions(TypedDict, total=False):
    """For `predict`."""

    method: Annotated[str, Option("In place of a classifier of each patient alone.", PREDICTORS)]
    centre: Annotated[bool, Option("Centre a new batch that has the cohort's mix of subtypes.")]
    method_options: Annotated[dict[str, Any], Option(_ARGUMENT + "alpha=0.8.")]


VIEW_RECORDS = (ViewOptions, NetworkOptions, ScaffoldOptions, TableOptions)
"""These may differ between views."""
JOB_RECORDS = (SubtypeOptions, SurvivalOptions, KnownOptions, PredictOptions, FusionOptions)
