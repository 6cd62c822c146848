"""The layouts in which known tools write their tables, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from isn_dask.io.sheets.names import FEATURE_KIND, SAMPLE_KIND


@dataclass(frozen=True)
class Layout:
    """Columns are given by patterns, parted by spaces, for their names as `cells.key` has them."""

    name: str
    marks: str = ""  # the columns by which it is recognised
    ids: str = ""  # those that name a row: the first that is there and is not blank
    # The values are the columns whose own name fits the first of these that any fits. A space
    # stands for any punctuation, and the group is the sample. By default they are all the others.
    measures: tuple[str, ...] = ()
    annotation: str = "-"  # numbers that are not among those others
    samples: str = ""  # in a long table, which has a row for each value, the column of samples
    samples_in: str | None = "columns"
    missing: float | None = None  # the value that means "not measured"
    flags: Mapping[str, str] = field(default_factory=dict)  # column: cells that rule a row out
    q_values: str = "-"  # rows above 1% in any of these are ruled out too
    lists: str = "-"  # ids such as A;B, of which the first counts
    remark: str = ""


_FALSE_HIT = r"(CON__|REV__|rev_|contam_|Cont_|cRAP[-_\d]|(sp|tr)\|Cont_).*"
_RAW_FILE = r".*[/\\].+\.(?:raw|d|mzML|wiff|dia)"
_PROTEIN_IDS = "(majority)?proteinids"
_MARKED = {"onlyidentifiedbysite|reverse|decoy|(potential)?contaminant": r"\+"}
_MAXQUANT = Layout(
    "MaxQuant",
    f"{_PROTEIN_IDS}|leadingrazorprotein",
    "sequence genenames majorityproteinids proteinids",
    # A channel with no experiment after it is the sum over all experiments, if there are any.
    (
        *(f"Reporter intensity {c}({n})" for c in ("corrected ", "") for n in (r"\d+ .+", r"\d+")),
        *("LFQ intensity (.+)", "Intensity (.+)", "iBAQ (?!peptides)(.+)"),
    ),
    missing=0,
    flags=_MARKED | {_PROTEIN_IDS: _FALSE_HIT},
    lists=f"genenames|{_PROTEIN_IDS}",
)
_SILAC = ("LFQ intensity ([LMH] .+)", "Intensity ([LMH] .+)", "Intensity ([LMH])")
_DIA_NN = Layout(
    "DIA-NN",
    "proteingroup genes|protein(ids|names)|first.*ion|n.*sequences|precursorid",
    "precursorid proteingroup genes",
    annotation="n(proteotypic)?sequences|proteotypic|precursorcharge|protein(ids|names)|first.*ion",
    missing=0,
    flags={"proteingroup": _FALSE_HIT},
    lists="genes",
)
_DIA_NN_REPORT = replace(
    _DIA_NN,
    marks="proteingroup run|filename",
    ids="proteingroup",
    measures=("PG MaxLFQ", "PG Normalised", "PG Quantity"),
    samples="run filename",
    flags={"proteingroup": f"{_FALSE_HIT}|", "decoy": "1"},
    q_values="qvalue|global(pg)?qvalue",
)
_FRAGPIPE = Layout(
    "FragPipe",
    "protein(id)? gene(names?)?|entryname|proteinlength|.*(spectralcount|maxlfqintensity)",
    "index modifiedsequence (peptide)?sequence gene(names?)? proteinid protein",
    (
        *("(.+) Max.?LFQ Intensity", "(.+) Razor Intensity"),
        "(?!(?:.* )?(?:Unique|Total|Razor) Intensity)(.+) Intensity",
    ),
    missing=0,
    flags={"protein": _FALSE_HIT, "is(decoy|contaminant)": "(?i:true)"},
)
_FRAGPIPE_TMT = replace(
    _FRAGPIPE,
    marks="protein(id)? razorintensity",
    measures=(),
    annotation="(sub)?group|(protein)?length|numberpsm|maxpepprob|refd?int.*|start|end|"
    "is(decoy|contaminant)|"
    ".*(coverage|probability|qvalue|peptides|spectralcount|intensity|modifications|proteins)",
)
_SPECTRONAUT = Layout(
    "Spectronaut",
    "pg(protein(groups|accessions)|genes)",
    "pgproteingroups pgproteinaccessions pggenes",
    tuple(rf"(?:X?\W+\d+ )?(.+) PG {name}Quantity" for name in ("", "MS2", "MS1")),
    missing=0,
    flags={"pgproteingroups": _FALSE_HIT, "egisdecoy": "(?i:true)"},
    lists="pggenes",
)
_DISCOVERER = Layout(
    "Proteome Discoverer",
    "accession",
    "accession",
    (
        *(r"Abundances Normalized (F\d.*)", r"Abundances? (F\d.*)", r"Abundances Scaled (F\d.*)"),
        r"Abundances Grouped (?!CV|Count|Standard|SE\b)(.+)",
    ),
    missing=0,
    flags={"accession": _FALSE_HIT, "contaminant": "(?i:true)", "master": ".*Candidate|None"},
    lists="genesymbol",
)
_CONTROL = r"(?i:CONTROL_SAMPLE.*|(NEG|NEGATIVE|PLATE|SAMPLE)_(CTRL|CONTROL).*)"
_OLINK = Layout(
    "Olink",
    "sampleid assay|olinkid",
    "assay olinkid",
    ("NPX", "Quantified value"),
    samples="sampleid",
    flags={"sampleid": _CONTROL, "sampletype|assay(type)?": "(?i:.*(ctrl|control)( ?\\d)?)"},
)
_LONG = Layout(
    "a long table",
    f"{SAMPLE_KIND} {FEATURE_KIND}|variable value",
    f"{FEATURE_KIND} variable",
    ("value",),
    samples=SAMPLE_KIND,
)

KNOWN = (
    replace(_MAXQUANT, marks=f"{_MAXQUANT.marks} intensityl intensityh", measures=_SILAC),
    _MAXQUANT,
    _FRAGPIPE,
    _DIA_NN_REPORT,
    _DIA_NN,
    replace(_DIA_NN, marks="genes nsequences", lists="-"),
    replace(_DIA_NN, marks="genes|proteingroup", measures=(_RAW_FILE,), lists="-"),
    replace(_FRAGPIPE_TMT, marks="index maxpepprob|referenceintensity", missing=None),  # logs
    _FRAGPIPE_TMT,
    replace(_SPECTRONAUT, measures=("PG Quantity",), samples="rfilename rlabel"),
    _SPECTRONAUT,
    _DISCOVERER,
    _OLINK,
    _LONG,
    Layout(
        "featureCounts",
        "geneid chr start end strand length",
        "geneid",
        annotation="chr|start|end|strand|length",
        remark=" These are raw counts, which most analyses want normalised and on a log scale.",
    ),
    Layout(
        "GISTIC",
        "uniquename descriptor",
        "uniquename",
        annotation=".*qvalues.*|broadorfocal|.*limits|amplitudethreshold",
        flags={"uniquename": ".*CN values"},  # each peak again, on another scale
    ),
    Layout(
        "CIBERSORT",
        "rmse pvalue",
        "mixture|inputsample .*",
        annotation="pvalue|(pearson)?correlation|rmse|absolutescore.*",
        samples_in="rows",
    ),
    Layout("cBioPortal", "hugosymbol|entrezgeneid", "hugosymbol entrezgeneid"),
)
PLAIN = Layout("", annotation="(grand|row)?totals?", samples_in=None, flags=_MARKED)
OLINK_WIDE = Layout("Olink", samples_in="rows", flags={"assay": _CONTROL})
