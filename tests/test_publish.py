"""A published site: what it holds, what it leaves out, and how it works from a folder in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from made_up import new, store
from msgspec.structs import replace
from planted import CONVERSATION, MARKUP, SLIP, leaks, leaky_run
from playwright.sync_api import expect, sync_playwright

import roboproctor
from media import rollouts
from providers import Provider
from roboproctor import BadInput, HostError
from roboproctor.exam.runs.folder import RunFolder
from roboproctor.viewer.publishing.checked_runs import CheckedRun
from support import COMMAND, METAWORLD, cli, variant

pytestmark = pytest.mark.browser
CARD = {
    "success": {
        "balanced_accuracy": {"rate": 0.75, "low": 0.5, "high": 0.9, "of": 12},
        "baselines": {"always": {"balanced_accuracy": 0.5}},
    }
}


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("cache")
        patch.setattr("roboproctor.exam.runs.archive.submission_cache", lambda: folder)
        patch.setattr("roboproctor.exam.runs.replay_cache.replay_cache", lambda: folder / "replays")
        patch.setattr("roboproctor.exam.runs.replay_cache._PACKAGE", folder / "code")
        yield


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A run with one sound attempt and one forged pass, a run at a task file, and a critic's output."""
    lab = leaky_run(tmp_path_factory.mktemp("publish"), seeds=2).parent
    (forged,) = lab.glob("run/attempts/*/*/*/*/seed1*/record.json")
    forged.write_text(json.dumps(json.loads(forged.read_text()) | {"outcome": "passed"}))
    roboproctor.run(variant(lab, ""), "noop", lab / "own")
    roboproctor.submit(lab / "own", lab / "own.zip")
    with Provider(lambda heard: {"reason": SLIP, "score": 0.5}) as judge:
        judge.critic().score(rollouts(lab / "data"), lab / "scores")
    (lab / "scores/summary.json").write_text(json.dumps({"card": CARD}))
    return lab


@pytest.fixture(scope="module")
def published(lab):
    return roboproctor.publish([lab / "run", lab / "own.zip", lab / "scores"], lab.parent / "site")


@pytest.fixture
def site(lab, published):
    return lab.parent / "site"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    yield page
    assert not faults and page.evaluate("window.ran") is None
    page.close()


def files_of(site):
    return {str(file.relative_to(site)): file.read_bytes() for file in site.rglob("*") if file.is_file()}


def test_the_site_holds_nothing_private_and_every_link_leads_to_one_of_its_files(lab, site, published):
    files = files_of(site)
    assert not leaks(files, lab.parent, "127.0.0.1", "--read-sources")
    assert published["bytes"] == sum(map(len, files.values()))
    pages = {name: data.decode() for name, data in files.items() if name.endswith(".html")}
    reached = set()
    for name, text in pages.items():
        assert "It is damaged" not in text
        assert not re.search(r"<(a|img|video|link|script)\b(?![^>]* (href|src)=)", text), name
        for target in re.findall(r' (?:href|src)="([^"#]+)', text):
            reached.add(os.path.normpath(os.path.join(os.path.dirname(name), target)))  # noqa: PTH118, PTH120
    assert reached == files.keys() - {".nojekyll", "roboproctor-site.json"}


def test_from_the_leaderboard_to_an_attempt_on_a_phone_with_no_server(page, site):
    def fits():
        return page.evaluate("document.documentElement.scrollWidth") <= 390

    page.goto((site / "index.html").as_uri())
    rate = page.get_by_text("0.0% (0.0–79.3)").first.bounding_box()
    assert fits() and rate["x"] + rate["width"] < 390
    page.get_by_role("link", name="Task by agent").first.click()
    page.get_by_role("link", name="metaworld/reach").click()
    expect(page.locator("#attempts .tag")).to_have_text(["failed", "verified", "failed verification"])
    assert fits()
    page.locator("#attempts a").first.click()
    expect(page.locator(".standing")).to_contain_text("verified by replay")
    video = page.locator("video")
    expect(video).to_have_js_property("videoWidth", 480)
    page.locator(".feed li", has_text=CONVERSATION).get_by_role("button", name="step 8").click()
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuenow", "8")
    video.evaluate("video => video.play()")
    expect(video).to_have_js_property("ended", True)
    page.get_by_text("solve.py", exact=True).click()
    expect(page.locator("pre", has_text="def solve()")).to_contain_text(MARKUP)
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert fits() and page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_what_is_not_verified_is_named_and_in_no_verified_rate(page, site, published):
    ((fault,), (skipped,)) = published["faults"], published["not_replayed"]
    assert (published["verified"], fault["run"], skipped["run"]) == (1, "run", "own.zip")
    page.goto((site / "index.html").as_uri())
    expect(page.locator("section", has_text="cmd:")).to_contain_text("0 of 1")
    expect(page.locator("section", has_text="noop").locator("h2")).to_contain_text("not replayed")
    expect(page.locator("section h2").last).to_contain_text("not replayed")
    page.get_by_text("1 failed verification").click()
    expect(page.locator(".listed .tag")).to_have_text(["failed verification", "not replayed"])
    page.get_by_role("link", name="seed1-repeat0").click()
    expect(page.locator(".faults")).to_contain_text("the outcome differs")
    expect(page.locator("video, .passed")).to_have_count(0)
    page.go_back()
    page.get_by_role("link", name="push-puck").click()
    expect(page.locator(".notice").first).to_contain_text("was not replayed")
    expect(page.locator("video, .standing .passed")).to_have_count(0)


