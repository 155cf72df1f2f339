"""The exam's pages in a real browser: the timeline, two attempts together, a changing folder, and a phone."""

import http.client
import json
import re
import shutil
from urllib.parse import urlencode, urlsplit

import pytest
from browsing import viewing
from hypothesis import given
from hypothesis import strategies as st
from made_up import new, stage, store
from playwright.sync_api import expect

import roboproctor
from harness_scripts import X, Y
from providers import Say
from roboproctor.exam.runs.folder import place_of
from roboproctor.reports.names import shorten
from scripted import AgentProvider, Call, results_in
from support import PUCK_FILE, eventually, variant

pytestmark = pytest.mark.browser
PHONE = {"width": 390, "height": 800}
PUSH = f"r.act(numpy.linspace([0, {Y}], [{X - 0.04}, {Y}], 60))"
PROGRAMS = {
    "wanderer": [
        "r.act([[-0.2, 0]] * 300)  # astray",
        f"r.reset(); r.act([[0, {Y}]] * 40); r.save()  # line up",
        "r.act([[-0.2, 0]] * 400)  # astray again",
        f"r.load(1); {PUSH}; r.act([[{X - 0.04}, {Y}]] * 50)  # push",
        f"r.act([[0.5, {Y}]] * 50); r.finish()  # overshoot",
    ],
    "searcher": [f"r.act([[-0.2, 0]] * 80); r.reset(); r.act([[0, {Y}]] * 40); {PUSH}; r.finish()  # search"],
}
"""The commands of two agents, by their models' names. The wanderer ends at step 200, and fails."""
LONG_NAMES = [f"cmd:python {'/experiments' * 4}/{middle}{'/checkpoint' * 3}.py" for middle in ("big", "wee")]
SEEN = """item => {
  const [own, list] = [item, item.closest(".feed")].map(element => element.getBoundingClientRect());
  return own.top >= list.top - 1 && own.top + 20 <= list.bottom;
}"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exam") / "run"

    def script(heard):
        left = PROGRAMS[heard.body["model"]][results_in(heard.body) :]
        opening = "python -c 'import numpy, robot; r = robot.connect(); "
        return Call("shell", {"command": f"{opening}{left[0]}'"}) if left else Say("Done.")

    with AgentProvider(script) as model:
        agents = [f"basic:openai-chat:{name}" for name in PROGRAMS]
        options = {"base_url": model.url("openai-chat"), "isolation": "none", "allow": "resets"}
        roboproctor.run(PUCK_FILE, agents, folder, **options)
    roboproctor.video(folder, jobs=1)
    return folder


@pytest.fixture(scope="module")
def url(run):
    with viewing(run) as address:
        yield address


def place(run, name):
    return str(next(run.glob(f"attempts/*/*/*{name}*/*/*")).relative_to(run))


def open_attempt(page, address, at, **query):
    page.goto(f"{address}attempt?{urlencode({'at': at} | query)}")
    for video in page.locator("video").all():
        expect(video).to_have_js_property("readyState", 4)


def click_timeline(page, share, index=0):
    timeline = page.get_by_role("slider").nth(index)
    timeline.click(position={"x": share * timeline.bounding_box()["width"], "y": 5})


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


def many_agents(folder):
    """A run that has every kind of chart, whose two agents have long names that differ in the middle."""
    records = [
        new((task + seed + index + repeat) % 3 > 0, seed, repeat=repeat, task=f"lab/task-{task}", agent=agent)
        | {"cost_usd": 0.1 * 30**index}
        for index, agent in enumerate([*LONG_NAMES, "agent.py"])
        for task in range(3)
        for seed in range(2)
        for repeat in range(2)
    ]
    return store(folder, records[:-3])


def test_a_message_leads_to_where_its_motion_begins_after_a_reset_or_load(page, run, url):
    open_attempt(page, url, place(run, "wanderer"))
    commands = page.locator(".feed li.code", has_text="python -c")
    for comment, step in (("# push", 40), ("# line up", 0), ("# overshoot", 150)):
        commands.filter(has_text=comment).get_by_role("button").click()
        expect(page.get_by_role("slider")).to_have_attribute("aria-valuenow", str(step))
        expect(page.locator(".feed li.behind + li")).to_contain_text(comment)
    expect(commands.and_(page.locator(".undone"))).to_contain_text(["# astray", "# astray again"])
    steps = page.locator(".feed [data-step]").evaluate_all("items => items.map(item => +item.dataset.step)")
    assert steps == sorted(steps) and steps[-1] == 200
    expect(page.locator(".feed li.calls:not(.undone) + li.stage.passed")).to_contain_text(["touch", "push"])
    expect(page.locator(".feed li.undone + li.stage")).to_have_count(0)


def test_a_command_that_tries_resets_and_succeeds_is_live_and_so_are_the_prompts(page, run, url):
    open_attempt(page, url, place(run, "searcher"))
    expect(page.locator(".feed li.undone")).to_have_text([re.compile(r"act \(80 rows\)")])
    expect(page.locator(".feed li.message > div > b")).to_contain_text(["system", "user"])
    expect(page.locator(".feed li", has_text="# search")).to_have_attribute("data-step", "0")


def test_an_undone_stage_is_red_from_when_it_was_met_to_the_end(page, run, url):
    open_attempt(page, url, at := place(run, "wanderer"))
    _, push = json.loads((run / at / "record.json").read_text())["stages"]
    assert push["step"] is None
    whole, bar = page.get_by_role("slider").bounding_box(), page.locator(".lane b.failed").bounding_box()
    steps = int(page.get_by_role("slider").get_attribute("aria-valuemax"))
    ends = [(x - whole["x"]) / whole["width"] * steps for x in (bar["x"], bar["x"] + bar["width"])]
    assert ends == pytest.approx([push["first_step"], steps], abs=1)


def test_all_of_a_long_transcript_is_there_and_the_list_follows_unless_it_is_scrolled(page, run, tmp_path):
    shutil.copytree(run, copy := tmp_path / "run")
    file = copy / (at := place(run, "wanderer")) / "transcript.json"
    transcript = json.loads(file.read_text())
    first = transcript["steps"][0]
    talk = [first | {"source": "user", "message": f"remark {number}"} for number in range(2100)]
    talk.append(first | {"source": "user", "message": "word " * 6000 + "its last word"})
    file.write_text(json.dumps(transcript | {"steps": talk + transcript["steps"]}))
    with viewing(copy) as address:
        open_attempt(page, address, at)
        feed = page.locator(".feed")
        far = page.get_by_text("remark 1050", exact=True)
        assert not far.evaluate("text => text.checkVisibility({contentVisibilityAuto: true})")
        far.scroll_into_view_if_needed()
        expect(far).to_be_in_viewport()
        for share, comment in ((0.8, "# overshoot"), (0.05, "# line up"), (0.5, "# push")):
            click_timeline(page, share)
            assert page.locator(".feed li.code", has_text=comment).evaluate(SEEN)
        page.locator("summary", has_text="30,013 characters").click()
        expect(page.locator("details[open] pre")).to_contain_text("its last word")

        video = page.locator("video")
        video.evaluate("video => { video.currentTime = 0; video.playbackRate = 0.1; return video.play(); }")
        assert page.locator(".feed li.now").evaluate(SEEN)
        feed.hover()
        page.mouse.wheel(0, -5000)
        eventually(lambda: not page.locator(".feed li.now").evaluate(SEEN), 10)
        video.evaluate("video => { video.playbackRate = 4; }")
        expect(video).to_have_js_property("ended", True)
        assert not page.locator(".feed li.now").evaluate(SEEN)


def test_two_attempts_play_pause_and_seek_together_with_both_lists_in_view(page, run, url):
    open_attempt(page, url, place(run, "wanderer"), beside=place(run, "searcher"))
    longer, shorter = page.locator("video").all()

    def steps():
        return [int(slider.get_attribute("aria-valuenow")) for slider in page.get_by_role("slider").all()]

    def wait_for_one_step():
        eventually(lambda: abs(steps()[0] - steps()[1]) <= 2 < steps()[0], 10)

    for feed in page.locator(".feed").all():
        expect(feed).to_be_in_viewport(ratio=0.5)
    page.evaluate("window.seeks = 0; addEventListener('seeking', () => seeks++, true)")
    click_timeline(page, 0.2, index=1)
    wait_for_one_step()
    for video in (longer, shorter):
        expect(video).to_have_js_property("seeking", False)
    assert page.evaluate("seeks") == 2
    start = steps()[0]
    for video in (longer, shorter):
        video.evaluate("video => { video.playbackRate = 0.2; }")
    page.get_by_role("button", name="Play both").click()
    eventually(lambda: steps()[0] != start, 10)
    shorter.evaluate("video => video.pause()")
    expect(longer).to_have_js_property("paused", True)
    wait_for_one_step()
    assert steps()[0] > start

    click_timeline(page, 0.9)
    expect(shorter).to_have_js_property("ended", True)
    assert steps()[0] > 170
    longer.evaluate("video => { video.playbackRate = 1; return video.play(); }")
    expect(longer).to_have_js_property("ended", True)
    expect(shorter).to_have_js_property("ended", True)
    page.set_viewport_size(PHONE)
    assert overflow(page) == 0


def test_a_stored_video_plays_while_others_wait_to_be_rendered(page, tmp_path):
    hold, held = tmp_path / "hold", tmp_path / "held"
    waits = f"""
    def waiting(seed):
        while os.path.exists({str(hold)!r}):
            open({str(held)!r}, "w").close()
            time.sleep(0.05)
        return scene(seed)
    TASK = dataclasses.replace(TASK, scene=waiting)
    """
    stored, due = roboproctor.run(variant(tmp_path, waits), "noop", run := tmp_path / "run", seeds=2, jobs=1)
    roboproctor.video(run, seed=stored.seed, jobs=1)
    hold.touch()
    with viewing(run, "--read-sources") as address:
        # More than the server has threads for pages.
        waiting = [http.client.HTTPConnection(urlsplit(address).netloc) for _ in range(40)]
        for connection in waiting:
            connection.request("GET", f"/video?at={place_of(due)}")
        eventually(held.exists)
        open_attempt(page, address, place_of(stored))
        hold.unlink()
        for connection in waiting:
            assert connection.getresponse().status == 200
            connection.close()


def test_the_counts_are_those_of_the_report_after_attempts_or_the_run_are_deleted(page, tmp_path):
    run = store(tmp_path / "run", [new(1, seed) for seed in range(4)])
    attempts = run / "attempts/lab/reach/agent.py/standard"
    passed = page.locator("td[data-label=passed]")

    def expect_counts(text):
        (row,) = roboproctor.report(run)["rates"]
        assert text == f"{row['passed']} of {row['passed'] + row['failed']}"
        assert f">{text}<" in page.request.get(page.url).text()
        expect(passed).to_have_text(text)

    with viewing(run) as address:
        page.goto(address)
        shutil.rmtree(attempts / "seed3-repeat0")
        expect_counts("3 of 3")
        (attempts / "seed2-repeat0/record.json").unlink()
        expect_counts("2 of 2")
        (attempts / "seed1-repeat0/record.json").write_text("{")
        expect(passed).to_have_text("1 of 1")
        expect(page.locator(".notice")).to_contain_text("is left out")
        shutil.rmtree(run)
        expect(page.locator(".notice")).to_contain_text("There is no run")
        page.reload()
        store(run, [new(0, 0), new(1, 5)])
        expect_counts("1 of 2")
        expect(page.locator(".notice")).to_have_count(0)


def test_a_reason_sets_commands_as_code_and_a_tie_is_not_called_the_closest(page, tmp_path):
    grasp = {"what": "it is held", "value": 0, "relation": "is", "limit": 1, "unit": "", "met": False}
    failed = new(0, 1, stages=[stage(kind="event", readings=[grasp], read_at=0)])
    run = store(tmp_path / "run", [new(None, reason="it cannot render. Run `pip install mujoco`."), failed])
    with viewing(run) as address:
        at = f"{address}attempt?at=attempts/lab/reach/agent.py/standard"
        page.goto(f"{at}/seed0-repeat0")
        expect(page.locator(".stagehand p")).to_have_text("It cannot render. Run pip install mujoco.")
        page.goto(f"{at}/seed1-repeat0")
        expect(page.locator(".readings .quiet")).to_have_text("at the start, step 0")


def test_a_live_update_keeps_the_scroll_and_the_focus(page, tmp_path):
    tasks, agents = [f"lab/task-{n}" for n in range(40)], [f"agent-{n}" for n in range(16)]
    records = [new(1, task=task, agent=agents[0]) for task in tasks]
    run = store(tmp_path / "run", records + [new(1, task=tasks[0], agent=agent) for agent in agents[1:]])
    with viewing(run) as address:
        page.goto(f"{address}grid")
        (link := page.get_by_role("link", name="lab/task-30")).focus()
        page.locator(".scroll").evaluate("table => table.scrollTo(200, 0)")
        where = "[scrollY, document.querySelector('.scroll').scrollLeft]"
        assert min(before := page.evaluate(where)) > 0
        later = store(tmp_path / "later", [new(0, 1, task=tasks[35], agent=agents[0])])
        shutil.copytree(later / "attempts", run / "attempts", dirs_exist_ok=True)
        expect(page.locator("a.mark.failed")).to_have_count(1)
        expect(link).to_be_focused()
        assert page.evaluate(where) == before


def test_on_a_phone_the_report_has_readable_charts_and_hides_no_figure(page, tmp_path):
    report = roboproctor.report(many_agents(tmp_path / "run"))
    page.set_viewport_size(PHONE)
    page.set_content(roboproctor.write_report(report, tmp_path / "report.html")[0].read_text())
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    assert overflow(page) == 0 and page.locator("svg").count() >= 4
    texts = page.locator("svg text").evaluate_all("""texts => texts.map(text => {
      const [own, chart] = [text, text.ownerSVGElement].map(element => element.getBoundingClientRect());
      const size = parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a;
      return [text.textContent, size, own.left >= chart.left - 1 && own.right <= chart.right + 1];
    })""")
    assert not [text for text, size, inside in texts if size < 11 or not inside]
    assert page.locator(".scroll").evaluate_all("all => all.every(t => t.scrollWidth <= t.clientWidth)")
    assert "`" not in page.locator("main").inner_text()
    expect(page.locator("code", has_text="roboproctor critic diagnose")).to_be_visible()

    labels = page.locator("#leaderboard td[data-label=agent]").all_text_contents()
    drawn = page.locator("#leaderboard svg").text_content().replace(" ", "")
    assert len(set(labels)) == 3 and all(label.replace(" ", "") in drawn for label in labels)
    assert sorted(page.locator("#names dd").all_text_contents()) == LONG_NAMES


def test_no_page_of_a_run_is_wider_than_a_phone_and_long_names_differ(page, tmp_path):
    page.set_viewport_size(PHONE)
    with viewing(run := many_agents(tmp_path / "run")) as address:
        at = next(run.glob("attempts/*/*/cmd*/*/*")).relative_to(run)
        for path in ("run", "grid", "analyses", f"attempt?at={at}"):
            page.goto(address + path)
            assert overflow(page) == 0, path
        options = page.locator("option").all_text_contents()
        assert len(set(options)) == len(options) > 5


@given(st.lists(st.text(min_size=1), min_size=2, unique=True), st.integers(20, 60))
def test_names_that_differ_in_the_middle_are_shortened_differently(middles, width):
    labels = {shorten(f"{'a' * 40}{middle}{'z' * 40}", width) for middle in middles}
    assert len(labels) == len(middles) and {len(label) for label in labels} == {width}


def test_the_first_pages_show_the_main_setting_and_who_answered_and_no_encoded_picture(page, tmp_path):
    usual = {"model": "asked", "served_models": {"another": 1}, "time_limit": 900.0}
    records = [new(1, 0, time_limit=60.0), new(1, 1, **usual), new(0, 2, **usual)]
    run = store(tmp_path / "run", records)
    printed = next(run.rglob("seed1-*")) / "output.txt"
    printed.write_text(f'{{"data": "iVBORw0KGgo{"A" * 300_000}=="}}\nlast words')
    with viewing(run) as address:
        page.goto(address)
        expect(page.locator(".notice", has_text="It asked for asked")).to_be_visible()
        page.goto(f"{address}grid")
        expect(page.locator("main [aria-current]")).to_contain_text("900")
        page.goto(f"{address}attempt?{urlencode({'at': printed.parent.relative_to(run)})}")
        assert '"[picture]"}\nlast words' in page.content()
