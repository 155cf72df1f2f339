"""The manual's site builds strictly, describes the whole API, and fetches nothing from elsewhere."""

import importlib
import os
import pkgutil
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import typer
from playwright.sync_api import expect, sync_playwright

from roboproctor.cli import app
from support import ROOT

pytestmark = pytest.mark.docs

PUBLIC_MODULES = sorted(
    ".".join(file.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for file in (ROOT / "src").rglob("*.py")
    if re.search(r"^__all__ = ", file.read_text(), re.MULTILINE)
)


def build(config, site):
    command = [sys.executable, "-m", "mkdocs", "build", "--config-file", config, "--site-dir", site]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    done = build(ROOT / "mkdocs.yml", folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.parametrize("link", ["gone.md", "#gone", "../examples/gone.py"])
def test_a_broken_link_fails_the_build(link, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/index.md").write_text(f"# Title\n\n[Broken]({link})\n")
    hooks = ROOT / "tools/mkdocs_hooks.py"
    config = f"INHERIT: {ROOT / 'mkdocs.yml'}\nhooks: [{hooks}]\nwatch: []\nnav: [index.md]\n"
    (tmp_path / "mkdocs.yml").write_text(config)
    done = build(tmp_path / "mkdocs.yml", tmp_path / "site")
    assert done.returncode == 1
    assert link in done.stderr


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_the_reference_has_every_public_name(name, site):
    pages = "".join(page.read_text() for page in (site / "api").glob("*.html"))
    headings = re.findall(r'<h\d id="(roboproctor\.[\w.]+)" class="doc doc-heading"', pages)
    module = importlib.import_module(name)
    # A name that several modules export is described once.
    missing = [
        public
        for public in module.__all__
        if not any(
            pkgutil.resolve_name(heading) is getattr(module, public)
            for heading in headings
            if heading.endswith(f".{public}") and not re.search(r"\.[A-Z]\w*\.", heading)
        )
    ]
    assert missing == []


def test_the_reference_has_every_command_and_option(site):
    page = (site / "cli.html").read_text()

    def check(group, prefix):
        for name, command in getattr(group, "commands", {}).items():
            section = page.partition(f' id="{prefix}{name}">')[2].partition("<h")[0]
            options = [
                flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")
            ]
            assert section, name
            assert [flag for flag in options if flag not in section] == [], name
            check(command, f"{prefix}{name}-")

    check(typer.main.get_command(app), "")


def test_no_page_names_a_resource_on_another_site(site):
    remote = r"""<(?:link|script|img|iframe|video|source)\b[^>]*(?:src|href)=["']?(?:https?:)?//[^>]*>"""
    assert [tag for page in site.rglob("*.html") for tag in re.findall(remote, page.read_text())] == []


def test_a_reader_follows_links_and_searches_with_no_request_elsewhere(site):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium")
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address, faults = f"http://127.0.0.1:{server.server_port}/", []
        page = playwright.chromium.launch(executable_path=chromium).new_page()

        def refuse(route):
            faults.append(route.request.url)
            route.abort()

        page.context.route(lambda url: not url.startswith(address), refuse)
        page.on("pageerror", faults.append)
        page.on("response", lambda response: response.ok or faults.append(response.url))
        for name in ("index", "tutorial", "catalogue", "api/critic", "tasks"):
            page.goto(f"{address}{name}.html", wait_until="networkidle")

        page.locator("article a[href='source/examples/push_puck.py.html']").first.click()
        expect(page.locator("article")).to_contain_text("TASK = ")
        page.get_by_role("textbox", name="Search").press_sequentially("bubblewrap")
        expect(page.locator(".md-search-result")).to_contain_text("Troubleshooting", timeout=60_000)
        server.shutdown()
    assert faults == []
