"""The pandas index of an Arrow table, when only the table's metadata describes it.

pandas stores evenly spaced labels as a start, a stop and a step. If the rows moved and that note
stayed, the labels would go to other rows. So such an index becomes a column.
"""

import json
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

PANDAS_KEY = b"pandas"


class DescribedIndex(NamedTuple):
    name: Hashable
    labels: range

    def appended_to(self, table: Any) -> Any:
        """Return the table with the labels as its last column, as pandas stores any other index."""
        name, labels = self
        is_free = isinstance(name, str) and name not in table.schema.names
        field = name if is_free else "__index_level_0__"
        note = json.loads(table.schema.metadata[PANDAS_KEY])
        types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
        note["index_columns"] = [field]
        note.setdefault("columns", []).append({"name": name, "field_name": field, **types})
        values = pa.array(np.arange(labels.start, labels.stop, labels.step))
        metadata = table.schema.metadata | {PANDAS_KEY: json.dumps(note)}
        return table.append_column(field, values).replace_schema_metadata(metadata)


def described_index(table: Any) -> DescribedIndex | None:
    """Return None if there is no such index, or it only counts the rows and has no name."""
    try:
        (index,) = json.loads(table.schema.metadata[PANDAS_KEY])["index_columns"]
        name, labels = index["name"], range(index["start"], index["stop"], index["step"])
    except (TypeError, KeyError, ValueError):
        return None
    is_count = name is None and labels == range(len(table))
    return None if is_count or len(labels) != len(table) else DescribedIndex(name, labels)
