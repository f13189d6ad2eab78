import argparse
from pathlib import Path

from . import catching, growth, real_model

parser = argparse.ArgumentParser(prog="python -m benchmarks.structured")
parts = parser.add_subparsers(dest="part", required=True)
parts.add_parser("catching", help=catching.__doc__).add_argument("folder", type=Path)
parts.add_parser("growth", help=growth.__doc__).add_argument(
    "--chart", type=Path, help="an SVG file to write"
)
parts.add_parser("model", help=real_model.__doc__)
options = parser.parse_args()

if options.part == "catching":
    catching.report(options.folder)
elif options.part == "growth":
    growth.report(options.chart)
else:
    real_model.report()
