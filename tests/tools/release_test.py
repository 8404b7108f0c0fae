"""A scenario and results of release 0.1.0 still work. tests/data/release holds them."""

import csv
import json
import shutil
from typing import Any

from program import SOURCE, InFolder, main

RELEASE = SOURCE / "tests/data/release"
RESUME = "scenario.yaml", "--out=r", "--resume"
# These are recomputed from the samples whenever results are read.
COMPARISONS = "baseline", "speedup", "versus"


def leaves(value: Any, place: str = "") -> dict[str, Any]:
    """Every scalar and empty container of a JSON value, by its JSON pointer."""
    if not isinstance(value, dict | list) or not value:
        return {place: value}
    found = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        found.update(leaves(item, f"{place}/{key}"))
    return found


class Release(InFolder):
    def setUp(self) -> None:
        """The folder r holds the release's results."""
        super().setUp()
        for name in "scenario.yaml", "net.yaml":
            shutil.copy(RELEASE / name, self.folder)
        (self.folder / "r").mkdir()
        shutil.copy(RELEASE / "results.json", self.folder / "r")
        self.old = self.read("r")

    def read(self, name: str) -> Any:
        return json.loads((self.folder / name / "results.json").read_text())

    def store(self, results: Any) -> None:
        (self.folder / "r/results.json").write_text(json.dumps(results))

    def assert_keeps(self, old: Any, new: Any) -> None:
        """`new` has every value of `old`, and may have more."""
        old_leaves, new_leaves = leaves(old), leaves(new)
        changed = {
            place: (value, new_leaves.get(place, "is missing"))
            for place, value in old_leaves.items()
            if new_leaves.get(place, "is missing") != value
        }
        self.assertEqual(changed, {})

    def assert_keeps_cells(self, old_cells: Any, new_cells: Any) -> None:
        for old, new in zip(old_cells, new_cells, strict=True):
            self.assertLessEqual(old.keys(), new.keys())
            self.assertLessEqual(
                leaves(old.get("versus", {})).keys(), leaves(new.get("versus", {})).keys()
            )
            self.assert_keeps({key: old[key] for key in old if key not in COMPARISONS}, new)

    def move_model_here(self) -> None:
        """Gives the expected cells the path that a run in this folder records."""
        for cell in self.old["cells"]:
            cell["settings"]["model"]["path"] = str(self.folder.resolve() / "net.yaml")

    def test_the_scenario_gives_the_same_cells(self) -> None:
        self.call("scenario.yaml", "--out=new")
        new = self.read("new")
        self.assertEqual(new["scenario"], self.old["scenario"])
        self.move_model_here()
        for old, cell in zip(self.old["cells"], new["cells"], strict=True):
            self.assertLessEqual(old.keys(), cell.keys())
            same = "id", "status", "reason", "settings", "verified", "flops_per_step", "baseline"
            self.assert_keeps({key: old[key] for key in same if key in old}, cell)
        # The same weights and batches give the same training, up to rounding.
        self.assertAlmostEqual(
            new["cells"][0]["test_accuracy"], self.old["cells"][0]["test_accuracy"], delta=0.01
        )
        # This machine may be slower by any factor, so the new cells get the old times.
        for old, cell in zip(self.old["cells"], new["cells"], strict=True):
            if cell["status"] == "ok":
                cell["step_ms"] = old["step_ms"]
                cell.pop("cpu_wait", None)
        self.store(new)
        self.call("compare", RELEASE, "r")

    def test_every_report_is_made_and_no_field_is_lost(self) -> None:
        self.call("report", "r", "--out=again", "--export=gbench")
        again = self.read("again")
        profile = self.old["cells"][0]["profile"]
        for key in "text", "trace":  # These files stay where the run wrote them.
            profile[key] = str(self.folder.resolve() / "r" / profile[key])
        self.assert_keeps(self.old | {"cells": None}, again | {"cells": None})
        self.assert_keeps_cells(self.old["cells"], again["cells"])

        reports = self.folder / "again"
        with (reports / "results.csv").open(newline="") as file:
            rows = {row["id"]: row for row in csv.DictReader(file)}
        gbench = (reports / "gbench.json").read_text()
        for cell in self.old["cells"]:
            self.assertEqual(rows[cell["id"]]["status"], cell["status"])
            if cell["status"] == "ok":
                median = float(rows[cell["id"]]["step_ms_median"])
                self.assertAlmostEqual(median, cell["step_ms"]["median"], places=4)
                self.assertIn(cell["id"], gbench)
        self.assertIn("baseline", (reports / "chart.svg").read_text())
        for name in "report.md", "report.html":
            text = (reports / name).read_text()
            for part in "conv_backward_weights", "accuracy", "p99", "nccl is unavailable":
                self.assertTrue(part in text, f"{name} lacks {part}")
        self.assertTrue("wgrad" in (reports / "report.html").read_text(), "conv_layers is missing")

    def test_compare_finds_a_slowdown_and_only_that(self) -> None:
        self.assertNotIn("SLOWER", self.call("compare", "r", "r"))
        times = self.old["cells"][-1]["step_ms"]
        times.update({key: 1000 * times[key] for key in ("median", "min", "max")})
        times["samples"] = [1000 * ms for ms in times["samples"]]
        self.store(self.old)
        self.assertEqual(self.call("compare", RELEASE, "r", code=1).count("SLOWER"), 1)

    def test_an_unfinished_run_resumes_in_another_folder(self) -> None:
        self.store(self.old | {"complete": False, "cells": self.old["cells"][:-1]})
        self.assertIn("--filter", self.call(*RESUME, "--filter=inference", code=2))
        printed = self.call(*RESUME)
        self.assertIn("4 of 5 cells are done", printed)
        self.assertIn("An earlier release began this run", printed)
        resumed = self.read("r")
        self.assertTrue(resumed["complete"])
        self.assertEqual(resumed["fingerprint"], self.old["fingerprint"])
        self.move_model_here()
        self.assert_keeps_cells(self.old["cells"][:-1], resumed["cells"][:-1])
        self.assertEqual(resumed["cells"][-1]["id"], self.old["cells"][-1]["id"])
        self.assertEqual(resumed["cells"][-1]["status"], "ok")


if __name__ == "__main__":
    main()
