"""Writes sample.parquet with pyarrow, as the Hugging Face hub does, and the same rows as sample.jsonl."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

rows = [
    {"id": "a", "n": 1, "score": 0.5, "ok": True, "tests": ["x", "é [1]"], "items": [{"k": "v", "n": 2}]},
    {"id": "b", "n": None, "score": None, "ok": False, "tests": [], "items": []},
    {"id": "line\r\nbreak", "n": 3, "score": 2.0, "ok": None, "tests": None, "items": [{"k": "w", "n": None}]},
]
pq.write_table(pa.Table.from_pylist(rows), "sample.parquet", row_group_size=2)
with open("sample.jsonl", "w", encoding="utf-8") as out:
    out.writelines(json.dumps(row) + "\n" for row in rows)
