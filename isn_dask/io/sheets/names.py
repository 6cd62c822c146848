"""What people call their columns: regular expressions for names as `cells.key` gives them."""

ID = r"(ids?|names?|symbols?|identifiers?|ref|accession|barcode|number|no)*"
FEATURE_KIND = (
    r"((hugo|hgnc|entrez|ensembl|uniprot)?(gene|probe|probeset|protein|proteingroup|peptide|"
    r"transcript|feature|mirna|mrna|metabolite|compound|lipid|cpg|snp|variant|marker|otu|asv|taxon|"
    rf"peak)s?|hugo|hgnc|entrez|ensembl|uniprot|ensg|rsid|idref|symbol|compositeelement|"
    rf"hybridization){ID}"
)
SAMPLE_KIND = (
    rf"((bcr|tumou?r)?(sample|patient|subject|individual|case|donor|participant|cell)s?|iid|"
    rf"submitter|barcode){ID}"
)
SYMBOL = r"(gene|hgnc|hugo|official|approved|mgi)?symbols?|(external)?genenames?|preferredname"
TOTAL = (
    r"(Grand )?(Totals?|TOTALS?|totals?|Sum):?"  # this and the next are names of rows, as written
)
SUMMARIES = {"Mean": "mean", "Average": "mean", "Median": "median", "StdDev": "std"}
CHROMOSOME = r"chr|chrom|chromosome(name)?|chromosomescaffoldname|seqnames?|contig"
