"""python -m benchmarks.split_rows ROWS.parquet COLUMNS PARTS FOLDER WHOLE

Saves the first columns as part files, and as one file.
"""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet


def save(table: pa.Table, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pa.parquet.write_table(table, path)
    else:
        pa.csv.write_csv(table, path, pa.csv.WriteOptions(delimiter="\t", quoting_style="none"))


def main(source: str, columns: str, parts: str, folder: str, whole: str) -> None:
    table = pa.parquet.read_table(source).select(range(int(columns)))
    step = max(len(table) // int(parts), 1)
    for number, start in enumerate(range(0, len(table), step)):
        save(table.slice(start, step), Path(folder, f"part-{number}{Path(whole).suffix}"))
    save(table, Path(whole))


main(*sys.argv[1:])
