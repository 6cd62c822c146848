"""`python -m tests.benchmarks [SUITE[.PART] ...]` prints Markdown tables.

A suite is a `bench_SUITE.py` here, and its parts are the functions listed in its `PARTS`.
"""

import importlib
import sys
from pathlib import Path

suites = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
if not sys.argv[1:] or any(name.partition(".")[0] not in suites for name in sys.argv[1:]):
    sys.exit(f"usage: python -m tests.benchmarks SUITE[.PART] ...\nsuites: {', '.join(suites)}")

for name in sys.argv[1:]:
    suite, _, wanted = name.partition(".")
    parts = {p.__name__: p for p in importlib.import_module(f"{__package__}.bench_{suite}").PARTS}
    if wanted and wanted not in parts:
        sys.exit(f"{suite} has these parts: {', '.join(parts)}")
    for part in [parts[wanted]] if wanted else parts.values():
        part()
