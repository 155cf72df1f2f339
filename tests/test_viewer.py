"""The viewer, as its command serves it to a real headless browser."""

import json
import shlex
import shutil
import urllib.error
import urllib.request

import pytest
from browsing import viewing
from made_up import new, stage, store
from playwright.sync_api import expect

import roboproctor
from media import episode, number_of, rollouts
from providers import Provider, Say
from roboproctor.exam.analysis.methods import CallSummary
from roboproctor.viewer.timeline import undone_calls
from scripted import AgentProvider
from support import PUCK_FILE, cli

pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror='window.ran=1'><script>window.ran=1</script>"
TALKER = f"""
import json, os, urllib.request, robot
r = robot.connect()
r.act([[0, 0.2, 0, 0]] * 60)
messages = [{{"role": "user", "content": "Hi"}}]
body = json.dumps({{"model": os.environ["MODEL"], "messages": messages}}).encode()
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
print({MARKUP!r})
open("<b>bold.html", "w").write({MARKUP!r})
r.act([[0, 0, 0.1, 0]] * 40)
r.finish(claim={MARKUP!r})
"""
SCORES = {0: 0.9, 100: 0.5, 200: 0.95, 300: 0.8, 400: 0.8, 500: 0.1}
"""By an episode's first frame. Stack's failure beats the others, and Pour's first two tie."""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A run and two critics' outputs, beside what they must not give away."""
    outer = tmp_path_factory.mktemp("viewer")
    (outer / "talker.py").write_text(TALKER)
    (outer / "secret.png").write_text("SECRET")
    with AgentProvider(lambda heard: Say(MARKUP)) as model:
        options = {"model": "mine", "base_url": model.url(), "isolation": "none"}
        roboproctor.run("metaworld/reach", [outer / "talker.py", "reference"], outer / "lab/exam", **options)
    manifest = rollouts(outer / "data")
    with Provider(lambda h: {"reason": MARKUP, "score": SCORES[number_of(h.images[0])]}) as judge:
        judge.critic().score(manifest, outer / "lab/scores")
        judge.script = lambda h: {"reason": "Further.", "progress": number_of(h.images[-1]) % 100 / 15}
        judge.critic().progress(manifest, outer / "lab/curves")
    return outer / "lab"


@pytest.fixture(scope="module")
def url(lab):
    with viewing(lab) as address:
        yield address


def play(page):
    video = page.locator("video").first
    video.evaluate("video => video.play()")
    expect(video).to_have_js_property("ended", True)
    assert video.evaluate("video => video.videoWidth") == 480


def fetch(address, data=None, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(address, data, headers)) as reply:
            return reply.status, reply.read().decode(errors="replace")
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def test_from_the_leaderboard_to_two_attempts_side_by_side(page, url):
    page.goto(url)
    page.get_by_role("heading", name="exam").click()
    expect(page.locator("tbody tr").last).to_contain_text("reference *")
    page.get_by_role("link", name="Analyses").click()
    expect(page.locator("#leaderboard svg")).to_be_visible()
    page.get_by_role("link", name="Tasks", exact=True).click()
    page.locator("a.mark.failed").click()
    play(page)
    expect(page.locator(".feed li.now")).to_contain_text("not met")
    said = page.locator(".feed li.message", has_text=MARKUP)
    said.get_by_role("button", name="step 60").click()
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuenow", "60")
    expect(page.locator("dl")).to_contain_text(MARKUP)
    page.get_by_text("<b>bold.html", exact=True).click()
    assert page.locator("main script, main img[src=x]").count() == 0
    page.get_by_role("combobox").select_option(index=1)
    expect(page.locator(".story .tag")).to_have_text(["failed", "passed"])
    page.get_by_role("button", name="Play both").click()
    expect(page.locator("video").last).to_have_js_property("ended", True)


def test_the_leaderboard_follows_a_run_and_a_task_file_runs_only_if_allowed(page, tmp_path):
    roboproctor.run(PUCK_FILE, "noop", tmp_path)
    with viewing(tmp_path) as address:
        page.goto(address)
        expect(page.locator("tbody tr")).to_have_count(1)
        roboproctor.run(PUCK_FILE, "reference", tmp_path)
        expect(page.locator("tbody tr")).to_have_count(2)
        page.goto(f"{address}attempt?at=attempts/examples/push-puck/noop/standard/seed0-repeat0")
        expect(page.locator(".notice")).to_contain_text("--read-sources")
        cli(*shlex.split(page.locator(".notice code").inner_text())[1:])
        page.reload()
        play(page)


def test_a_failure_says_by_how_much_and_a_deleted_attempt_shows_as_missing(page, tmp_path):
    far = {"what": MARKUP, "value": 0.025, "relation": "<", "limit": 0.02, "unit": "m", "met": False}
    records = [new(0, 0, stages=[stage(readings=[far], read_at=7)], passes_blind=True), new(1, 1)]
    records += [new(0, 2, blew_up=True), new(1, 3, model="other", started_at=1)]
    planned = {"tasks": ["lab/reach"], "agents": ["agent.py"], "settings": ["standard"], "first_seed": 0}
    run = store(tmp_path / "run", records, planned=[planned | {"seeds": 4, "repeats": 1}])
    with viewing(run) as address:
        page.goto(f"{address}grid")
        expect(page.locator("thead")).to_contain_text("agent.py [model other]")
        expect(page.locator("tbody")).to_contain_text("passes blind")
        shutil.rmtree(run / "attempts/lab/reach/agent.py/standard/seed1-repeat0")
        expect(page.locator("tbody .mark")).to_have_text(["✓", "1", "–", "!"])
        page.locator("a.mark.failed").first.click()
        expect(page.locator(".readings td")).to_have_text([f"× {MARKUP}", "2.5 cm", "under 2 cm"])


