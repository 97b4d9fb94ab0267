"""Reads and writes files with pyarrow, DuckDB and fastavro, for the tests beside it. It prints JSON."""

import datetime
import json
import math
import sys
import uuid
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq


def plain(value: object) -> object:
    """What JSON has no form for shows its type."""
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [plain(inner) for inner in value]
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Decimal | datetime.date | datetime.time) or isinstance(value, float) and math.isnan(value):
        return f"{type(value).__name__} {value}"
    return value


def database() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("set timezone = 'UTC'")
    return connection


def read_parquet(folder: Path) -> object:
    by_duckdb = database().execute("from read_parquet(?)", [f"{folder}/**/*.parquet"]).to_arrow_table()
    tables = {"pyarrow": pq.read_table(folder), "duckdb": by_duckdb}
    return {name: plain(table.to_pylist(maps_as_pydicts="strict")) for name, table in tables.items()}


def read_avro(folder: Path) -> object:
    def records(path: Path) -> object:
        with path.open("rb") as file:
            return list(fastavro.reader(file))

    return [records(path) for path in sorted(folder.glob("*/*.avro"))]


def write(folder: Path) -> object:
    """Gives what should be read from each file: its rows, or the end of an error."""
    return write_with_pyarrow(folder) | write_with_duckdb(folder) | write_with_fastavro(folder)


def write_with_pyarrow(folder: Path) -> dict[str, Any]:
    line = pa.struct([("item", pa.large_string()), ("sizes", pa.list_(pa.int8()))])
    identity = uuid.UUID(int=1)
    columns = {
        "n": (1, pa.uint64(), 1),
        "at": (1772359200000000001, pa.timestamp("ns", "Europe/Prague"), "2026-03-01T10:00:00.000000001Z"),
        "day": (datetime.date(2026, 3, 1), pa.date32(), "2026-03-01"),
        "price": (Decimal("-12345678901234567890.10"), pa.decimal128(30, 2), "-12345678901234567890.10"),
        "real": (-math.inf, pa.float32(), "-Infinity"),
        "seal": (b"\x00\xff", pa.binary(), "AP8="),
        "id": (identity.bytes, pa.uuid(), str(identity)),
        "kind": ("ř", pa.dictionary(pa.int8(), pa.string()), "ř"),
        "names": ([(1, "a"), (2, None)], pa.map_(pa.int32(), pa.string()), {"1": "a", "2": None}),
        "lines": ([{"item": "a", "sizes": [1, None]}, None], pa.list_(line), [{"item": "a", "sizes": [1, None]}, None]),
    }
    table = pa.table({name: pa.array([value, None], kind) for name, (value, kind, _) in columns.items()})
    expected: dict[str, Any] = {}
    for codec in ["none", "snappy", "gzip", "brotli", "lz4", "zstd"]:
        version = "2.0" if codec == "zstd" else "1.0"
        pq.write_table(
            table, folder / f"{codec}.parquet", compression=codec, data_page_version=version, row_group_size=1
        )
        expected[f"{codec}.parquet"] = [{name: column[2] for name, column in columns.items()}, dict.fromkeys(columns)]

    # As Spark writes them.
    old = pa.table({"at": [datetime.datetime(2026, 3, 1, 10)], "list": [[datetime.datetime(9999, 12, 31)]]})
    pq.write_table(old, folder / "old.parquet", use_deprecated_int96_timestamps=True, use_compliant_nested_type=False)
    return expected | {"old.parquet": [{"at": "2026-03-01T10:00:00", "list": ["9999-12-31T00:00:00"]}]}


def write_with_duckdb(folder: Path) -> dict[str, Any]:
    query = "select range as n, {'tags': ['a', null]} as s, 1.5::decimal(4, 1) as d, map {'k': 1} as m from range(5000)"
    database().sql(query).write_parquet(str(folder / "duck.parquet"), row_group_size=2048)
    database().sql("select interval 1 month as wait").write_parquet(str(folder / "interval.parquet"))
    database().sql("select unnest(['infinity', '2026-03-01'])::date as day").write_parquet(str(folder / "end.parquet"))
    return {
        "duck.parquet": [{"n": n, "s": {"tags": ["a", None]}, "d": "1.5", "m": {"k": 1}} for n in range(5000)],
        "interval.parquet": "whose months cannot be read; leave it out",
        "end.parquet": [{"day": "2026-03-01"}],
    }


def write_with_fastavro(folder: Path) -> dict[str, Any]:
    fields = [{"name": "n", "type": "long"}, {"name": "tags", "type": ["null", {"type": "map", "values": "string"}]}]
    records = [{"n": n, "tags": {"k": "ř"} if n % 2 else None} for n in range(5000)]
    expected: dict[str, Any] = {}
    for codec in ["null", "deflate", "snappy", "zstandard", "bzip2"]:
        with (folder / f"{codec}.avro").open("wb") as file:
            fastavro.writer(file, {"type": "record", "name": "R", "fields": fields}, records, codec=codec)
        expected[f"{codec}.avro"] = records
    return expected | {"bzip2.avro": 'it is compressed with "bzip2", not with deflate, snappy or zstandard'}


if __name__ == "__main__":
    commands = {"read-parquet": read_parquet, "read-avro": read_avro, "write": write}
    print(json.dumps(commands[sys.argv[1]](Path(sys.argv[2]))))
