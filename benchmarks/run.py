"""Print the benchmarks as Markdown tables: python benchmarks/run.py [MODULE ...] [-k TEXT] [--sizes N]."""

import argparse
from pathlib import Path

from harness import COLUMNS, generate_rows


def main():
    paths = sorted(Path(__file__).parent.glob("*.py"))
    module_names = [path.stem for path in paths if "\nCASES = " in path.read_text("utf-8")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", default=module_names, help=", ".join(module_names))
    parser.add_argument("-k", default="", metavar="TEXT", help="only features whose name contains TEXT")
    parser.add_argument(
        "--sizes", type=int, default=3, help="number of sizes of each feature, smallest first"
    )
    options = parser.parse_args()
    for module_name in options.modules:
        print(f"\n### {module_name}\n\n| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
        for cells in generate_rows(module_name, options.k, options.sizes):
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
