"""What the build makes of machines other than this one, which stand-in programs describe."""

import os
import subprocess

from program import SOURCE, InFolder, main

CUDA_13 = "echo sm_75 sm_80 sm_86 sm_87 sm_89 sm_90 sm_100 sm_120"
CUDA_12_4 = "echo sm_70 sm_75 sm_80 sm_86 sm_87 sm_89 sm_90"
CHOOSE = f"""
cmake_minimum_required(VERSION 3.22)
include("{SOURCE}/cmake/Gpus.cmake")
bh_local_gpus(cards)
bh_gpu_architectures(chosen nvcc "${{cards}}")
message("${{chosen}}")
"""


class Configure(InFolder):
    def cmake(self, *words: str, nvidia_smi: str, nvcc: str) -> str:
        for name, script in (("nvidia-smi", nvidia_smi), ("nvcc", nvcc)):
            (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.folder / name).chmod(0o755)
        variables = {**os.environ, "PATH": f"{self.folder}:{os.environ['PATH']}"}
        variables.pop("CUDAARCHS", None)
        done = subprocess.run(
            ["cmake", *words],
            cwd=self.folder,
            env={**variables, "CUDACXX": "nvcc"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stdout)
        return done.stdout

    def test_each_card_gets_code_that_it_can_load(self) -> None:
        (self.folder / "choose.cmake").write_text(CHOOSE)
        for cards, nvcc, expected in (
            ("8.7", CUDA_13, "87-real"),
            ("12.0", CUDA_13, "120-real"),
            ("12.0", CUDA_12_4, "90"),
            (r"7.5\n9.0\n9.0", CUDA_13, "75-real;90-real"),
            ("7.0", CUDA_12_4, ""),
            ("No devices were found", CUDA_13, "75-real;80;90;100-real;120-real"),
            ("", CUDA_12_4, "75-real;80;90"),
        ):
            chosen = self.cmake("-P", "choose.cmake", nvidia_smi=f"printf '{cards}'", nvcc=nvcc)
            self.assertEqual(chosen.strip(), expected, cards)

    def test_a_plugin_that_is_left_out_says_why(self) -> None:
        words = ("-S", str(SOURCE), "-B", "b", "-DBH_TESTS=OFF", "-DBH_GPUS=local")
        for nvidia_smi, reason in (("exit 9", "showed no GPU"), ("echo 8.6", "CUDAHOSTCXX")):
            self.cmake(*words, nvidia_smi=nvidia_smi, nvcc="echo unsupported GNU version; exit 1")
            note = self.folder / "b/lib/bench-host/plugins/custom.missing"
            self.assertIn(reason, note.read_text())


if __name__ == "__main__":
    main()
