"""Opens the reports with the programs that they are for."""

import csv
import importlib.util
import json
import os
import pty
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from program import PROGRAM, SOURCE, main

COMPARE_PY = Path("/usr/share/benchmark/compare.py")
INJECTION = "=</script><img src=x.png onerror=console.error(1)>"


class Readers(unittest.TestCase):
    folder: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        scenario = {
            "model": str(SOURCE / "tests/data/small_resnet.yaml"),
            "batch": 256,
            "epochs": 1,
            "matrix": {"backend": ["reference", {"name": "reference", "label": INJECTION}]},
            "cases": [{"amp": "O0"}, {"amp": "O1"}],
            "measure": {"steps": 10},
        }
        (cls.folder / "two.yaml").write_text(json.dumps(scenario))
        for words in (["two.yaml", "--out", "."], ["report", ".", "--export", "gbench"]):
            subprocess.run([PROGRAM, *words], cwd=cls.folder, check=True, capture_output=True)

    def browser(self) -> Any:
        driver_program = shutil.which("chromedriver")
        if driver_program is None or importlib.util.find_spec("selenium") is None:
            self.skipTest("chromium-driver or python3-selenium is not installed")
        from selenium import webdriver

        options = webdriver.ChromeOptions()
        for flag in ("--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND"):
            options.add_argument(flag)
        options.add_argument("--disable-dev-shm-usage")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        service = webdriver.chrome.service.Service(driver_program)
        browser = webdriver.Chrome(service=service, options=options)
        self.addCleanup(browser.quit)
        return browser

    def test_chromium(self) -> None:
        browser = self.browser()
        address = (self.folder / "report.html").as_uri()
        browser.get(address)
        self.assertIn(INJECTION, browser.find_element("tag name", "body").text)

        fold = browser.find_element("xpath", "//section[h2='Kernels']/details")
        fold.find_element("tag name", "summary").click()
        table = fold.find_elements("tag name", "table")[-1]
        orders = []
        for _ in range(2):
            table.find_element("xpath", ".//button[.='us']").click()
            orders.append([float(td.text) for td in table.find_elements("xpath", ".//td[4]")])
        self.assertGreater(len(set(orders[0])), 10)
        self.assertEqual(orders, [sorted(orders[0]), sorted(orders[0], reverse=True)])

        # The op types' gaps add up to that between the steps.
        first, second = browser.find_elements("css selector", "#why select")
        first.find_elements("tag name", "option")[3].click()
        second.find_elements("tag name", "option")[0].click()
        browser.find_element("css selector", "#why .more").click()
        gaps = browser.find_elements("xpath", "(//*[@id='why']//table)[1]//td[2]")
        cells = json.loads((self.folder / "results.json").read_text())["cells"]
        self.assertAlmostEqual(
            sum(float(td.get_attribute("data-n")) for td in gaps),
            cells[3]["step_ms"]["median"] - cells[0]["step_ms"]["median"],
        )

        browser.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride",
            {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False},
        )
        self.assertLessEqual(browser.execute_script("return document.body.scrollWidth"), 360)
        self.assertEqual(browser.get_log("browser"), [])
        events = [json.loads(one["message"])["message"] for one in browser.get_log("performance")]
        asked = {
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
            and event["params"]["documentURL"] == address
        }
        self.assertEqual(asked - {"data:,"}, {address})

    def test_google_benchmark(self) -> None:
        if not COMPARE_PY.exists() or importlib.util.find_spec("scipy") is None:
            self.skipTest("libbenchmark-tools or python3-scipy is not installed")
        export = self.folder / "gbench.json"
        found = self.folder / "found.json"
        command: list[Path | str] = [
            COMPARE_PY,
            "--dump_to_json",
            found,
            "benchmarks",
            export,
            export,
        ]
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        rows = [row for row in json.loads(found.read_text()) if "backend=" in row["name"]]
        self.assertEqual([len(row["measurements"]) for row in rows], [10] * 4)
        self.assertTrue(all(row["utest"]["time_pvalue"] > 0.9 for row in rows))

    def test_csv_and_svg(self) -> None:
        with (self.folder / "results.csv").open(newline="") as file:
            rows = list(csv.DictReader(file, strict=True))
        self.assertEqual(
            [row["backend"] for row in rows], ["reference"] * 2 + ["'" + INJECTION] * 2
        )
        self.assertTrue(all(float(row["step_ms_median"]) > 0 for row in rows))
        self.assertIn(
            "baseline", "".join(ElementTree.parse(self.folder / "chart.svg").getroot().itertext())
        )

    def test_a_terminal_gets_colour_unless_no_color_is_set(self) -> None:
        def is_coloured(no_color: str) -> bool:
            ours, theirs = pty.openpty()
            variables = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
            with subprocess.Popen(
                [PROGRAM, "compare", self.folder, self.folder], stdout=theirs, env=variables
            ):
                return b"\x1b[" in os.read(ours, 4096)

        self.assertTrue(is_coloured(""))
        self.assertFalse(is_coloured("1"))


if __name__ == "__main__":
    main()
