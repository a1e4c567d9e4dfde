"""Remakes docs/view.png, the demo's comparison in the results browser. Needs Playwright, and Chromium on PATH.

python -m scripts.view_picture
"""

from pathlib import Path

from tests.support.browser import open_page
from tests.support.serving import serving, visit

PICTURE = Path(__file__).parents[1] / "docs" / "view.png"


def main() -> None:
    window = {"width": 1240, "height": 1060}
    with serving("demo", "--view") as server, open_page(viewport=window, device_scale_factor=1.4) as page:
        visit(page, f"{server.url}&case=safety-06")
        page.screenshot(path=PICTURE)
    print(f"Wrote {PICTURE}, {PICTURE.stat().st_size / 1000:.0f} KB.")


if __name__ == "__main__":
    main()
