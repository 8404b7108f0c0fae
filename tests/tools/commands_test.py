"""The command line: models in place of scenarios, flags, help, completion, doctor and odd names."""

import json
import os
import re
import shlex
import shutil
import subprocess
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

from program import PROGRAM, SOURCE, InFolder, main
from slim import slim_program
from small_sweep import BUILT_TESTS, MODEL

PREFIX = PROGRAM.parents[1]
SLIM = slim_program()
QUICK = "--set=measure={steps: 3, warmup: 0}", "--set=explain=false"


class WithModel(InFolder):
    """The folder holds net.yaml, and no Python can be found."""

    def setUp(self) -> None:
        super().setUp()
        (self.folder / "net.yaml").write_text(MODEL)
        variables = mock.patch.dict(os.environ, BENCH_HOST_PYTHON="absent", OMP_NUM_THREADS="1")
        variables.start()
        self.addCleanup(variables.stop)

    def call(self, *words: str | Path, code: int = 0, program: Path = SLIM) -> str:
        return super().call(*words, code=code, program=program)

    def ids(self, *words: str) -> list[dict[str, str]]:
        lines = self.call(*words, "--dry-run", "--quiet", "--device=cpu").splitlines()
        return [dict(re.findall(r"(\w+)=([^,]+)", line)) for line in lines]


class Models(WithModel):
    def test_a_models_file_gets_a_verified_comparison(self) -> None:
        done = subprocess.run(
            [SLIM, "net.yaml", "--device=cpu", "-q", *QUICK],
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=True,
        )
        self.assertEqual(done.stderr, "")
        folder = done.stdout.splitlines()[-1]
        self.assertRegex(folder, "^results/net/")
        cells = json.loads((self.folder / folder / "results.json").read_text())["cells"]
        self.assertTrue(all(cell["verified"] and cell["task"] == "train" for cell in cells))
        has_onednn = (PREFIX / "lib/bench-host/plugins/onednn.so").exists()
        self.assertEqual([c["backend"] for c in cells], ["reference", "onednn"][: 1 + has_onednn])

    def test_the_work_shrinks_as_the_model_grows(self) -> None:
        self.assertEqual(self.ids("run", "resnet18_cifar")[0]["batch"], "8")
        self.assertEqual(self.ids("resnet50")[0]["batch"], "2")
        self.assertEqual(self.ids("resnet50", "--set=input=[3,64,64]")[0]["batch"], "8")
        self.assertIn("times inference", self.call("vit_b_16", "--dry-run", "--device=cpu"))

    def test_what_is_neither_says_so(self) -> None:
        (self.folder / "net.pt").write_bytes(b"PK\x03\x04\x00\x00\n\tweights")
        for word, message in (
            ("resnet5O", 'Did you mean "resnet50"?'),
            ("reprot", 'Did you mean "report"?'),
            ("net.pt", "A model is a YAML or ONNX file"),
            ("absent.onnx", "there is no file"),
        ):
            self.assertIn(message, self.call(word, code=2))


