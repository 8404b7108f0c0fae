"""What the tests in this folder share. Each takes the program as its first argument."""

import importlib.util
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

PROGRAM = Path(sys.argv.pop(1)).absolute()
SOURCE = Path(__file__).absolute().parents[2]
SKIPPED = 77  # The exit code that ctest reports as a skip.


def skip_without(*modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            print(f"skipped: {sys.executable} has no {module}")
            sys.exit(SKIPPED)


def main(default_test: str | list[str] | None = None) -> None:
    """Runs the calling module's tests. It counts as skipped only if every one of them was."""
    result = unittest.main(defaultTest=default_test, verbosity=2, exit=False).result
    if not result.wasSuccessful() or not (result.testsRun or result.skipped):
        sys.exit(1)
    sys.exit(SKIPPED if len(result.skipped) >= result.testsRun else 0)


class InFolder(unittest.TestCase):
    """Each test has an empty folder to run the program in."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="bench host ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def call(self, *words: str | Path, code: int = 0, program: Path = PROGRAM) -> str:
        """Returns all that it printed."""
        done = subprocess.run(
            [program, *words],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.assertEqual(done.returncode, code, done.stdout)
        return done.stdout

    def cells(self, code: int = 0, **scenario: Any) -> Any:
        (self.folder / "s.yaml").write_text(
            json.dumps({"measure": {"steps": 3}, "explain": False, **scenario})
        )
        self.printed = self.call("s.yaml", "--out", "r", "--force", "--strict", code=code)
        return json.loads((self.folder / "r/results.json").read_text())["cells"]
