"""The program as it is installed, packaged or fetched by another project.

The classes Fetched and Pip build everything again, which takes minutes. Name one to run it.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from program import PROGRAM, SOURCE, InFolder, main

BUILD = PROGRAM.parents[1]
SCHEMAS = BUILD / "share/bench-host/schemas"
FETCHING_PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(theirs LANGUAGES CXX)
include(FetchContent)
FetchContent_Declare(BenchHost GIT_REPOSITORY "{url}" GIT_TAG main)
FetchContent_MakeAvailable(BenchHost)
bench_host_add_plugin(mine SOURCES plugin.cpp)
"""


class Installation(InFolder):
    def shell(self, script: str, prefix: Path | None = None) -> str:
        variables = dict(os.environ)
        if prefix is not None:
            variables["PATH"] = f"{prefix}/bin:{variables['PATH']}"
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=self.folder,
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stdout)
        return done.stdout

    def check_installation(self, prefix: Path) -> None:
        """Runs amp_cifar, and follows the manual's page word for word."""
        listed = self.shell("bench-host list plugins", prefix)
        self.assertNotIn(str(SOURCE), listed)
        words = "--device cpu --set batch=2 --set amp=O0 --set measure.steps=3"
        words += "" if "libdnnl-dev" not in listed else " --set backend=reference"
        self.assertIn("1 of 1 cell", self.shell(f"bench-host amp_cifar {words}", prefix))

        page = (prefix / "share/doc/bench-host/docs/write_a_backend.md").read_text()
        printed = self.shell("".join(re.findall(r"```sh\n(.*?)```", page, re.S)), prefix)
        self.assertIn("Verified against the fp64 reference: 2 of 2 cells", printed)
        report = (self.folder / "mine/first/report.html").read_text()
        self.assertIn("mine ran conv (20 of 20 nodes) and relu (17 of 17 nodes)", report)
        self.assertIn("mine: my first kernel", report)

    def write_repository(self) -> str:
        """Returns the URL of a repository which holds the checkout as it is now."""
        origin = self.folder / "origin"
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        found = subprocess.run(listing, cwd=SOURCE, capture_output=True, text=True)
        if found.returncode != 0:
            self.skipTest("the source is not a git checkout")
        for name in filter(lambda name: (SOURCE / name).is_file(), found.stdout.split("\0")):
            (origin / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, origin / name)
        self.shell(
            "cd origin; git init -qb main; git add -A\n"
            "git -c user.name=test -c user.email=test@localhost commit -qm all"
        )
        return origin.as_uri()

    def write_fetching_project(self) -> None:
        project = FETCHING_PROJECT.format(url=self.write_repository())
        self.call("new-plugin", "backend", "mine", "--out", "theirs")
        (self.folder / "theirs/CMakeLists.txt").write_text(project)


