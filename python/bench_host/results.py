"""Reading results.json."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FORMAT = 1

Row = dict[str, Any]


def columns(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from columns(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


@dataclass(frozen=True)
class Results:
    folder: Path
    document: dict[str, Any] = field(repr=False)

    @property
    def rows(self) -> list[Row]:
        """One for each cell, for `pandas.DataFrame`. Nested fields are named `step_ms.median`."""
        return [dict(columns(cell)) for cell in self.document["cells"]]


def load(path: str | os.PathLike[str]) -> Results:
    """Reads a results folder, or its results.json. The run may be unfinished."""
    file = Path(path) / "results.json" if Path(path).is_dir() else Path(path)
    document = json.loads(file.read_bytes())
    if not isinstance(document, dict) or "format" not in document or "cells" not in document:
        raise ValueError(f"{file} is not a results file")
    if document["format"] > FORMAT:
        raise ValueError(f"{file} has format {document['format']}, which needs a later bench-host")
    journal = Path(f"{file}.journal")
    if not document["complete"] and journal.exists():
        stored = {cell["id"] for cell in document["cells"]}
        # What follows the last line break was cut short.
        waiting = map(json.loads, journal.read_bytes().split(b"\n")[:-1])
        document["cells"] += [cell for cell in waiting if cell["id"] not in stored]
    return Results(file.absolute().parent, document)
