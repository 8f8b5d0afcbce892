"""Write docs/images/report.png, a screenshot of the report on the samples. Needs chromium on PATH."""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import tracekit

ROOT = Path(__file__).parent.parent


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("error: no chromium on PATH; install it first")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder, "report.html")
        # A relative path, so that the picture does not show where the checkout is.
        with contextlib.chdir(ROOT):
            tracekit.load("sample_traces/loan", "loan").report(report)
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1100, "height": 800})
        page.goto(report.as_uri())
        diagram = page.locator("#diagram").bounding_box()
        top = {"x": 0, "y": 0, "width": 1100, "height": diagram["y"] + diagram["height"] + 7}
        page.screenshot(path=ROOT / "docs/images/report.png", full_page=True, clip=top)


if __name__ == "__main__":
    main()
