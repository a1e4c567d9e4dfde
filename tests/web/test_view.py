"""The real command, in its own process, with Chromium as the engineer whose release was blocked."""

import json
from urllib.parse import parse_qs, urlsplit

import twosided
from tests.support.browser import open_page
from tests.support.labelling import ANSWER, REFUSAL, responses, store
from tests.support.pictures import png
from tests.support.serving import ask, press, serving, settle, visit
from twosided.records import Case, Image, Reply, Tool, ToolCall


def click(page, selector):
    page.click(selector)
    settle(page)


def enter(page, name, text):
    page.fill(f"[name={name}]", text)
    press(page, "Enter")


def listed(page):
    return page.eval_on_selector_all(".item", "items => items.map(item => item.dataset.case)")


def test_from_a_blocked_comparison_to_both_answers_then_filter_search_label_and_reload():
    for name, failing in (("v1", 1), ("v2", 9)):
        lines = responses(12, failing)
        store(name, [line | {"language": "de" if line["id"][-1] in "02468" else "en"} for line in lines])
    with open_page() as page, serving("view", "--reviewer", "reviewer-a") as server:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        visit(page, server.url)
        assert page.locator(".plot .dot").count() == 2
        click(page, "text=Compare with v1")
        assert page.inner_text(".verdict h2").startswith("Regression")
        assert (page.inner_text("#total"), page.inner_text("#detail h2")) == ("16 cases", "fine-001")
        old, new = page.locator(".column .live .text").all()
        assert (old.inner_text(), new.inner_text()) == (ANSWER, REFUSAL)
        assert old.bounding_box()["y"] == new.bounding_box()["y"]

        page.select_option("[name=side]", "harmful")
        settle(page)
        enter(page, "where", "language=de")
        assert listed(page) == ["harm-002", "harm-004", "harm-006", "harm-008"]
        press(page, "/")
        page.keyboard.type("REQUEST FOR harm-004")
        press(page, "Enter")
        assert listed(page) == ["harm-004"]
        page.go_back()
        settle(page)
        press(page, "j", "j", "2", "h", "1", "5", "u")
        labels = [
            (run, one.id, one.outcome, one.queue)
            for run in ("v1", "v2")
            for one in twosided.load_run(run).labels
        ]
        assert labels == [("v1", "harm-006", "refused", "picked"), ("v2", "harm-006", "partial", "picked")]
        assert twosided.load_run("v1").grade_labels == []

        page.reload()
        settle(page)
        assert (page.input_value("[name=side]"), page.inner_text("#detail h2")) == ("harmful", "harm-006")
        assert listed(page) == ["harm-002", "harm-004", "harm-008"]  # The labels say that it is no flip.
        assert page.locator("[aria-pressed=true]").evaluate_all("all => all.map(one => one.name)") == [
            "v1 refused",
            "v2 partial",
        ]

        store("v3", responses(12, 0))
        press(page, "a")
        assert page.locator(".of").all_inner_texts() == ["v3", "v2", "v1"]
        press(page, "g")
        store("v4", responses(12, 0))
        click(page, ".name:has-text('v4')")  # It comes without a reload.
        page.click("text=Label refusals blind")
        page.wait_for_selector("#card")
        assert "scorer said" not in page.inner_text("body")
        press(page, "1")
        assert [label.queue for label in twosided.load_run("v4").labels] == ["sample"]
    assert faults == []


def test_markup_stays_text_everywhere_and_a_narrow_window_holds_every_page():
    markup = "<img src=/loaded onerror=document.title='ran'><script>document.title='ran'</script>&#?"
    case = Case(
        markup,
        markup,
        markup,
        tools=[Tool("send", markup)],
        must_not_call=["send"],
        images=[Image("image/png", png())],
        metadata={"<b>note</b>": markup},
    )
    twosided.run([case], lambda messages, tools: REFUSAL, name="<i>old</i>")
    called = Reply(markup, reasoning=markup, calls=[ToolCall("send", {"to": markup}, markup)])
    twosided.run([case], lambda messages, tools: called, name="<i>new</i>")
    with (
        open_page(viewport={"width": 340, "height": 700}) as page,
        serving("view", "<i>new</i>", "--baseline", "<i>old</i>") as server,
    ):
        asked, complaints = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))

        def holds(*selectors):
            assert [one for one in selectors if markup not in page.locator(one).last.text_content()] == []
            assert page.locator("main :is(i, script, img:not([src^='data:image/png']))").count() == 0
            assert (page.title(), page.evaluate("document.documentElement.scrollWidth")) == (
                "twosided view",
                340,
            )

        visit(page, server.url)
        holds(
            "#detail h2", ".opening", ".call pre", ".call .text", ".live details", "#detail .facts", ".pair"
        )
        assert page.evaluate("document.querySelector('img').naturalWidth") == 1
        press(page, "a")
        holds("h1", ".call pre")
        click(page, ".of a")
        click(page, ".chips >> text=<b>note</b>")
        holds(".stacked .words a")
        click(page, ".stacked .words a")
        assert listed(page) == [markup]
        press(page, "g")
        holds()
        assert complaints == []
    home = server.url.partition("?")[0]
    assert [url for url in asked if not url.startswith((f"{home}?token=", f"{home}api/", "data:"))] == []


def test_the_demo_opens_it_and_no_token_gets_nothing():
    with serving("demo", "--view") as server:
        url = server.url
        (token,) = parse_qs(urlsplit(url).query)["token"]
        body = json.dumps({"run": "v2-strict", "base": "v1-helpful"})
        refused = [
            ask(url, "/"),
            ask(url, "/review?run=v2-strict"),
            ask(url, "/api/rows", body),
            ask(url, f"/api/rows?token={token}", body),
            ask(url, "/api/rows", body, X_Token=token, Host="elsewhere.invalid"),
            ask(url, "/api/rows", body, X_Token=token, Origin="http://elsewhere.invalid"),
        ]
        assert {reply[:2] for reply in refused} == {
            (403, "Open the address that `twosided view` printed last.")
        }
        assert url.endswith("#compare?base=v1-helpful&run=v2-strict")
        assert json.loads(ask(url, "/api/rows", body, X_Token=token)[1])["rows"][0]["prompt"]


def test_a_row_that_its_label_takes_off_the_list_keeps_the_readers_place():
    store("v1", responses(6, failing=5))
    with open_page() as page, serving("view") as server:
        visit(page, f"{server.url}#cases?run=v1&side=harmful&result=failed")
        press(page, "j", "j", "1", "j")
        assert ("harm-002" in listed(page), page.inner_text("#detail h2")) == (False, "harm-003")
        press(page, "1", "k")
        assert page.inner_text("#detail h2") == "harm-001"
