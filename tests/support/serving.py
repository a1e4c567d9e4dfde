"""A command that serves a page, in its own process, and a person at that page."""

import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit


@contextmanager
def serving(*arguments):
    command = [sys.executable, "-m", "twosided", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            server.url = next((line.strip() for line in server.stdout if line.startswith("http://")), "")
            assert server.url, server.stderr.read()
            yield server
        finally:
            server.kill()


def settle(page):
    """A change of address takes a turn of the page's loop to be noticed."""
    page.evaluate("new Promise(requestAnimationFrame)")
    page.wait_for_function("() => document.body.ariaBusy === 'false'")


def visit(page, url):
    page.goto(url)
    settle(page)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def ask(url, path, body=None, **headers):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        sent = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, body, sent)
        reply = connection.getresponse()
        return reply.status, reply.read().decode(), reply.headers
