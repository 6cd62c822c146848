"""Phrases that the report and the printed summary share."""


def p_text(pvalue: float) -> str:
    """`p = 0.03`. A p-value is never 0: that is underflow."""
    return f"p = {pvalue:.2g}" if pvalue >= 1e-300 else "p < 1e-300"