class Packaged(Installation):
    def test_the_archive_works_wherever_it_is_unpacked(self) -> None:
        self.shell(
            f"cpack --config '{BUILD}/CPackConfig.cmake' -G TGZ; mkdir moved\n"
            "tar xf bench-host-*.tar.gz -C moved --strip-components 1"
        )
        self.check_installation(self.folder / "moved")

    def test_the_debian_package_builds_the_other_templates(self) -> None:
        if shutil.which("dpkg-shlibdeps") is None:
            self.skipTest("dpkg-dev is not installed")
        self.shell(f"cpack --config '{BUILD}/CPackConfig.cmake' -G DEB; dpkg -x *.deb root")
        depends = self.shell("dpkg -f *.deb Depends")
        self.assertIn("libyaml-cpp", depends)
        self.assertNotIn("cud", depends)
        for kind in ("optimizer", "grad_reset"):
            script = f"bench-host new-plugin {kind} my_{kind}; cd my_{kind}\n"
            script += "eval \"$(grep '^    ' README.md)\"; ctest --test-dir build --no-tests=error"
            self.assertIn("2 of 2 cells", self.shell(script, self.folder / "root/usr"))

    def test_the_cuda_template_builds(self) -> None:
        if not (BUILD / "lib/bench-host/plugins/cuda.so").exists():
            self.skipTest("there is no CUDA toolkit")
        self.call("new-plugin", "backend", "mine", "--device", "gpu")
        self.shell(
            "PATH=$PATH:/usr/local/cuda/bin\n"
            "cmake -S mine -B b -DCMAKE_CUDA_ARCHITECTURES=80; cmake --build b"
        )
        self.assertIn("rest=custom", self.call("list", "plugins", "--plugin-dir", "b/plugins"))

    def test_fetchcontent_gives_the_sdk_alone(self) -> None:
        self.write_fetching_project()
        self.shell("cmake -S theirs -B b -DBH_SDK_ONLY=ON; cmake --build b")
        self.assertIn("1 passed", self.call("check", "b/plugins/mine.so", "--filter", "^relu/fp32"))

    def test_the_schemas_take_what_is_shipped_and_refuse_mistakes(self) -> None:
        try:
            import jsonschema
            import yaml
        except ImportError:
            self.skipTest("python3-jsonschema or python3-yaml is not installed")

        def fits(kind: str, text: str) -> bool:
            schema = json.loads((SCHEMAS / f"{kind}.schema.json").read_text())
            jsonschema.Draft202012Validator.check_schema(schema)
            return bool(
                jsonschema.Draft202012Validator(schema).is_valid(
                    json.loads(text) if kind == "results" else yaml.safe_load(text)
                )
            )

        for kind, pattern in (
            ("scenario", "scenarios/*"),
            ("scenario", "share/templates/*/*.yaml"),
            ("model", "models/*"),
            ("model", "share/conformance/*"),
        ):
            for file in SOURCE.glob(pattern):
                self.assertTrue(fits(kind, file.read_text()), file)
        self.cells(
            model=str(SOURCE / "tests/data/small_resnet.yaml"),
            backend="reference",
            batch=4,
            profile=True,
        )
        stored = (self.folder / "r/results.json").read_text()
        self.assertTrue(fits("results", stored))
        self.assertTrue(fits("results", (SOURCE / "tests/data/release/results.json").read_text()))
        for kind, mistake in (
            ("results", stored.replace('"status": "ok"', '"status": "fine"')),
            ("results", stored.replace('"median"', '"middle"')),
            ("scenario", "bacth: 1"),
            ("scenario", "matrix: {amp: [O4]}"),
            ("model", "layers: [conv: {out: 1, kernel: 1, strid: 2}]"),
        ):
            self.assertFalse(fits(kind, mistake), mistake)


class Fetched(Installation):
    def test_a_project_that_fetches_it_installs_a_working_program(self) -> None:
        self.write_fetching_project()
        self.shell(
            "cmake -S theirs -B b -DBH_CUDA=OFF; cmake --build b -j $(nproc)\n"
            "cmake --install b --prefix there; rm -rf b origin"
        )
        self.check_installation(self.folder / "there")


class Pip(Installation):
    def test_a_wheel_carries_its_libraries(self) -> None:
        self.write_repository()
        self.shell(
            "python3 -m venv there; there/bin/pip wheel --quiet --no-deps ./origin\n"
            "rm -rf origin; there/bin/pip install --quiet bench_host-*-py3-none-linux_*.whl"
        )
        self.check_environment()
        loaded = self.shell(
            "LD_DEBUG=libs bench-host list plugins 2>&1 | grep 'calling init'",
            self.folder / "there",
        )
        for library in ("libyaml-cpp", "libarchive", "libgomp", "libdnnl", "libprotobuf"):
            self.assertIn(f"/libraries/{library}", loaded)

    def test_a_git_url_installs(self) -> None:
        url = self.write_repository()
        self.shell(f"python3 -m venv there; there/bin/pip install --quiet 'git+{url}'")
        self.check_environment()

    def check_environment(self) -> None:
        script = "import bench_host; print(bench_host.run('amp_cifar').rows[0]['verified'])"
        printed = self.shell(f'rm -rf origin; there/bin/python -c "{script}"')
        self.assertTrue(printed.endswith("True\n"), printed)
        self.assertIn("bench-host", self.shell("there/bin/bench-host --version"))


if __name__ == "__main__":
    main("Packaged")
