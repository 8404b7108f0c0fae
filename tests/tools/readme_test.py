"""The README's commands do what it says, on the CPU."""

import os
import re
import shlex
import sys

from program import SOURCE, InFolder, main, skip_without

README = (SOURCE / "README.md").read_text()


class Readme(InFolder):
    def test_every_command_runs(self) -> None:
        os.environ |= {"BENCH_HOST_PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": ""}
        os.environ["XDG_CACHE_HOME"] = str(self.folder / "cache")
        (self.folder / "scenarios").symlink_to(SOURCE / "scenarios")
        printed = {}
        for line in "".join(re.findall(r"```sh\n(.*?)```", README, re.S)).splitlines():
            script, *words = shlex.split(line, comments=True)
            if script != "scripts/test":  # That is what runs this test.
                self.assertEqual(script, "scripts/run")
                printed[words[0]] = self.call(*words)
        for subject, cells in (
            ("scenarios/amp_cifar.yaml", 3),
            ("timm:resnet18", 3),
            ("mine/scenario.yaml", 2),
        ):
            self.assertIn(f"fp64 reference: {cells} of {cells} cells", printed[subject])

    def test_every_page_is_listed(self) -> None:
        for page in SOURCE.glob("docs/*.md"):
            self.assertIn(f"(docs/{page.name})", README)


if __name__ == "__main__":
    skip_without("torch", "timm", "onnx", "onnxruntime")
    main()
