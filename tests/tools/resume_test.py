"""--resume continues the same experiment, even after a move, and refuses a changed one."""

import json
import shutil
import struct
import zlib
from pathlib import Path

from program import PROGRAM, main
from small_sweep import BUILT_TESTS, MODEL, SmallSweep

RESUME = "s.yaml", "--out=r", "--resume"


class Resume(SmallSweep):
    def cut_short(self, name: str = "r") -> None:
        """Leaves the first cell, as a kill after it would."""
        results = self.results(name)
        results.update(complete=False, cells=results["cells"][:1])
        (self.folder / name / "results.json").write_text(json.dumps(results))

    def write_idx(self, name: str, pixel: int) -> None:
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        for split in "train", "t10k":
            images = struct.pack(">4I", 0x803, 4, 8, 8) + bytes([pixel, 9] * 128)
            labels = struct.pack(">2I", 0x801, 4) + bytes(range(4))
            (self.folder / name / f"{split}-images-idx3-ubyte").write_bytes(images)
            (self.folder / name / f"{split}-labels-idx1-ubyte").write_bytes(labels)

    def test_a_change_to_the_model_that_another_extends_is_refused(self) -> None:
        (self.folder / "net.yaml").write_text("extends: base.yaml")
        (self.folder / "base.yaml").write_text(MODEL)
        self.finish(*RESUME)
        self.cut_short()
        (self.folder / "base.yaml").write_text(MODEL.replace("kernel: 3", "kernel: 1"))
        self.assertIn("the model net has changed", self.finish(*RESUME, code=2))
        (self.folder / "base.yaml").write_text(MODEL + " # Only a comment.")
        self.assertIn("1 of 6 cells are done", self.finish(*RESUME))

    def test_a_change_to_the_data_is_refused(self) -> None:
        command = *RESUME, "--set=data={name: idx, path: idx}", "--set=batch=2"
        self.write_idx("idx", 1)
        self.finish(*command)
        self.write_idx("idx", 2)
        self.assertIn("the data has changed", self.finish(*command, code=2))

    def test_a_moved_folder_resumes_as_one_run(self) -> None:
        self.write_idx("old/a", 1)
        self.write_idx("old/b", 2)
        (self.folder / "old/net.yaml").write_text(MODEL)
        (self.folder / "old/s.yaml").write_text(
            "{model: net.yaml, backend: reference, batch: 2, explain: false, measure: {steps: 1},"
            " matrix: {data: [{name: idx, path: a}, {name: idx, path: b}]}}"
        )
        self.finish("old/s.yaml", "--out=old/r")
        self.cut_short("old/r")
        (kept,) = self.times("old/r").values()
        (self.folder / "old").rename(self.folder / "new")
        self.finish("new/s.yaml", "--out=new/r", "--resume")
        first, second = self.results("new/r")["cells"]
        self.assertEqual(first["step_ms"], kept)
        self.assertIn("new/a", first["id"])
        self.assertEqual(second["baseline"], first["id"])

    def test_a_rebuilt_plugin_is_recorded_and_reported(self) -> None:
        plugin = self.folder / "mine.so"
        shutil.copy(BUILT_TESTS / "plugins/faulty.so", plugin)
        command = *RESUME, "--set=backend={path: mine.so}"
        self.assertNotIn("differs", self.finish(*command))
        build = self.results()["cells"][0]["plugins"]["backend"]
        self.assertEqual(build["checksum"], f"{zlib.crc32(plugin.read_bytes()):08x}")
        self.cut_short()
        plugin.write_bytes(plugin.read_bytes() + b"rebuilt")
        warning = "The backend plugin faulty differs between cells"
        self.assertIn(warning, self.finish(*command).partition("[2/3]")[0])
        self.assertIn(warning, (self.folder / "r/report.md").read_text())

    def version_of(self, plugin: str, folder: Path) -> str:
        listed = self.finish("list", "plugins", f"--plugin-dir={folder}")
        return listed.partition(f" {plugin} ")[2].split()[0]

    def test_a_frameworks_version_follows_its_python_files(self) -> None:
        built = PROGRAM.parents[1] / "lib/bench-host/plugins"
        own = self.folder / "plugins"
        for folder in "pytorch_backend", "python_framework":
            shutil.copytree(built / folder, own / folder)
        shutil.copy(built / "pytorch.so", own)
        versions = [self.version_of("pytorch", own), self.version_of("pytorch", own)]
        for file in "pytorch_backend/step.py", "python_framework/__main__.py":
            (own / file).write_text((own / file).read_text() + "# Edited.\n")
            versions.append(self.version_of("pytorch", own))
        self.assertEqual(versions[0], versions[1])
        self.assertEqual(len(set(versions)), 3)

    def test_the_python_backends_version_follows_its_package(self) -> None:
        built = PROGRAM.parents[1] / "lib/bench-host"
        own = self.folder / "own"
        shutil.copytree(built / "python", own / "python")
        (own / "plugins").mkdir()
        shutil.copy(built / "plugins/python.so", own / "plugins")
        before = self.version_of("python", own / "plugins")
        self.assertEqual(self.version_of("python", own / "plugins"), before)
        with (own / "python/bench_host/kernels/plan.py").open("a") as source:
            source.write("# Edited.\n")
        self.assertNotEqual(self.version_of("python", own / "plugins"), before)

    def test_failed_cells_run_again_on_request_and_may_have_more_time(self) -> None:
        command = "s.yaml", "--out=r", "--set=batch=2"
        self.finish(*command)
        results = self.results()
        results["cells"][1].update(status="wrong", reason="a race")
        (self.folder / "r/results.json").write_text(json.dumps(results))
        self.assertIn("--retry-failed", self.finish(*command, "--resume", code=1))
        self.finish(*command, "--retry-failed", "--set=timeout=100")
        kept, again = self.results()["cells"]
        self.assertEqual(kept["step_ms"], results["cells"][0]["step_ms"])
        self.assertEqual(again["status"], "ok")
        self.assertIn("found wrong: a race", self.results()["notes"][-1])


if __name__ == "__main__":
    main()