def test_disordered_pairs_come_first_and_lead_to_the_frames(page, url):
    page.goto(f"{url}critic?of=scores")
    expect(page.locator(".twins > .tag")).to_have_text(["inverted", "tied"])
    page.locator(".twins a").first.click()
    expect(page.locator("h2").first).to_have_text("0.95")
    expect(page.get_by_text(MARKUP)).to_be_visible()
    expect(page.locator(".frames img")).to_have_count(8)
    expect(page.locator(".frames img").first).to_have_js_property("naturalWidth", 128)


def test_the_progress_curve_is_tied_to_the_whole_video(page, lab):
    with viewing(lab / "curves", "--read-sources") as address:
        page.goto(f"{address}verdict?number=0")
        assert page.get_by_text("--read-sources").count() == 0
        play(page)
        expect(page.locator(".feed li.now")).to_contain_text("100.0%")
        page.get_by_role("slider").click()
        expect(page.locator(".feed li.now")).to_contain_text("frame 7")


def test_blind_labels_from_the_keyboard_reach_calibrate(page, url, lab):
    page.goto(f"{url}label?of=scores")
    for turn in range(1, 7):
        expect(page.get_by_text(f"Episode {turn} of 6")).to_be_visible()
        assert not any(hint in page.content() for hint in (".mp4", "onerror", "0.9"))
        expect(page.get_by_role("button", name="successful")).to_be_enabled()
        page.keyboard.press("1" if turn == 2 else "3")
    expect(page.get_by_role("heading")).to_have_text("6 of 6 labelled")
    _, *advised = shlex.split(page.locator("code").inner_text())
    found = json.loads(cli(*advised, "--json").stdout)
    assert (found["misses"]["of"], found["false_alarms"]["of"]) == (5, 1)


def test_other_sites_can_neither_post_labels_nor_read_pages(url, lab):
    target, body = f"{url}labels?of=curves&turn=0", b'{"label": "failure"}'
    own, as_json = url.rstrip("/"), {"Content-Type": "application/json"}
    assert fetch(target, body, Origin="http://other.example", **as_json)[0] == 403
    assert fetch(target, body, **as_json)[0] == 403
    assert fetch(target, body, Origin=own, **{"Content-Type": "text/plain"})[0] == 403
    assert fetch(url, Host="other.example")[0] == 403
    assert fetch(target, b'{"label": "=1+1"}', Origin=own, **as_json)[0] == 400
    assert not (lab / "curves/labels.jsonl").exists()
    assert fetch(target, body, Origin=own, **as_json)[0] == 204


def test_nothing_outside_the_folder_is_served(url, lab):
    place = "attempts/metaworld/reach/reference/standard/seed0-repeat0"
    shutil.copytree(lab / "exam", lab.parent / "outside")
    shutil.copytree(lab / "exam", linked := lab / "linked")
    (lab / "door").symlink_to(lab.parent / "outside")
    (linked / place / "images").mkdir()
    (linked / place / "images/a.png").symlink_to(lab.parent / "secret.png")
    (linked / place / "workspace/note.txt").symlink_to(lab.parent / "secret.png")
    for path in (
        "run?of=../outside",
        f"run?of={lab.parent}/outside",
        "run?of=door",
        "run?of=%00",
        f"attempt?of=exam&at=../../outside/{place}",
        f"picture?of=linked&at={place}&file=a.png",
        f"picture?of=linked&at={place}&file={lab.parent}/secret.png",
        "static/..%2Fserver.py",
        "frame?of=scores&episode=../../secret.png",
        "verdict?of=scores&number=x",
    ):
        status, text = fetch(url + path)
        assert status in (403, 404) and "SECRET" not in text, path
    status, text = fetch(f"{url}attempt?of=linked&at={place}")
    assert status == 200 and "SECRET" not in text


def test_calls_on_abandoned_branches_are_marked():
    verbs = [
        ("act", None),
        ("reset", None),
        ("act", None),
        ("save", 1),
        ("act", None),
        ("load", 1),
        ("act", None),
    ]
    calls = [CallSummary(0, 0, 1, verb, handle=handle) for verb, handle in verbs]
    assert undone_calls(calls) == [True, False, False, False, True, False, False]


def test_a_folder_with_nothing_to_view_is_refused(tmp_path):
    assert "holds none" in cli("view", tmp_path, status=2).stderr


def test_segments_lie_on_a_timeline_that_seeks_the_video(page, tmp_path):
    segments = [
        {"name": MARKUP, "start": 1, "end": 8, "outcome": "success"},
        {"name": "lift", "start": 9, "end": 16, "outcome": "failure"},
    ]
    with Provider(lambda heard: {"reason": "", "segments": segments, "first_mistake": 11}) as judge:
        judge.critic().segment(episode(0, length=16, fps=10), tmp_path / "cuts")
    with viewing(tmp_path / "cuts") as address:
        page.goto(address)
        page.get_by_text("2 segments, a mistake").click()
        expect(page.locator("video")).to_have_js_property("readyState", 4)
        expect(page.locator(".lane b.passed")).to_have_text(MARKUP)
        expect(page.locator(".lane .mistake")).to_be_visible()
        page.get_by_text("First mistake: frame 10, 1.00 s").click()
        expect(page.locator(".timeline")).to_have_attribute("aria-valuenow", "10")
        page.locator(".lane b.passed").click()
        expect(page.locator(".timeline")).to_have_attribute("aria-valuenow", "4")
