"""A fault on the GPU fails only its own cell."""

import json

from program import PROGRAM, main
from small_sweep import SmallSweep, workers_in


class GpuFaults(SmallSweep):
    program = PROGRAM

    def setUp(self) -> None:
        super().setUp()
        if "cannot use GPU" in self.start("s.yaml", "--dry-run", "--device=gpu").communicate()[0]:
            self.skipTest("there is no GPU")

    def run_cases(self, *cases: object, code: int) -> None:
        scenario = {"model": "net.yaml", "backend": "custom", "batch": 4, "cases": cases}
        (self.folder / "s.yaml").write_text(json.dumps(scenario | {"measure": {"steps": 3}}))
        self.finish("s.yaml", "--out=r", code=code)

    def test_cells_before_and_after_them_keep_their_results(self) -> None:
        self.run_cases(
            {"grad_reset": "zero"},
            {"grad_reset": {"name": "gpu_fault", "fault": "access"}},
            {"grad_reset": {"name": "gpu_fault", "fault": "memory"}},
            {"grad_reset": {"name": "delay", "ms": 1000}, "timeout": 4},
            {"grad_reset": "set_to_none"},
            code=1,
        )
        cells = self.results()["cells"]
        self.assertEqual(
            [cell["status"] for cell in cells], ["ok", "failed", "out_of_memory", "failed", "ok"]
        )
        self.assertIn("illegal memory access", cells[1]["reason"])
        self.assertIn("timeout of 4 s", cells[3]["reason"])
        self.assertEqual(workers_in(self.folder), [])

    def test_nccl_runs_in_the_graph_and_refuses_ranks_that_share_a_gpu(self) -> None:
        cells = self.finish("s.yaml", "--dry-run", "--set=backend=custom", "--set=collective=nccl")
        if "nccl is unavailable" in cells:
            self.skipTest("there is no NCCL")
        self.run_cases({"collective": "nccl", "amp": "O1"}, {"ranks": 2}, code=0)
        one, two = self.results()["cells"]
        self.assertTrue(one["verified"] and one["graph_replay"], one["reason"])
        self.assertIn("nccl", one["libraries"])
        if two["status"] != "ok":
            self.assertIn("a GPU for each of the 2 ranks", two["reason"])


if __name__ == "__main__":
    main()