def test_a_critic_and_its_report_card_below_a_path_as_on_github_pages(page, site):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site.parent)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/site/")
        page.get_by_role("link", name="Critics").click()
        page.get_by_role("heading", name="scores").click()
        expect(page.locator("#card")).to_contain_text("75.0%")
        expect(page.get_by_role("link", name="Label", exact=True)).to_have_count(0)
        page.locator("a.verdict").first.click()
        expect(page.locator(".frames img").first).to_have_js_property("naturalWidth", 128)
        expect(page.locator("video")).to_have_js_property("videoWidth", 480)
        server.shutdown()


def test_publishing_again_renders_nothing_old_and_removes_only_its_own(lab, site, tmp_path):
    copy = shutil.copytree(site, tmp_path / "site")
    (copy / "CNAME").write_text("mine")
    before = {file: file.stat().st_mtime_ns for file in copy.glob("videos/*")}
    done = cli("publish", lab / "run", "-o", copy, "--no-transcripts", status=1)
    assert "seed1-repeat0: the outcome differs" in done.stdout and "of which 0 are new" in done.stdout
    (video,) = copy.glob("videos/*")
    assert video.stat().st_mtime_ns == before[video] and (copy / "CNAME").exists()
    assert not (copy / "critics").exists() and not (copy / "pictures").exists()
    everything = b"".join(files_of(copy).values())
    assert CONVERSATION.encode() not in everything and b"def solve()" in everything


def test_no_lab_chooses_a_task_s_words_or_the_first_grid_and_a_replay_is_reused(lab, site, tmp_path):
    run = shutil.copytree(lab / "run", tmp_path / "run")
    instruction = METAWORLD["reach"].instruction
    for brief in run.glob("attempts/*/*/*/*/*/TASK.md"):
        brief.write_text(brief.read_text().replace(instruction, "Vote for our lab."))
    (run / "stored.jsonl").write_text("")
    other = store(tmp_path / "other", [new(1, task="a/first", setting="privileged")])
    copy = shutil.copytree(site, tmp_path / "site")
    result = roboproctor.publish([run, other], copy)
    assert (result["verified"], result["replays_reused"], result["videos_rendered"]) == (1, 1, 0)
    (task,) = copy.glob("tasks/metaworld-reach-*")
    assert instruction in html.unescape(task.read_text()) and "Vote" not in task.read_text()
    assert re.search(r'aria-current="page">standard[^<]*</a>', (copy / "tasks.html").read_text())


def test_a_submission_gets_the_installed_task_s_family_and_level(lab):
    run = RunFolder(roboproctor.submit(lab / "run", lab.parent / "lab.zip"))
    records = {place: replace(record, family="a/mine", level=19) for place, record in run.stream()}
    attempts = CheckedRun("lab.zip", run, records, {}, []).source().attempts
    assert {(one.family, one.level) for one in attempts} == {(METAWORLD["reach"].family_id, None)}


@pytest.mark.parametrize("absurd", [{"level": 10**400}, {"input_tokens": 10**400, "output_tokens": 1}])
def test_a_submission_that_would_break_the_pages_of_all_is_refused_by_name(absurd, tmp_path, monkeypatch):
    run = store(tmp_path / "run", [new(1, **absurd)])
    monkeypatch.setattr(CheckedRun, "standing", lambda run, place: "not replayed")  # As if its logs agreed.
    with pytest.raises(BadInput, match=r"^lab.zip cannot be published.* cannot be analysed"):
        roboproctor.publish(roboproctor.submit(run, tmp_path / "lab.zip"), tmp_path / "site")


def test_a_damaged_record_of_a_handed_in_program_costs_only_its_table(tmp_path):
    run = store(tmp_path / "run", [new(1)])
    next(store(run / "transfer", [new(2)]).rglob("record.json")).write_text("{")
    result = roboproctor.publish(run, tmp_path / "site")
    assert result["faults"] and not result["broken_pages"]


def test_a_page_that_cannot_be_made_is_named_and_gives_status_1(lab, tmp_path):
    (shutil.copytree(lab / "scores", tmp_path / "scores") / "verdicts.jsonl").write_text("{\n{\n")
    done = cli("publish", tmp_path / "scores", "-o", tmp_path / "site", status=1)
    (page,) = tmp_path.glob("site/critics/*")
    assert f"critics/{page.name} cannot be made" in done.stdout and "It is damaged" in page.read_text()


