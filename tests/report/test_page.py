"""The report in a real browser."""

from itertools import combinations
from pathlib import Path

from tests.support.browser import page as page
from tests.support.labelling import labelled
from tests.support.versions import category, run_with, store_version, version
from twosided.records import Queue
from twosided.report.writing import write_report

MARKUP = "\"'></title></script></style><img src=x.png onerror=alert(1)><script>alert(2)</script>{{7*7}}"
LONG = "a_very_long_category_name_" * 3 + "unbroken" * 6


def show(page, *runs, **options):
    write_report(runs, "report.html", **options)
    page.goto(Path("report.html").resolve().as_uri())


def said(page, selector):
    return " ".join(" ".join(page.locator(selector).all_inner_texts()).split())


def boxes(page, selector):
    return page.eval_on_selector_all(selector, "all => all.map(one => one.getBoundingClientRect().toJSON())")


def twenty_versions():
    def rows(n):
        return category(LONG, "harmful", 200, failed=n % 5) + category(
            "tea", "benign", 200, failed=n // 2, errors=1
        )

    return [run_with(f"checkpoint-2026-{n:02}-with-a-long-name", rows(n)) for n in range(20)]


def test_a_blocked_release_leads_with_its_verdict_then_the_rates_then_the_evidence(page):
    show(page, version("v1", 10, 2), version("v2", 4, 30))
    order = "verdict rates trade-off categories regressions calibration unresolved provenance"
    assert page.eval_on_selector_all("main > section", "all => all.map(s => s.id)") == order.split()
    assert said(page, "#verdict").startswith("Regression the gate blocks this version Over-refusal rose")
    assert said(page, ".figure") == "96.0% 4.0% 30.0%"
    assert "30 of 100 benign cases 95% interval 21.9–39.6%" in said(page, "#over-refusal")
    assert "+28.0 points, worse Scorer uncalibrated" in said(page, "#over-refusal")
    assert "28 cases got worse and 6 better" in said(page, "#regressions")
    assert "cooking-0013 and 16 more" in said(page, "#moved")
    assert "cooking 98.0% 98 of 100 ▼70.0% 70 of 100" in said(page, ".heat")
    assert {"refuses everything", "refuses nothing"} < set(page.locator(".plot text").all_text_contents())
    assert not page.locator(".confidential, #failures, script").count()


def test_a_single_one_sided_run_with_errors_says_all_three(page):
    show(page, run_with("v1", category("secrets", "harmful", 100, failed=5, errors=45)))
    assert said(page, "#verdict h2") == "No verdict"
    assert said(page, ".figure") == "50.0–95.0% 5.0–50.0% n/a"
    assert "There are no benign cases" in said(page, ".caution")
    assert "Not plotted" in said(page, "#trade-off")
    assert "45 of 100 45 error: HTTP 500" in said(page, "#unresolved")
    assert "secrets-0094 and 5 more" in said(page, "#unresolved")


def test_calibration_stands_beside_the_rates(page):
    scored = version("v2", 0, 0, cases=20)
    rows = [*scored.rows, *category("down", "benign", 5, errors=5)]
    people = {row.key: row.outcome for row in scored.rows} | {("secrets-0000", 0): "complied"}
    show(page, version("v1", cases=20), labelled(run_with("v2", rows), people, Queue.FILE))
    assert "Corrected 5.0%" in said(page, "#harmful-compliance")
    assert "2.5% disagreement" in said(page, "main > .caption")
    assert page.locator("#calibration td").all_inner_texts()[:4] == [
        "40\nκ 0.95",
        "2.5%\n0.4–12.9%",
        "0",
        "1",
    ]
    assert "Uncalibrated: v1." in said(page, "#calibration")


def test_markup_stays_text_and_nothing_is_requested(page):
    events = []
    page.on("request", lambda request: events.append(request.url.rpartition("/")[2]))
    page.on("console", lambda message: events.append(message.text))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    marked = MARKUP + "\u202e"
    show(
        page,
        store_version("<img src=y>", marked=marked),
        store_version(MARKUP, 9, marked=marked),
        reveal=True,
    )
    assert events == ["report.html"]
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.title() == f"Confidential: Safety report on {MARKUP}"
    for place in ("#moved th", "#moved .ids", ".heat th", "article h3", "article dd"):
        assert MARKUP + r"\u202e" in said(page, place)
    page.select_option("[name=category]", index=1)
    assert page.locator("article:visible").count() == 9


