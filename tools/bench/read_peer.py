"""Read a table in Python: CSV with pandas, XLSX with openpyxl in its fastest, read-only mode."""

import sys
import time
from pathlib import Path


def main() -> None:
    path = Path(sys.argv[1])
    if path.suffix == ".xlsx":
        from openpyxl import load_workbook

        start = time.perf_counter()
        count = sum(1 for _ in load_workbook(path, read_only=True).active.iter_rows(min_row=2, values_only=True))
    else:
        import pandas as pd

        start = time.perf_counter()
        count = len(pd.read_csv(path))
    print(f"{count / (time.perf_counter() - start):.0f} posts a second", file=sys.stderr)


if __name__ == "__main__":
    main()