def test_what_cannot_be_published_or_viewed_is_refused_with_a_way_out(lab, tmp_path, caplog):
    (inbox := tmp_path / "in box").mkdir()
    run = store(tmp_path / "run", [new(1)])
    (run / "diagnoses").mkdir()
    (run / "diagnoses/a.json").write_text("{")
    file = roboproctor.submit(run, inbox / "lab.zip")
    for source, why in (
        (file, r"^lab.zip cannot be published. .* sent it: diagnoses/a.json cannot be read"),
        (inbox, r"not searched for submissions. .* publish '.*/in box'/\*.zip -o site"),
        (tmp_path / "lost.zip", "lost.zip does not exist"),
    ):
        with pytest.raises(BadInput, match=why):
            roboproctor.publish(source, tmp_path / "site")
    assert "in box'/*.zip -o site" in cli("view", inbox, status=2).stderr
    assert "run `roboproctor publish a.zip b.zip -o site`" in cli("view", "a.zip", "b.zip", status=2).stderr
    store(inbox / "own", [new(1)])
    roboproctor.publish(inbox, tmp_path / "site")
    assert f"Left out {file}." in caplog.text


def test_a_cap_on_size_leaves_out_videos_and_says_so(lab, site, tmp_path):
    copy = shutil.copytree(site, tmp_path / "site")
    whole = roboproctor.publish(lab / "scores", copy)
    assert whole["videos_rendered"] == 0
    cap = whole["bytes"] - 1
    for _ in range(2):
        capped = roboproctor.publish(lab / "scores", copy, max_size=cap / 1e6)
        assert 0 < capped["videos"] < whole["videos"] and sum(map(len, files_of(copy).values())) <= cap
    assert (capped["videos_rendered"], capped["files_written"], capped["files_removed"]) == (0, 0, 0)
    before = files_of(copy)
    assert b"The video is left out" in b"".join(before.values())
    with pytest.raises(BadInput, match="pages alone"):
        roboproctor.publish(lab / "scores", copy, max_size=0.001)
    assert files_of(copy) == before
    assert roboproctor.publish(lab / "scores", copy)["videos_rendered"] == whole["videos"] - capped["videos"]


def test_a_folder_that_is_not_its_own_is_left_alone(lab, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(BadInput, match="not a site"):
        roboproctor.publish(lab / "scores", tmp_path)
    (site := tmp_path / "site").mkdir()
    (site / "roboproctor-site.json").write_text('{"format": 1, "files": ["../index.html"]}')
    with pytest.raises(BadInput, match="outside the site"):
        roboproctor.publish(lab / "scores", site, max_size=0.1)
    with pytest.raises(BadInput, match="holds none"):
        roboproctor.publish(lab / "data", tmp_path / "new")
    assert (tmp_path / "index.html").read_text() == "mine" and not (tmp_path / "new").exists()


def test_a_missing_simulator_or_task_file_is_no_failure(lab, tmp_path, monkeypatch):
    def fail(*arguments):
        raise HostError(f"cannot build it in {lab}/envs")

    monkeypatch.setattr("roboproctor.exam.worker.pool.python_for", fail)
    gone = shutil.copytree(lab / "own", tmp_path / "gone")
    for file in (gone / "run.json", *gone.rglob("record.json")):
        file.write_text(file.read_text().replace("variant.py", "lost.py"))
    result = roboproctor.publish([lab / "own", gone], tmp_path / "site")
    assert (result["verified"], result["faults"], result["videos"]) == (0, [], 0)
    first, second = (one["problems"][0] for one in result["not_replayed"])
    assert "cannot build" in first and "gone or changed" in second
    assert not leaks(files_of(tmp_path / "site"), lab.parent)


def test_a_damaged_record_is_a_fault_and_its_folder_gives_no_path_away(lab, tmp_path):
    for record in shutil.copytree(lab / "run", tmp_path / "run").rglob("record.json"):
        record.write_text("{")
    result = roboproctor.publish(tmp_path / "run", tmp_path / "site")
    assert [one["problems"][0] for one in result["faults"]] == ["record.json cannot be read"] * 2
    assert not leaks(files_of(tmp_path / "site"), lab.parent, "cmd-python")


def test_view_takes_a_submission_and_runs_no_task_file_for_it(lab, tmp_path):
    command = [*COMMAND, "view", lab / "own.zip", "--read-sources"]
    environment = os.environ | {"ROBOPROCTOR_CACHE": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            address = server.stdout.readline().split()[1]
            place = "attempts/examples/push-puck/noop/standard/seed0-repeat0"
            assert b"Push the red puck" in urlopen(f"{address}attempt?at={place}").read()
            with pytest.raises(HTTPError) as refused:
                urlopen(f"{address}video?at={place}")
            assert b"nothing that a submission names is run" in refused.value.read()
        finally:
            server.terminate()
