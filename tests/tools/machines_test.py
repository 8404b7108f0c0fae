"""Machines unlike ours, through stand-ins: odd GPUs, little memory and other launchers."""

import fcntl
import json
import os
import re
import resource
from itertools import pairwise
from unittest import mock

from program import PROGRAM, main
from small_sweep import BUILT_TESTS, SmallSweep

PRETEND = f"--plugin-dir={BUILT_TESTS}/pretend_gpu"
ON_GPU = "s.yaml", "--out=r", "--force", "--set=verify=false", PRETEND
ONE = "--backend=reference", "--batch=2"


class OnAnotherMachine(SmallSweep):
    def setUp(self) -> None:
        super().setUp()
        variables = mock.patch.dict(os.environ, BENCH_HOST_PYTHON="absent")
        variables.start()
        self.addCleanup(variables.stop)


class OddGpus(OnAnotherMachine):
    @mock.patch.dict(os.environ, PRETEND_GPU="no_kernels")
    def test_a_card_that_cannot_load_our_kernels_is_explained_and_not_used(self) -> None:
        text = self.finish(*ON_GPU, "--device=0,1", code=2)
        for part in "cannot use GPU 1", "sm_120", "CUDA 13.2", "CMAKE_CUDA_ARCHITECTURES=120":
            self.assertIn(part, text)
        self.finish(*ON_GPU, *ONE, "--device=0")
        checkup = json.loads(self.finish("doctor", "--json", PRETEND))
        self.assertIn("GPU 0", [entry["what"] for entry in checkup["found"]])
        self.assertEqual(checkup["missing"][0]["what"], "GPU 1")

    @mock.patch.dict(os.environ, PRETEND_GPU="exclusive")
    def test_on_an_exclusive_card_cells_run_one_at_a_time(self) -> None:
        self.assertIn("exclusive-process mode", self.finish(*ON_GPU, "--batch=2", "--strict"))
        first, second = self.results()["cells"]
        self.assertNotEqual(first["lineup"], second["lineup"])
        self.assertFalse(second["versus"]["baseline"]["paired"])

    @mock.patch.dict(os.environ, PRETEND_GPU="exclusive")
    def test_a_framework_on_an_exclusive_card_is_refused_with_the_cause(self) -> None:
        python = self.folder / "python"  # It passes the probe, which is all that runs.
        python.write_text('#!/bin/bash\necho ready >&"${@: -1}"\nread -r -u "${@: -1}"\n')
        python.chmod(0o755)
        backends = f"--backend={{name: pytorch, python: '{python}'}},reference"
        self.finish(*ON_GPU, "--batch=2", backends)
        framework, plain = self.results()["cells"]
        self.assertEqual((framework["status"], plain["status"]), ("unsupported", "ok"))
        self.assertIn("exclusive-process mode", framework["reason"])

    @mock.patch.dict(os.environ, PRETEND_GPU="exclusive")
    def test_a_card_that_another_process_has_counts_as_none(self) -> None:
        with open(self.folder / "card0", "w") as card:
            fcntl.flock(card, fcntl.LOCK_EX)
            self.assertIn("the GPU is busy", self.finish(*ON_GPU, "--device=gpu", code=2))
            text = self.finish("amp_cifar", "--dry-run", PRETEND)
            self.assertRegex(text, "the GPU is busy.* so without_gpu replaces")

    @mock.patch.dict(os.environ, PRETEND_GPU_MIB="4000")
    def test_a_models_comparison_on_a_gpu_has_two_levels_and_a_batch_that_fits(self) -> None:
        text = self.finish("resnet50", "--dry-run", PRETEND, "--backend=reference")
        self.assertEqual(re.findall(r"amp=(O\d).*batch=(\d+)", text), [("O0", "2"), ("O1", "2")])
        os.environ["PRETEND_GPU_MIB"] = "80000"
        self.assertIn("batch=32", self.finish("resnet50", "--dry-run", PRETEND))

    @mock.patch.dict(os.environ, MOCK_KERNELS_OVERLAP="1")
    def test_kernels_that_overlap_follow_each_other_in_the_trace(self) -> None:
        self.finish("s.yaml", "--out=r", *ONE, "--profile")
        events = json.loads((self.folder / "r/profile/1.trace.json").read_text())["traceEvents"]
        kernels = [e for e in events if e["ph"] == "X" and (e["pid"], e["tid"]) == (2, 8)]
        self.assertGreater(len(kernels), 10)
        for before, after in pairwise(sorted(kernels, key=lambda event: event["ts"])):
            self.assertLess(before["ts"] + before["dur"], after["ts"])
        self.assertIn(1.001, [event["args"].get("launched_early_us") for event in kernels])


