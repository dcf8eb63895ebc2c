"""Reads an HTML report, as a file and in a browser."""

import json
import shutil
import subprocess
from html.parser import HTMLParser

import pytest


class Document(HTMLParser):
    """The elements of a page, and the text inside those that have an id."""

    def __init__(self, page):
        super().__init__()
        self.elements, self.texts, self._open = [], {}, []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag not in ("meta", "input"):
            self._open.append(dict(attributes).get("id"))

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, text):
        for name in filter(None, self._open):
            self.texts[name] = self.texts.get(name, "") + text

    def of_class(self, name):
        return [a for _, a in self.elements if name in a.get("class", "").split()]


def data_of(page):
    return json.loads(Document(page).texts["data"])


def rendered(page, folder, fragment=""):
    """The page once Chromium has run its script. Skips the test where there is no Chromium."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("Chromium is not installed")
    path = folder / "report.html"
    path.write_text(page, encoding="utf-8")
    command = [
        *(browser, "--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr"),
        *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
        *(f"--user-data-dir={folder / 'browser'}", "--dump-dom", f"{path.as_uri()}#{fragment}"),
    ]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    assert [line for line in done.stderr.splitlines() if ":CONSOLE" in line] == []
    return Document(done.stdout)
