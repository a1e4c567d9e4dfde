"""Remakes docs/report.png, the top of the demo's report. Needs Playwright, and Chromium on PATH.

python -m scripts.report_picture
"""

import tempfile
from pathlib import Path

from tests.support.browser import open_page
from twosided.starter.demo import demo

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"
WIDTH, MARGIN = 1050, 24


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = demo(report=Path(folder) / "report.html").report
        with open_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.6) as page:
            page.goto(report.as_uri())
            plot = page.locator("#trade-off").bounding_box()
            top = {"x": 0, "y": 0, "width": WIDTH, "height": plot["y"] + plot["height"] + MARGIN}
            page.screenshot(path=PICTURE, clip=top, full_page=True)
    print(f"Wrote {PICTURE}, {PICTURE.stat().st_size / 1000:.0f} KB.")


if __name__ == "__main__":
    main()