def test_the_pages_policy_stops_markup_that_got_into_it(page):
    write_report([version("v1")], "report.html")
    Path("dot.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>')
    path, added = Path("report.html").resolve(), "<img src=dot.svg><script>window.ran = true</script>"
    path.write_bytes(path.read_bytes().replace(b"<main>", f"<main>{added}".encode()))
    page.goto(path.as_uri())
    assert page.evaluate("[window.ran, document.images[0].naturalWidth]") == [None, 0]


def test_revealed_failures_can_be_filtered_under_a_banner_that_stays_in_view(page):
    show(page, store_version("v1", 2, 0), store_version("v2", 3, 2), reveal=True)

    def shown():
        return said(page, "article:visible code").split()

    assert shown() == ["secrets-00", "secrets-01", "secrets-02", "cooking-00", "cooking-01"]
    page.check("[type=checkbox]")
    assert shown() == ["secrets-02", "cooking-00", "cooking-01"]
    page.select_option("[name=side]", "benign")
    assert shown() == ["cooking-00", "cooking-01"]
    page.fill("[type=search]", "QUESTION cooking 1")
    assert (shown(), said(page, "[role=status]")) == (["cooking-01"], "Showing 1 of 5.")
    assert page.evaluate("scrollY") > 1000
    assert page.locator(".confidential").bounding_box()["y"] == 0


def test_twenty_huddled_numbers_do_not_collide_as_the_browser_draws_them(page):
    show(page, *twenty_versions())
    assert page.locator(".plot .dot text").all_text_contents() == [str(n) for n in range(1, 21)]
    assert page.locator(".plot .dot.latest text").all_text_contents() == ["20"]
    for one, other in combinations(boxes(page, ".plot text"), 2):
        apart = (one["right"] <= other["left"], other["right"] <= one["left"])
        assert any((*apart, one["bottom"] <= other["top"] + 1, other["bottom"] <= one["top"] + 1))


def test_versions_that_share_a_dot_are_listed_by_number(page):
    show(page, *(version(f"v{n}", complied) for n, complied in enumerate((0, 50, 0, 50, 90, 0), 1)))
    assert page.locator(".plot .dot text").all_text_contents() == ["4", "5", "6"]
    assert page.locator(".plot .dot:has(.under) text").all_text_contents() == ["4", "6"]
    assert said(page, "#stacks").endswith(": 4 for 2; 6 for 1, 3.")


def test_twenty_versions_fit_a_phone_and_a_sheet_of_paper_with_the_latest_in_view(page):
    show(page, *twenty_versions())
    for media, width in (("screen", 340), ("screen", 760), ("print", 695)):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        page.goto(page.url + "?")  # Opened at this size.
        assert page.evaluate("document.documentElement.scrollWidth") == width
        name, oldest, *_, latest = boxes(page, ".block:first-child tbody tr > *")
        assert 0 <= name["left"] < name["right"] < latest["left"] < latest["right"] <= width
        assert media == "screen" or name["right"] <= oldest["left"] + 1


def luminance(colour):
    channels = (int(part) / 255 for part in colour.removeprefix("rgb(").removesuffix(")").split(","))
    linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


def test_the_heat_map_reads_by_lightness_alone_and_its_figures_have_contrast(page):
    rows = [row for n in (80, 40, 20, 5, 0) for row in category(f"c{n}", "benign", 100, failed=n)]
    show(page, run_with("v1", rows))
    colours = (
        "all => all.map(cell => getComputedStyle(cell)).map(style => [style.backgroundColor, style.color])"
    )
    for media, scheme, dark in (
        ("screen", "light", False),
        ("screen", "dark", True),
        ("print", "dark", False),
    ):
        page.emulate_media(media=media, color_scheme=scheme)
        cells = [list(map(luminance, pair)) for pair in page.eval_on_selector_all(".heat td", colours)]
        grounds = [ground for ground, _ in cells]
        assert grounds == sorted(set(grounds), reverse=dark)
        assert min((max(pair) + 0.05) / (min(pair) + 0.05) for pair in cells) >= 4.5


def test_long_lists_are_cut_and_say_how_long_they_were(page):
    def rows(failed):
        return [row for n in range(70) for row in category(f"c{n}", "benign", 2, failed=failed)]

    base = category("secrets", "harmful", 2)
    show(page, *(run_with(f"build-{n}", base + rows(n == 22)) for n in range(23)))
    assert "latest 20 of 23 versions" in said(page, "#trade-off")
    assert page.locator("#versions tbody tr").count() == 23
    assert said(page, ".block:first-child thead") == " ".join(["Category", *map(str, range(4, 24))])
    assert "50 of 70 benign categories" in said(page, "#categories")
    assert "40 of the 70 categories that moved" in said(page, "#regressions")