class Flags(WithModel):
    def test_a_value_pins_a_setting_and_a_list_makes_an_axis(self) -> None:
        one = "--backend", "reference"
        for flags in ["--batch", "2, 4"], ["--batch=[2,4]"], ["--batch=2", "--batch=4"]:
            self.assertEqual([c["batch"] for c in self.ids("net.yaml", *one, *flags)], ["2", "4"])
        cells = self.ids("amp_cifar", *one, "--amp=o1", "--task=train,forward", "--batch=3")
        self.assertEqual(
            [(c["task"], c["amp"], c["batch"]) for c in cells],
            [("train", "O1", "3"), ("forward", "O1", "3")],
        )
        (cell,) = self.ids("net.yaml", "--backend={name: reference, label: r}", "--precision=bf16")
        self.assertEqual((cell["backend"], cell["amp"]), ("r", "O3"))

    def test_a_slip_gets_the_right_spelling(self) -> None:
        for words, message in (
            ("--set lr=0.1", '--set lr=0.1: unknown setting "lr". Did you mean "optimizer.lr"?'),
            ("--set learning_rate=0.1", '"optimizer.lr"'),
            ("--set depth=18", '"model.depth"'),
            ("--lr 0.1", "Did you mean --set optimizer.lr=VALUE?"),
            ("--batch-size 8", 'Did you mean "--batch"?'),
            ("--batch 0", "--batch=0: batch: 0 is too small"),
            ("--batch ''", "needs a value"),
            ("--amp 01,O2", "the letter O"),
            ("--out a --out b", "more than once"),
        ):
            self.assertIn(message, self.call("net.yaml", *shlex.split(words), code=2))

    def test_describe_takes_settings(self) -> None:
        sets = "--set=input=[3,10,10]", "--task=inference", "--batch=5"
        model = json.loads(self.call("describe", "net.yaml", "--json", *sets))
        self.assertEqual(model["macs"], 8 * 8 * 4 * 27 + 8 * 8 * 4 * 4)
        self.assertIn("39,680", model["notes"][-1])
        wider = json.loads(self.call("describe", "resnet18", "--json", "--set=classes=1001"))
        self.assertEqual(wider["parameters"], 11_689_512 + 513)
        self.assertIn("one value", self.call("describe", "net.yaml", "--batch=2,4", code=2))


class Help(WithModel):
    def offered(self, *words: str) -> list[str]:
        return self.call("--complete", *words).splitlines()

    def test_every_command_and_option_is_in_the_help_the_man_page_and_the_manual(self) -> None:
        man = (PREFIX / "share/man/man1/bench-host.1").read_text().replace("\\-", "-")
        manual = (SOURCE / "docs/commands.md").read_text()
        commands = self.offered("help", "")[1:]
        self.assertLessEqual({"run", "doctor", "compare"}, set(commands))
        for command in commands:
            text = self.call(command, "--help")
            self.assertEqual(text, self.call("help", command))
            self.assertLessEqual(max(map(len, text.splitlines())), 100)
            self.assertIn(f"bench-host {command}", manual)
            options = self.offered(command, "--")[1:]
            for option in options:
                self.assertIn(f" {option} ", text)
                self.assertIn(option, man)
                self.assertTrue(command != "run" or option in manual, option)
            examples = text.partition("Examples:\n")[2]
            self.assertIn("bench-host", examples)
            self.assertLessEqual(set(re.findall(r"--[a-z-]+", examples)), set(options))

    def test_completion_follows_the_command_and_the_option(self) -> None:
        for words, expected in (
            (["d"], ["files", "data", "densenet121", "describe", "doctor"]),
            (["compare", "--th"], ["words", "--threshold"]),
            (["data", "fetch", "mn"], ["words", "mnist"]),
            (["list", "models", ""], ["words"]),
            (["--out", "list", "vgg"], ["files", "vgg16"]),
            (["vgg16", "--out", ""], ["folders"]),
            (["vgg16", "--task=train,i"], ["words", "--task=train,inference"]),
            (["vgg16", "--set", "optimizer.nes"], ["words", "optimizer.nesterov="]),
            (["vgg16", "--backend", "ref"], ["words", "reference"]),
        ):
            self.assertEqual(self.offered(*words), expected)

    def test_bash_completes_the_end_of_a_word(self) -> None:
        script = """eval "$("$1" completion bash)"; COMP_LINE=$2 COMP_POINT=${#2}
            _bench_host "$1" "$3"; echo "${COMPREPLY[@]}" """
        for line, end, expected in (
            ("bench-host ne", "ne", "new-plugin net.yaml"),
            ("bench-host vgg16 --amp=O0,O1", "O0,O1", "O0,O1"),
            ("bench-host completion ", "", "bash fish zsh"),
        ):
            words = "bash", "-c", script, "bash", str(PROGRAM), line, end
            printed = subprocess.check_output(words, cwd=self.folder, text=True)
            self.assertEqual(printed.strip(), expected)

    @unittest.skipUnless(shutil.which("groff"), "there is no groff")
    def test_the_man_page_has_no_warnings(self) -> None:
        words = "groff", "-man", "-ww", "-z", "-Tutf8", str(PREFIX / "share/man/man1/bench-host.1")
        self.assertEqual(subprocess.run(words, capture_output=True, check=True).stderr, b"")


