"""Long sweeps lose nothing: hangs, signals, kills, a full disk or memory, and shards."""

import os
import random
import resource
import signal
import time
from functools import partial

from program import main
from small_sweep import BUILT_TESTS, MODEL, SCENARIO, SmallSweep, wait_until, workers_in

HANGS = ["--set", "matrix.backend=[reference, {name: faulty, fault: hang}]"]


class Sweeps(SmallSweep):
    def test_a_hang_fails_only_its_own_cell(self) -> None:
        self.finish("s.yaml", "--out=r", *HANGS, "--set=batch=2", "--set=timeout=2", code=1)
        good, hung = self.results()["cells"]
        self.assertEqual((good["status"], hung["status"]), ("ok", "failed"))
        self.assertIn('timeout of 2 s at the stage "compiling and tuning"', hung["reason"])
        self.assertEqual(workers_in(self.folder), [])

    def test_a_signal_leaves_reports_of_what_is_finished(self) -> None:
        hangs = "{batch: 3, timeout: 60, backend: {name: faulty, fault: hang}}"
        cases = f"cases=[{{batch: 2, backend: reference}}, {hangs}]"
        (self.folder / "s.yaml").write_text(SCENARIO.partition("matrix")[0])
        for number in signal.SIGINT, signal.SIGTERM:
            with self.start("s.yaml", "--out", number.name, "--set", cases) as process:
                self.assertTrue(wait_until(partial(self.times, number.name)))
                os.killpg(process.pid, number)
                self.assertIn("1 of 2 cells are done", process.communicate()[0])
            self.assertEqual(process.returncode, -number)
            self.assertEqual([c["status"] for c in self.results(number.name)["cells"]], ["ok"])
            self.assertIn("did not reach", (self.folder / number.name / "report.md").read_text())
            self.assertEqual(workers_in(self.folder), [])

    def test_a_hung_worker_dies_with_the_host(self) -> None:
        with self.start(
            "s.yaml", "--out=r", *HANGS, "--set=timeout=30", "--set=batch=2"
        ) as process:
            self.assertTrue(any("fault=hang" in line for line in process.stdout or ()))
            self.assertTrue(any("compiling" in line for line in process.stdout or ()))
            self.assertIn("another run", self.finish("s.yaml", "--out=r", "--force", code=2))
            process.kill()
        self.assertTrue(wait_until(lambda: not workers_in(self.folder)))

    def test_fifty_kills_lose_no_finished_cell(self) -> None:
        began = time.monotonic()
        self.finish("s.yaml", "--out=whole")
        whole = time.monotonic() - began
        moments = random.Random(0)
        sweep = midway = 0
        for _ in range(50):
            name = f"r{sweep}"
            before = self.times(name)
            with self.start("s.yaml", "--out", name, "--resume") as process:
                time.sleep(moments.uniform(0, whole))
                process.kill()
                process.communicate()
            after = self.times(name)
            self.assertEqual(before, {cell: after.get(cell) for cell in before})
            midway += 0 < len(after) < 6
            if self.results(name)["complete"]:
                self.assertEqual(list(after), list(self.times("whole")))
                sweep += 1
        self.assertGreater(midway, 0)
        self.finish("s.yaml", "--out", f"r{sweep}", "--resume")
        self.assertEqual(list(self.times(f"r{sweep}")), list(self.times("whole")))
        self.assertTrue(wait_until(lambda: not workers_in(self.folder)))

    def test_resuming_refuses_a_change(self) -> None:
        self.assertIn("no results in results/sweep", self.finish("s.yaml", "--resume", code=2))
        self.finish("s.yaml")
        again = self.finish("s.yaml", "--resume")
        self.assertIn("6 of 6 cells are done", again)
        self.assertNotIn("warming up", again)
        for change, message in ("--set=seed=1", '"seed"'), ("--filter=batch=2", "--filter"):
            self.assertIn(message, self.finish("s.yaml", "--resume", change, code=2))
        (self.folder / "net.yaml").write_text(MODEL.replace("kernel: 3", "kernel: 1"))
        self.assertIn("a model's file", self.finish("s.yaml", "--resume", code=2))
        self.assertIn("one of the two", self.finish("s.yaml", "--resume", "--force", code=2))

    def test_a_full_disk_leaves_results_that_can_be_resumed(self) -> None:
        command = "s.yaml", "--out=r", "--set=verify=false"
        full = [(resource.RLIMIT_FSIZE, 12_000)]
        self.assertIn("cannot write r/results.json", self.finish(*command, code=1, limits=full))
        self.assertIn(len(self.times()), range(1, 6))
        self.finish(*command, "--resume")
        self.assertEqual(len(self.times()), 6)

    def test_a_folder_that_cannot_be_written_is_found_first(self) -> None:
        text = self.finish("s.yaml", "--out=r", code=2, limits=[(resource.RLIMIT_FSIZE, 1)])
        self.assertIn("cannot write results to r", text)
        self.assertNotIn("[1/6]", text)

    def test_a_cell_that_would_not_fit_in_memory_fails_alone(self) -> None:
        (self.folder / "s.yaml").write_text(SCENARIO.partition("matrix")[0] + "backend: reference")
        leaks = "{batch: 3, backend: {name: faulty, fault: leak}}"
        cases = f"cases=[{{batch: 1000000}}, {leaks}, {{batch: 2}}]"
        small = [(resource.RLIMIT_RSS, 600 << 20)]
        self.finish("s.yaml", "--out=r", "--set", cases, code=1, limits=small)
        large, leaking, good = self.results()["cells"]
        self.assertEqual([large["status"], leaking["status"]], ["out_of_memory"] * 2)
        self.assertRegex(large["reason"], r"needs \d+ MiB more of host memory")
        self.assertIn("used up the host's memory", leaking["reason"])
        self.assertEqual(good["status"], "ok")

    def test_two_gpus_share_the_groups_and_keep_each_whole(self) -> None:
        pretend = (
            "s.yaml",
            "--out=r",
            "--set=verify=false",
            f"--plugin-dir={BUILT_TESTS}/pretend_gpu",
        )
        text = self.finish(*pretend, "--device=1,0")
        cells = self.results()["cells"]
        self.assertEqual([cell["batch"] for cell in cells], [2, 2, 3, 3, 4, 4])
        cards = [cell["device"]["card"] for cell in cells]
        self.assertEqual(cards[::2], cards[1::2])
        self.assertEqual(set(cards), {"0", "1"})
        self.assertIn("GPU 1: [", text)
        for bad, message in ("0,2", "0 to 1"), ("0,0", "named twice"), ("0,", "not a number"):
            self.assertIn(message, self.finish(*pretend, "--device", bad, code=2))

    def test_shards_keep_groups_whole_and_join_into_one_run(self) -> None:
        for index in range(1, 5):
            self.finish("s.yaml", f"--shard={index}/4", f"--out=s{index}")
        batches = [[cell["batch"] for cell in self.results(f"s{i}")["cells"]] for i in range(1, 5)]
        self.assertEqual(batches, [[2, 2], [3, 3], [4, 4], []])
        self.finish("report", "s3", "s1", "s4", "s2", "--out=all")
        joined = self.results("all")
        self.assertTrue(joined["complete"])
        self.assertNotIn("runs", joined)
        self.assertEqual([cell["batch"] for cell in joined["cells"]], [2, 2, 3, 3, 4, 4])
        self.finish("report", "s1", "s3", "--out=some")
        self.assertFalse(self.results("some")["complete"])
        self.assertIn("only these were joined: 1, 3", self.results("some")["notes"][-1])
        for bad in "0/4", "5/4", "1", "a/b":
            self.assertIn("from 1 to N", self.finish("s.yaml", "--shard", bad, code=2))


if __name__ == "__main__":
    main()
