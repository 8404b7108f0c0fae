"""The Python package, as a build ships it."""

import contextlib
import importlib
import io
import json
import os
import sys

from program import PROGRAM, SOURCE, InFolder, main

sys.path.insert(0, str(PROGRAM.parents[1] / "lib/bench-host/python"))
bench_host = importlib.import_module("bench_host")

NET = "input: [3, 4, 4]\nclasses: 2\nlayers: [global_avg_pool, linear: {out: classes}]\n"


class Package(InFolder):
    def setUp(self) -> None:
        super().setUp()
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)

    def test_a_scenario_may_be_a_dictionary(self) -> None:
        (self.folder / "né #1 🙂.yaml").write_text(NET)
        scenario = {"model": "né #1 🙂.yaml", "backend": "reference", "explain": False}
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            results = bench_host.run(scenario, {"matrix.batch": [2, 4], "measure.steps": 3})
        self.assertIn("2 of 2 cells", printed.getvalue())
        self.assertEqual([row["batch"] for row in results.rows], [2, 4])
        self.assertEqual([row["step_ms.steps"] for row in results.rows], [3, 3])
        self.assertEqual(bench_host.load(results.folder), results)
        self.assertEqual(sorted(os.listdir()), ["né #1 🙂.yaml", "results"])

    def test_bad_input_raises_the_message(self) -> None:
        with self.assertRaisesRegex(bench_host.RunError, 'Did you mean "batch"'):
            bench_host.run("amp_cifar", {"bacth": 2})

    def test_the_cells_of_an_unfinished_run_include_its_journal(self) -> None:
        document = bench_host.load(SOURCE / "tests/data/release").document
        first, *rest = cells = document["cells"]
        unfinished = {**document, "complete": False, "cells": [first]}
        (self.folder / "results.json").write_text(json.dumps(unfinished))
        lines = "".join(json.dumps(cell) + "\n" for cell in cells)
        (self.folder / "results.json.journal").write_text(lines + '{"id": "cut sh')
        self.assertTrue(rest)
        self.assertEqual(bench_host.load(".").document["cells"], cells)

    def test_a_later_format_is_refused(self) -> None:
        (self.folder / "results.json").write_text('{"format": 2, "cells": []}')
        with self.assertRaisesRegex(ValueError, "needs a later bench-host"):
            bench_host.load(".")


if __name__ == "__main__":
    main()
