"""make_seeds.py PROGRAM FOLDER: writes valid files for the fuzzer to start from, by reader."""

import gzip
import io
import json
import pickle
import shutil
import struct
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

SOURCE = Path(__file__).absolute().parents[2]
SCENARIO = """
model: {name: conv_stack, channels: 2}
input: [2, 4, 4]
batch: 2
loss: sum
measure: {steps: 2}
matrix: {backend: [reference, {name: reference, label: again}]}
cases:
  - &small {model: net.yaml, loss: cross_entropy, epochs: 1, batch: 8192, target_accuracy: 0.1}
  - {<<: *small, epochs: 0, batch: 2, task: inference, profile: true, conv_layers: true}
  - {precision: tf32, optimizer: {name: adam, lr: 1e-3}, collective: {name: mpi}, task: forward}
"""


class Array:
    """Pickles as NumPy's arrays do, with too few bytes."""

    def __reduce__(self) -> tuple[object, ...]:
        return Array, (), (1, (10_000, 3072), ("dtype", ("u1",)), False, b"pixels")


def cifar() -> list[bytes]:
    batch = {b"data": Array(), b"labels": [1] * 10_000}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        entry = tarfile.TarInfo("cifar/data_batch_1.bin")
        entry.size = 100
        tar.addfile(entry, io.BytesIO(bytes(100)))
    return [
        b"\0" + archive.getvalue()[:2048],
        b"\0" + gzip.compress(archive.getvalue()),
        b"\1" + bytes(3073),
        *(b"\2" + pickle.dumps(batch, protocol) for protocol in (2, 3, 4)),
        b"\2" + pickle.dumps({b"data": Array(), b"labels": [1, 300, 70_000]}, 2),
    ]


def idx() -> list[bytes]:
    files = [struct.pack(">4I", 0x803, 2, 2, 2) + bytes(range(8)), struct.pack(">2IH", 0x801, 2, 1)]
    return [b"|||".join(files * 2), b"|||".join(map(gzip.compress, files * 2))]


def results(program: Path) -> list[bytes]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "s.yaml").write_text(SCENARIO)
        (folder / "net.yaml").write_text(
            "{input: [2, 4, 4], classes: 2, layers: [conv: {out: 2, kernel: 3}, linear: {out: 2}]}"
        )
        subprocess.run([program, "s.yaml", "--out=r"], cwd=folder, capture_output=True, check=True)
        run = json.loads((folder / "r/results.json").read_text())
    tasks = {cell["task"] for cell in run["cells"]}
    return [
        json.dumps(run | {"cells": [c for c in run["cells"] if c["task"] == task]}).encode()
        for task in sorted(tasks)
    ]


def main(program: Path, folder: Path) -> None:
    for reader in "scenario", "model":
        shutil.copytree(SOURCE / f"{reader}s", folder / reader, dirs_exist_ok=True)
    shutil.copy(SOURCE / "tests/data/small_resnet.yaml", folder / "model")
    small = SCENARIO.replace("net.yaml", "{name: conv_stack, channels: 2}, classes: 2")
    made = {"cifar": cifar(), "idx": idx(), "results": results(program)}
    made["scenario"] = [small.replace("cross_entropy, epochs: 1", "sum").encode()]
    for reader, seeds in made.items():
        (folder / reader).mkdir(exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / reader / f"seed{number}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), Path(sys.argv[2]))
