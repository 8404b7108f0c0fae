"""A results folder keeps the user's own files, and never mixes two runs."""

from program import main
from small_sweep import SmallSweep

REPORTS = ["chart.svg", "report.html", "report.md", "results.csv"]
RUN = "s.yaml", "--set=batch=2", "--set=backend=reference"


class Folders(SmallSweep):
    def files(self, name: str) -> list[str]:
        root = self.folder / name
        return sorted(str(file.relative_to(root)) for file in root.rglob("*"))

    def test_a_users_own_file_is_replaced_only_by_force(self) -> None:
        self.finish(*RUN, "--out=run")
        for number, name in enumerate([*REPORTS, "report.md.draft", "profile/1.txt"]):
            mine = self.folder / str(number) / name
            mine.parent.mkdir(parents=True)
            mine.write_text("mine")
            for command in RUN, (*RUN, "--resume"), ("report", "run"):
                self.assertIn(name, self.finish(*command, f"--out={number}", code=2))
            self.assertEqual(mine.read_text(), "mine")
            self.finish("report", "run", f"--out={number}", "--force")
            self.assertEqual(self.files(str(number)), [*REPORTS, "results.json"])

    def test_a_users_file_beside_the_results_survives_resuming_and_reporting(self) -> None:
        self.finish(*RUN, "--out=r")
        (self.folder / "r/gbench.json").write_text("mine")
        self.finish(*RUN, "--out=r", "--force")
        self.assertIn("gbench.json", self.finish("report", "r", "--export=gbench", code=2))
        (self.folder / "r/report.md").write_text("mine")
        for command in ("report", "r"), (*RUN, "--out=r", "--resume"):
            self.assertIn("report.md", self.finish(*command, code=2))
        for name in "gbench.json", "report.md":
            self.assertEqual((self.folder / "r" / name).read_text(), "mine")

    def test_a_forced_run_that_is_killed_leaves_nothing_of_the_one_before(self) -> None:
        self.finish(*RUN, "--out=r", "--profile")
        self.finish("report", "r", "--export=gbench")
        (self.folder / "r/notes.txt").write_text("mine")
        hangs = "--set=backend={name: faulty, fault: hang}"
        with self.start("s.yaml", "--out=r", "--force", hangs) as process:
            self.assertTrue(any("[1/" in line for line in process.stdout or ()))
            process.kill()
        self.assertEqual(self.files("r"), ["notes.txt", "results.json"])

    def test_reports_take_their_results_with_them(self) -> None:
        self.finish(*RUN, "--out=a")
        self.finish(*RUN, "--out=b", "--set=batch=3", "--profile")
        (self.folder / "b/other.json").write_text((self.folder / "a/results.json").read_text())
        for source in "a", "b/other.json":
            self.finish("report", source, "--out=b", code=2)
        self.finish("report", "a", "--out=b", "--force")
        self.assertEqual(self.results("b"), self.results("a"))
        self.assertNotIn("profile", self.files("b"))
        self.finish("report", "a", "--out=b")


if __name__ == "__main__":
    main()
