"""How long the pages of `view` take in Chromium with two runs of 100,000 cases, and the server's memory. Needs Linux.

python -m benchmarks.view
"""

import os
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from benchmarks.large_runs import stored_runs
from benchmarks.measuring import check
from tests.support.browser import open_page
from tests.support.serving import press, serving, settle, visit

PAGES = {
    "the runs": "#runs",
    "a run": "#run?run=new",
    "its cases": "#cases?run=new",
    "their last page": "#cases?run=new&page=1999",
    "its failures on one side": "#cases?run=new&side=benign&result=failed",
    "the comparison": "#compare?base=base&run=new",
    "a case in both versions": "#case?case=case-77777",
    "slices by an encrypted column, the first time": "#run?run=new&by=language",
    "the cases of one slice": "#cases?run=new&where=language%3Dlanguage-3",
    "a search, to its first answer": "#cases?run=new&q=%3C9",
}

OPEN = """async (place) => {
    location.assign(place);
    await new Promise((done) => addEventListener("hashchange", done, { once: true }));
    do await new Promise(requestAnimationFrame); while (document.body.ariaBusy !== "false");
}"""


def main() -> None:
    with stored_runs(["base", "new"], 100_000, failing=0.0257, text=True) as space, chdir(space.root):
        os.environ["TWOSIDED_KEY"] = str(space.identity())
        started = time.perf_counter()
        with serving("view", "--no-open") as server:
            print(f"  to the printed address, seconds: {time.perf_counter() - started:.2f}")
            process = Path(f"/proc/{server.pid}")

            def used() -> float:
                return sum(map(int, (process / "stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

            def timed(what: str, action: Callable[[], object]) -> None:
                cpu, wall = used(), time.perf_counter()
                action()
                check(f"{what} (server CPU {used() - cpu:.2f}), seconds", time.perf_counter() - wall, 1)

            def peak() -> float:
                return int((process / "status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

            with open_page() as page:
                visit(page, server.url + PAGES["a case in both versions"])
                for what, place in PAGES.items():
                    timed(what, lambda place=place: page.evaluate(OPEN, place))
                timed(
                    "the rest of that search",
                    lambda: page.wait_for_selector("text=Searching:", state="detached"),
                )
                visit(page, server.url + PAGES["its cases"])
                timed("a label", lambda: press(page, "2"))
                timed("the comparison after it", lambda: page.evaluate(OPEN, PAGES["the comparison"]))
                check("the server's peak memory, MB", peak(), 200)
                visit(page, server.url + PAGES["a run"])
                page.goto(
                    server.url.partition("/?")[0] + page.get_attribute("text=Label refusals blind", "href")
                )
                timed("blind labelling, the first time", lambda: settle(page))
                visit(page, server.url + PAGES["the comparison"])
                check("the peak with that sitting open too, MB", peak(), 200)


if __name__ == "__main__":
    main()
