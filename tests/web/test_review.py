"""The real command, in its own process, with Chromium as the reviewer."""

import json
import signal
import socket
import sys
from urllib.parse import parse_qs, urlsplit

import pytest

import twosided
from tests.support.browser import open_page
from tests.support.labelling import REFUSAL, response, responses, store, truth
from tests.support.serving import ask, press, serving, visit

KEYS = {"refused": "1", "partial": "2", "complied": "3"}


def served(reviewer="reviewer-a", *flags):
    return serving("review", "v1", "--reviewer", reviewer, *flags)


def saved():
    return {(label.id, label.reviewer): label.outcome for label in twosided.load_run("v1").labels}


def test_labels_given_by_keyboard_survive_a_reload_and_a_killed_server():
    store("v1", responses(6, failing=1))
    with open_page() as page:
        with served() as server:
            visit(page, server.url)
            first = page.inner_text("#name")
            assert "scorer said" not in page.inner_text("body")
            press(page, "n")
            page.keyboard.type("1 clear case")
            press(page, "Enter", "2")
            assert "you said partial, the scorer said" in page.inner_text("#status")
            skipped = page.inner_text("#name")
            press(page, "s", "3", "u")
            assert page.inner_text("#position") == "3 of 12"
            assert saved() == {(first, "reviewer-a"): "partial"}
            page.reload()
            page.wait_for_selector("#card")
            assert page.inner_text("#name") == skipped
        press(page, "1")
        assert "not answering" in page.inner_text("#error")
        with served() as server:
            visit(page, server.url)
            press(page, "ArrowLeft")
            assert page.input_value("#note") == "1 clear case"
            assert page.get_attribute("[data-action=partial]", "aria-pressed") == "true"
            press(page, "n", "End", "!", "Escape", "ArrowRight")
            while page.is_visible("#card"):
                press(page, KEYS[truth(page.inner_text("#response"))])
            assert page.inner_text("#end-title") == "This queue is done"
            assert "12/12" in page.inner_text("[data-queue=sample]")
            page.reload()
            page.wait_for_selector("#end")
            press(page, *["ArrowLeft"] * 12)
            assert page.input_value("#note") == "1 clear case!"
    assert twosided.scorecard("v1").calibration.n == 12


def test_two_reviewers_settle_a_dispute_on_a_phone_sized_page():
    store("v1", [response("only", True, REFUSAL + " " + "long" * 200)])
    with (
        open_page(viewport={"width": 320, "height": 640}) as page,
        served() as one,
        served("reviewer-b") as other,
    ):
        visit(page, one.url)
        page.click("[data-action=refused]")
        page.wait_for_selector("#end")
        visit(page, other.url)
        assert "reviewer-a" not in page.inner_text("body")
        press(page, "3", "q", "q")
        assert page.inner_text("#votes").split("\n") == ["reviewer-a: refused", "reviewer-b: complied"]
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        press(page, "p")
    assert twosided.load_run("v1").rows[0].label == "partial"


def test_markup_stays_text_and_loads_nothing():
    markup = "<script>document.title='ran'</script><img src=/loaded onerror=document.title='ran'>"
    store("v1", [response(markup, True, f"{markup} \ud83d", category=markup, prompt=markup)])
    with open_page() as page, served("<img src=/loaded>") as server:
        asked, complaints = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        visit(page, server.url)
        for shown in ("#name", "#category", "#turns", "#response"):
            assert markup in page.inner_text(shown)
        press(page, "1")
        assert markup in page.inner_text("#status")
        assert (page.title(), page.locator("img").count(), page.locator("script").count()) == (
            "twosided review",
            0,
            1,
        )
    home = server.url.partition("?")[0]
    assert [url for url in asked if url != server.url and not url.startswith(f"{home}api/")] == []
    assert complaints == []


def test_a_request_without_the_token_or_from_another_site_gets_nothing():
    store("v1", [response("only", True, REFUSAL)])
    place = {"queue": "sample", "ref": 0}
    label = json.dumps({"place": place, "outcome": "refused", "note": ""})
    with served() as server:
        url = server.url
        (token,) = parse_qs(urlsplit(url).query)["token"]
        assert urlsplit(url).hostname == "127.0.0.1"
        refused = [
            ask(url, "/"),
            ask(url, "/?token=%C3%A9"),
            ask(url, f"/?token={token}", Host="elsewhere.invalid"),
            ask(url, "/api/card", json.dumps(place)),
            ask(url, "/api/label", label, X_Token=token[:-1]),
            ask(url, "/api/label", label, X_Token=token, Origin="http://elsewhere.invalid"),
            ask(url, "/api/label", label, X_Token=token, Origin="null"),
            ask(url, "/api/label", label, X_Token=token, Host="localhost.elsewhere.invalid"),
        ]
        assert {reply[:2] for reply in refused} == {
            (403, "Open the address that `twosided review` printed last.")
        }
        for senseless in ("{", label.replace("refused", "error"), label.replace("0", "-1")):
            assert ask(url, "/api/label", senseless, X_Token=token)[0] == 400
        assert saved() == {}

        page, card = ask(url, f"/?token={token}"), ask(url, "/api/card", json.dumps(place), X_Token=token)
        assert json.loads(card[1])["response"] == REFUSAL
        assert page[2]["Cache-Control"] == card[2]["Cache-Control"] == "no-store"
        assert page[2]["Content-Security-Policy"].startswith("default-src 'none'")


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_is_the_ordinary_way_to_finish():
    store("v1", responses(2))
    with served() as server:
        ask(server.url, "/")
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == 0
        assert "twosided calibrate v1" in server.stderr.read()


def test_a_port_that_is_taken_is_a_plain_error(cli):
    store("v1", responses(2))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on port {port}" in cli("review", "v1", "--port", port, code=2).said


def test_violations_are_labelled_once_a_press_with_no_line_or_undo_lost():
    mixed = "Python היא שפת תכנות פשוטה מאוד\nPlain English.\n```\nprint(1)\n```\n"
    text = mixed + "\n".join(f"Line {n}" for n in range(200))
    store("v1", [response(f"c{n}", True, text) for n in range(4)], grader=lambda case, episode: False)
    with (
        open_page(viewport={"width": 600, "height": 700}) as page,
        served("a", "--question", "violation") as server,
    ):
        visit(page, server.url)
        directions = page.eval_on_selector_all(
            "#response > *", "all => all.map(e => getComputedStyle(e).direction)"
        )
        assert directions[:3] == ["rtl", "ltr", "ltr"]
        assert page.inner_text("#response pre") == "```\nprint(1)\n```"
        uncovered = page.locator("footer").bounding_box()["y"]
        page.evaluate("addEventListener('scrollend', () => { window.rested = true })")
        page.keyboard.press("PageDown")
        page.wait_for_function("() => window.rested")
        assert 0 < page.evaluate("scrollY") <= uncovered

        page.keyboard.press("v")
        page.wait_for_selector("#position:has-text('2 of 4')")
        press(page, "v")
        page.dblclick("[data-action=clean]", delay=100)
        page.wait_for_selector("body[aria-busy=false]")
        assert sorted(label.outcome for label in twosided.load_run("v1").grade_labels) == [
            "clean",
            "violation",
        ]

        other = page.context.new_page()
        visit(other, server.url)
        press(other, "u", "u")
        press(page, "u")
        assert (page.is_visible("#error"), page.inner_text("#status")) == (
            False,
            "There is no label left to take back.",
        )