class Doctor(WithModel):
    def test_it_names_what_is_missing_and_what_to_install(self) -> None:
        (self.folder / "onednn.missing").write_text("backend\nonednn\ncpu\nnot built: no oneDNN\n")
        checkup = json.loads(self.call("doctor", "--json", "--plugin-dir=."))
        found = {entry["what"]: entry["detail"] for entry in checkup["found"]}
        advice = {entry["what"]: entry.get("advice", "") for entry in checkup["missing"]}
        self.assertIn("reference", found["backends"])
        self.assertIn("threads: 1", found["CPU"])
        self.assertIn("apt install libdnnl-dev", advice["onednn"])
        self.assertIn("BENCH_HOST_PYTHON", advice["Python"])
        self.assertIn("pip install torch", " ".join(advice.values()))

    def test_it_fails_where_nothing_can_be_verified(self) -> None:
        (self.folder / "bin").mkdir()
        alone = self.folder / "bin/bench-host"
        shutil.copy(PROGRAM, alone)
        self.assertIn("No cell can be verified", self.call("doctor", code=1, program=alone))


class OddNames(WithModel):
    def test_folders_whose_names_are_not_utf_8_work_everywhere(self) -> None:
        odd = os.fsdecode(b"caf\xe9 \xee\xbf\xa9")  # Latin-1, and what the first is stored as.
        home = self.folder / odd
        (home / odd).mkdir(parents=True)
        (home / odd / "net.yaml").write_text(MODEL)
        (home / odd / "s.yaml").write_text("model: net.yaml\nbatch: 2\nbackend: faulty\n")
        shutil.copy(BUILT_TESTS / "plugins/faulty.so", home / odd)
        for name, count in ("train", 8), ("t10k", 4):
            header = b"".join(n.to_bytes(4, "big") for n in (0x803, count, 8, 8))
            images = header + bytes(range(64)) * count
            labels = b"\0\0\x08\x01" + header[4:8] + bytes(range(4)) * (count // 4)
            (home / odd / f"{name}-images-idx3-ubyte").write_bytes(images)
            (home / odd / f"{name}-labels-idx1-ubyte").write_bytes(labels)

        def call(*words: str) -> Any:
            done = subprocess.run([SLIM, *words], cwd=home, capture_output=True)
            self.assertEqual(done.returncode, 0, done.stderr + done.stdout)
            return os.fsdecode(done.stderr + done.stdout)

        data = f"--set=matrix.data=[{{name: idx, path: {odd}}}]"
        run = f"{odd}/s.yaml", f"--plugin-dir={odd}", f"--out={odd}/r", data, "--profile", *QUICK
        self.assertTrue(call(*run).endswith(f"\n{odd}/r\n"))
        self.assertIn("1 of 1 cells are done", call(*run, "--resume"))
        call("report", f"{odd}/r", "--out=copy")
        call("compare", f"{odd}/r", "copy")
        call(f"{odd}/net.yaml", "--backend=reference", "--batch=2", *QUICK)
        call("check", f"{odd}/faulty.so", "--filter=^relu/fp32")
        for file in (home / "copy").iterdir():
            file.read_text(encoding="utf-8")
        (cell,) = json.loads((home / "copy/results.json").read_text())["cells"]
        self.assertTrue(cell["verified"])
        self.assertIn("caf\uefe9 ", cell["data"]["path"])


if __name__ == "__main__":
    main()