class Launchers(OnAnotherMachine):
    def test_only_open_mpis_launcher_gets_open_mpis_options(self) -> None:
        if not (PROGRAM.parents[1] / "lib/bench-host/plugins/mpi.so").exists():
            self.skipTest("there is no MPI")
        for version, options in (
            ("mpirun (Open MPI) 5.0.3", "--bind-to none --use-hwthread-cpus -n 2 "),
            ("HYDRA build details:", "-n 2 "),
            ("Intel(R) MPI Library for Linux* OS, Version 2021.11", "-n 2 "),
        ):
            mpirun = self.folder / "mpirun"
            mpirun.write_text(f'#!/bin/sh\necho "$*" >words\necho "{version}"\n')
            mpirun.chmod(0o755)
            with mock.patch.dict(os.environ, PATH=f"{self.folder}:{os.environ['PATH']}"):
                os.environ.pop("SLURM_JOB_ID", None)
                self.finish("s.yaml", *ONE, "--set=ranks=2", code=1)
            self.assertRegex((self.folder / "words").read_text(), f"^{options}/")


class LargestBatch(OnAnotherMachine):
    @mock.patch.dict(os.environ, PRETEND_GPU_MIB="2")
    def test_it_fills_the_card_and_is_kept_on_resuming(self) -> None:
        run = "s.yaml", "--out=r", "--set=verify=false", PRETEND, "--backend=reference"
        (self.folder / "net.yaml").write_text(
            "{input: [4, 1, 1], classes: 4, layers: [linear: {out: 2048}, relu, linear: {out: 4}]}"
        )
        self.finish(*run, "--batch=4,max", "--strict")
        small, largest = cells = self.results()["cells"]
        self.assertEqual((small["batch"], largest["settings"]["batch"]), (4, "max"))
        self.assertIn("batch=max", largest["id"])
        self.assertIn(largest["batch"], range(8, 64))

        os.environ["PRETEND_GPU_MIB"] = "4"
        self.finish(*run, "--batch=4,max", "--resume")
        self.assertEqual(self.results()["cells"], cells)

        os.environ["PRETEND_GPU_MIB"] = "2"
        self.finish(*run, "--force", f"--batch={largest['batch'] + 1}", code=1)
        self.assertEqual(self.results()["cells"][0]["status"], "out_of_memory")

    @mock.patch.dict(os.environ, PRETEND_GPU_MIB="0")
    def test_a_cell_that_never_fits_says_so(self) -> None:
        self.finish(*ON_GPU, "--backend=reference", "--batch=max", code=1)
        (cell,) = self.results()["cells"]
        self.assertEqual(cell["status"], "out_of_memory")
        self.assertIn("at a batch of 2: ", cell["reason"])

    def test_on_the_cpu_it_is_verified_within_half_of_the_memory(self) -> None:
        (self.folder / "net.yaml").write_text(
            "{input: [2, 1, 1], classes: 2, layers: [linear: {out: 65536}, relu, linear: {out: 2}]}"
        )
        limits = [(resource.RLIMIT_RSS, 300 << 20)]
        self.finish("s.yaml", "--out=r", "--backend=reference", "--batch=max", limits=limits)
        (cell,) = self.results()["cells"]
        self.assertTrue(cell["verified"])
        self.assertGreater(cell["batch"], 2)
        self.assertLess(cell["peak_memory_bytes"], 150 << 20)

    def test_a_wrong_backend_is_wrong_whatever_fits(self) -> None:
        backend = "--backend={name: faulty, fault: mask}"
        self.finish("s.yaml", "--out=r", backend, "--batch=max", code=1)
        self.assertEqual(self.results()["cells"][0]["status"], "wrong")


if __name__ == "__main__":
    main()
