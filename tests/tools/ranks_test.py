"""Data-parallel cells on the CPU, started through Open MPI's mpirun."""

import shutil
import unittest

from program import PROGRAM, SOURCE, main
from small_sweep import SmallSweep, wait_until, workers_in

ONE_CELL = "s.yaml", "--out=r", "--force", "--set=backend=reference", "--set=batch=4"
TWO_RANKS = *ONE_CELL, "--set=ranks=2"


@unittest.skipUnless(
    shutil.which("mpirun") and (PROGRAM.parents[1] / "lib/bench-host/plugins/mpi.so").exists(),
    "there is no MPI",
)
class Ranks(SmallSweep):
    def test_they_are_verified_and_report_their_total_and_their_averaging(self) -> None:
        model = f"--set=model='{SOURCE}/tests/data/small_resnet.yaml'"
        text = self.finish(*ONE_CELL, model, "--set=matrix.ranks=[1, 2]", "--set=amp=O2")
        one, two = self.results()["cells"]
        self.assertTrue(one["verified"] and two["verified"])
        self.assertNotIn("communication", one)
        self.assertAlmostEqual(two["images_per_second"] * two["step_ms"]["median"], 8000)
        self.assertGreater(two["communication"]["alone_ms"], 0)
        self.assertGreater(two["phases"]["communicate"]["ms"], 0)
        self.assertIn("averaging ms", text)

    def test_they_share_an_epoch(self) -> None:
        self.finish(*TWO_RANKS, "--set=epochs=1", "--set=batch=500", "--set=verify=false")
        epoch = self.results()["cells"][0]["epochs"][0]
        self.assertEqual(epoch["steps"], 50)

    def test_a_fault_on_any_rank_ends_its_cell_with_a_message(self) -> None:
        faults = "--set=matrix.backend.fault=[second_rank, mask, hang, none]"
        self.finish(*TWO_RANKS, "--set=backend=faulty", faults, "--set=timeout=5", code=1)
        dead, wrong, hung, good = self.results()["cells"]
        self.assertIn("a rank was killed", dead["reason"])
        self.assertEqual(wrong["status"], "wrong")
        self.assertIn("timeout of 5 s", hung["reason"])
        self.assertEqual(good["status"], "ok")
        self.assertTrue(wait_until(lambda: not workers_in(self.folder)))

    def test_a_collective_that_does_not_average_is_wrong(self) -> None:
        self.finish(*ONE_CELL, "--set=collective=doubling", code=1)
        self.assertEqual(self.results()["cells"][0]["status"], "wrong")

    def test_they_die_with_the_host(self) -> None:
        with self.start(*TWO_RANKS, "--set=backend={name: faulty, fault: hang}") as process:
            self.assertTrue(any("compiling" in line for line in process.stdout or ()))
            process.kill()
        self.assertTrue(wait_until(lambda: not workers_in(self.folder)))

    def test_a_launcher_that_does_not_fit_is_named(self) -> None:
        alone = self.folder / "alone"
        alone.write_text('#!/bin/sh\nshift 2\nexec "$@"\n')
        alone.chmod(0o755)
        for launcher, reason in ("./alone", "1 of 2 ranks"), ("./none", "could not be started"):
            self.finish(*TWO_RANKS, "--launcher", launcher, code=1)
            self.assertIn(reason, self.results()["cells"][0]["reason"])


if __name__ == "__main__":
    main()
