"""Prints, as JSON, a digest of Parquet files by each reader that is named.

Usage: readers.py duckdb,arrow FILE...
"""

import json
import sys

import duckdb
from pyarrow import parquet  # type: ignore[import-untyped]

# Only the file name may differ between two compactions of one table.
DIGEST = """select count(*), sum(hash(t)::hugeint)
    from (select * exclude (_hoodie_file_name) from rows) t"""


def digest(reader: str, paths: list[str]) -> str:
    count = total = 0
    for path in paths:
        db = duckdb.connect(config={"autoinstall_known_extensions": False})
        db.execute("set enable_progress_bar = false")  # it would go to standard output
        if reader == "duckdb":
            db.register("rows", db.read_parquet(path, hive_partitioning=False))
        else:
            table = parquet.ParquetFile(path, page_checksum_verification=True).read()
            table.validate(full=True)
            db.register("rows", table)
        rows, hashes = db.sql(DIGEST).fetchall()[0]
        count, total = count + rows, total + (hashes or 0)
    return f"{count} rows, hash {total}"


if __name__ == "__main__":
    print(json.dumps([digest(name, sys.argv[2:]) for name in sys.argv[1].split(",")]))
