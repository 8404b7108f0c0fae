"""Input past a limit is refused within a second and 200 MB. Within them, cost grows linearly."""

import gzip
import os
import shutil
import struct
import subprocess

from program import PROGRAM, InFolder, main

START = "model: m.yaml\nbackend: reference\nbatch: 2\n"
MODEL = "input: [3, 8, 8]\nclasses: 2\n"
LAST = "linear: {out: 2}"


def numbers(count: int) -> str:
    return str(list(range(1, count + 1)))


def entries(count: int) -> str:
    return "{" + ", ".join(f"p{i}: 1" for i in range(count)) + "}"


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))
SCENARIOS = [
    ("#" * (2 << 20), "larger than 1 MiB"),
    ("a: " + "[" * 500_000, "nested too deeply"),
    ("a: " + "{" * 500_000, "nested too deeply"),
    ("a: [" + "1," * 500_000 + "]", "more than 100000 values"),
    ("[" + ":," * 500_000 + "]", "more than 100000 values"),
    ("---\n" * 200_000, "more than 100000 values"),
    (ALIASES, "expands to more than"),
    ("a: &a " + "x" * 500_000 + "\nb: [" + "*a," * 1000 + "]", "expands to more than"),
    (f"{START}matrix: {{seed: {numbers(100)}, batch: {numbers(100)}, epochs: [0, 1]}}", "cells"),
    (
        f"{START}optimizer.lr: {entries(20_000)}\n"
        f"matrix: {{seed: {numbers(101)}, batch: {numbers(100)}}}",
        "cells",
    ),
]
MODELS = [
    (f"layers: [relu: {{repeat: 2000000000}}, {LAST}]", "more than 20000 layers"),
    (f"layers: [{'relu, ' * 90_000}{LAST}]", "more than 20000 layers"),
    (f"params: {entries(20_000)}\nlayers: [relu: {{repeat: 2000000000}}]", "more than"),
    ("blocks: {b: {layers: [b]}}\nlayers: [b]", "32 levels"),
    (
        f"blocks: {{b: {{layers: [{'relu: {repeat: 0}, ' * 10_000}]}}}}\n"
        "layers: [b: {repeat: 19000}]",
        "more than 20000 layers",
    ),
    (f"layers: [relu: {{name: {'x' * 500_000}, repeat: 10000}}]", "a name"),
    ("layers: [conv: {out: 16000000, kernel: 99, pad: 99}]", "2^36 elements"),
]


class Limits(InFolder):
    def setUp(self) -> None:
        """An installation without GPU plugins: merely loading cuBLAS takes 220 MB."""
        super().setUp()
        prefix = PROGRAM.parents[1]
        plugins = "lib/bench-host/plugins"
        for folder in "bin", plugins:
            (self.folder / folder).mkdir(parents=True)
        shutil.copy(PROGRAM, self.folder / "bin")
        for name in "cpu", "reference", "sgd_cpu", "set_to_none":
            shutil.copy(prefix / plugins / f"{name}.so", self.folder / plugins)
        (self.folder / "share").symlink_to(prefix / "share")

    def cost(self, *arguments: str, code: int = 0, message: str = "") -> tuple[float, int]:
        """In seconds of processor time, and bytes."""
        with subprocess.Popen(
            ["bin/bench-host", *arguments],
            cwd=self.folder,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as process:
            text = b"".join(process.stderr or ()).decode()[:300]
            _, status, usage = os.wait4(process.pid, 0)
        self.assertEqual(os.waitstatus_to_exitcode(status), code, text)
        self.assertIn(message, text)
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024

    def assert_refused_cheaply(self, message: str) -> None:
        seconds, memory = self.cost("s.yaml", "--dry-run", code=2, message=message)
        self.assertLess(seconds, 1)
        self.assertLess(memory, 200e6)

    def test_ten_times_the_cells_or_layers_cost_far_less_than_a_hundred_times(self) -> None:
        (self.folder / "s.yaml").write_text(
            START + "task: forward\nexplain: false\nmeasure.steps: 1"
        )
        (self.folder / "m.yaml").write_text(MODEL + "params: {n: 1}\nlayers: [relu: {repeat: n}]")
        for few, many in (
            [("--dry-run", f"--set=matrix.seed={numbers(n)}") for n in (500, 5000)],
            [("--out=r", "--force", f"--set=model.n={n}") for n in (1900, 19_000)],
        ):
            for small, large in zip(
                self.cost("s.yaml", *few), self.cost("s.yaml", *many), strict=True
            ):
                self.assertLess(large, 25 * small, few[0])

    def test_scenarios(self) -> None:
        for text, message in SCENARIOS:
            with self.subTest(text=text[:70]):
                (self.folder / "s.yaml").write_text(text)
                self.assert_refused_cheaply(message)

    def test_models(self) -> None:
        (self.folder / "s.yaml").write_text(START)
        for text, message in MODELS:
            with self.subTest(text=text[:70]):
                (self.folder / "m.yaml").write_text(MODEL + text)
                self.assert_refused_cheaply(message)

    def test_data(self) -> None:
        (self.folder / "m.yaml").write_text(MODEL + f"layers: [{LAST}]")
        (self.folder / "s.yaml").write_text(START + "data: {name: idx, path: .}")
        for count in 2**31, 2**21:
            for name, header in (
                ("images-idx3", struct.pack(">4I", 0x803, count, 32, 32)),
                ("labels-idx1", struct.pack(">2I", 0x801, count)),
            ):
                (self.folder / f"train-{name}-ubyte.gz").write_bytes(gzip.compress(header))
            self.assert_refused_cheaply("ends in record 1")


if __name__ == "__main__":
    main()
