"""python -m benchmarks.monitoring [records] [shadow] [outcomes] [explain]: the figures of docs/monitoring.md."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.monitoring import explain, outcomes, serving
from benchmarks.monitoring.table import trained

PARTS = {"records": serving.records, "shadow": serving.shadow, "outcomes": outcomes.join, "explain": explain.cost}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join([*PARTS, "shap"]))
parser.add_argument("--models", type=Path, help="a store in which to keep the trained models between runs")
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    models = trained(arguments.models or Path(scratch, "models"))
    for part in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            print(f"== {part}", flush=True)
            (PARTS | {"shap": explain.against_shap})[part](models, Path(folder))
