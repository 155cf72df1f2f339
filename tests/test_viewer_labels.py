"""A critic's pages in a real browser, with the folder changing under them. Answers are scripted."""

import json
import shutil
import threading

import pytest
from browsing import viewing
from playwright.sync_api import expect

from media import episode, frame, number_of, rollouts, write_rows, write_video
from roboproctor.critic import Episode, calibrate
from roboproctor.critic.episodes.content import ContentHasher, ends_of
from roboproctor.critic.episodes.episode import LABELS
from roboproctor.critic.store.folder import CriticFolder
from support import eventually

pytestmark = pytest.mark.browser


def by_first_frame(heard):
    score = number_of(heard.images[0]) / 1000
    return {"reason": "Video A finishes.", "score": score, "progress": score, "winner": "A"} | {
        "success": False,
        "object": "the cup",
    }


@pytest.fixture
def critic(provider):
    provider.script = by_first_frame
    return provider.critic()


def clips(folder, **firsts):
    for name, first in firsts.items():
        write_video(folder / f"{name}.mp4", range(first, first + 16))
    return folder


def ready(page):
    expect(page.get_by_role("button", name="successful")).to_be_enabled()


def test_a_label_goes_only_to_the_episode_on_screen(page, critic, tmp_path):
    out = tmp_path / "out"
    critic.score(clips(tmp_path / "clips", a=0, b=100, c=200), out, task="Pour")
    with viewing(out) as address:
        page.goto(f"{address}label")
        ready(page)
        page.locator("video").click()
        page.keyboard.press("1")
        page.wait_for_url("**turn=1")
        page.keyboard.press("3")
        ready(page)
        assert list(CriticFolder(out).labels().values()) == ["successful"]
        page.go_back()
        expect(page.get_by_text("Episode 1 of 3 · 1 labelled")).to_be_visible()

        page.goto(f"{address}label?turn=2")
        ready(page)
        shown = page.locator("video").get_attribute("src")
        critic.score(
            clips(tmp_path / "clips", **{f"new{n}": 300 + 20 * n for n in range(8)}), out, task="Pour"
        )
        page.keyboard.press("2")
        page.wait_for_url("**turn=3")
        assert set(CriticFolder(out).labels()) < {"a.mp4", "b.mp4", "c.mp4"}

        page.goto(f"{address}label?turn=11")
        page.get_by_text("the 9 that you skipped").click()
        ready(page)
        critic.score(clips(tmp_path / "other", z=900), out, task="Pour")
        page.keyboard.press("1")
        expect(page.get_by_text("The folder has changed")).to_be_visible()
        assert CriticFolder(out).labels() == {} and page.request.get(address + shown[1:]).status == 404


def test_labels_and_clips_follow_the_content(page, critic, tmp_path):
    source, out = clips(tmp_path / "clips", a=900, b=100), tmp_path / "out"
    critic.score(source, out, task="Pour")
    CriticFolder(out).store_label("a.mp4", "successful")
    CriticFolder(out).store_label("b.mp4", "failure")
    with viewing(out) as address:
        before = page.request.get(f"{address}clip?episode=a.mp4").body()
        critic.score(clips(source, a=100, b=900, c=500), out, task="Pour")
        assert page.request.get(f"{address}clip?episode=a.mp4").body() != before
    assert (CriticFolder(out).labels(), calibrate(out)["auroc"]) == (
        {"a.mp4": "failure", "b.mp4": "successful"},
        1,
    )
    critic.score(clips(source, a=300), out, task="Pour")
    assert CriticFolder(out).labels() == {"b.mp4": "successful"}


def test_videos_with_the_same_ends_do_not_share_a_label(critic, tmp_path):
    def write(name, odd_frame):
        frames = [frame(500 if at == odd_frame else at) for at in range(16)]
        return Episode.from_frames(frames, "Pour", id=name)

    # Frame 6 is among those that are hashed, and frame 7 is not.
    critic.score([write("a", None), write("b", 6), write("c", 7)], out := tmp_path / "out")
    CriticFolder(out).store_label("a", "successful")
    assert CriticFolder(out).labels() == {"a": "successful"}
    critic.score([write("a", 6), write("renamed", None)], out)
    assert CriticFolder(out).labels() == {"renamed": "successful"}


def test_labels_and_frames_that_were_stored_with_a_hash_of_the_ends_alone_still_hold(
    critic, tmp_path, monkeypatch
):
    source, out = clips(tmp_path / "clips", a=900, b=100, c=500), tmp_path / "out"
    with monkeypatch.context() as earlier:
        content = ContentHasher.content
        earlier.setattr(ContentHasher, "content", lambda *given: ends_of(content(*given)))
        critic.progress(source, out, task="Pour")
        critic.score(source, out, task="Pour")
        for name in "abc":
            CriticFolder(out).store_label(f"{name}.mp4", "successful")
    frames = set(out.rglob("*.jpg"))
    critic.score(source, out, task="Pour")
    assert set(out.rglob("*.jpg")) == frames

    (source / "b.mp4").rename(source / "renamed.mp4")
    critic.score(clips(source, c=300), out, task="Pour")
    assert CriticFolder(out).labels() == {"a.mp4": "successful", "renamed.mp4": "successful"}
    CriticFolder(out).store_label("a.mp4", "failure")
    assert CriticFolder(out).labels()["a.mp4"] == "failure"


def test_while_another_video_of_its_name_is_being_scored_an_episode_is_not_shown(
    page, critic, provider, tmp_path
):
    source, out, answer = clips(tmp_path / "clips", a=900), tmp_path / "out", threading.Event()
    critic.score(source, out, task="Pour")
    provider.script = lambda heard: answer.wait() and by_first_frame(heard)
    again = threading.Thread(target=critic.score, args=[clips(source, a=100), out], kwargs={"task": "Pour"})
    with viewing(out) as address:
        again.start()
        try:
            eventually(lambda: len(provider.heard) == 2)
            for path in ("verdict?number=0", "label"):
                page.goto(address + path)
                expect(page.locator(".notice").first).to_contain_text("or let it finish")
                assert page.locator("main img, video").count() == 0
            expect(page.get_by_role("button", name="successful")).to_be_disabled()
        finally:
            answer.set()
            again.join()
        page.reload()
        ready(page)


def test_a_diagnosis_of_success_suits_a_suboptimal_episode_and_advice_can_work(
    page, critic, provider, tmp_path
):
    provider.script = lambda heard: {"reason": "It did.", "success": True}
    critic.diagnose([episode(100 * at, label=label) for at, label in enumerate(LABELS)], tmp_path / "out")
    with viewing(tmp_path / "out") as address:
        page.goto(address)
        expect(page.locator(".twins .verdict .tag").first).to_have_text("failure")
        expect(page.locator(".twins")).to_have_count(1)
        page.goto(f"{address}verdict?number=0")  # Episodes in memory have no source to read.
        assert "the critic kept" in page.content() and "--read-sources" not in page.content()


def test_labels_from_before_contents_were_stored_are_dropped_with_their_video(critic, tmp_path):
    source, out = clips(tmp_path / "clips", a=900, b=100), tmp_path / "out"
    critic.score(source, out, task="Pour")
    rows = [json.loads(line) | {"content": []} for line in (out / "verdicts.jsonl").read_text().splitlines()]
    write_rows(out / "verdicts.jsonl", rows)
    write_rows(out / "labels.jsonl", [{"episode": name, "label": "failure"} for name in ("a.mp4", "b.mp4")])
    critic.score(clips(source, a=300), out, task="Pour")
    assert CriticFolder(out).labels() == {"b.mp4": "failure"}


def test_a_preference_is_shown_as_the_model_saw_it(page, critic, tmp_path):
    ours, theirs, out = clips(tmp_path / "a", x=0), clips(tmp_path / "b", x=100), tmp_path / "out"
    seed = next(
        s for s in range(9) if critic.prefer(ours, other=theirs, task="Pour", seed=s)[0].shown_first == "b"
    )
    critic.prefer(ours, out, other=theirs, task="Pour", seed=seed)
    CriticFolder(out).store_label("b/x.mp4", "failure")
    with viewing(out, "--read-sources") as address:
        page.goto(f"{address}verdict?number=0")
        expect(page.locator("h2").first).to_have_text("video A wins")
        expect(page.locator(".stagehand h2")).to_have_text(["Video A: b/x.mp4", "Video B: a/x.mp4"])
        expect(page.locator(".tag")).to_have_text("inverted")
        assert page.get_by_text("--read-sources").count() == 0


def test_what_a_verdict_rests_on_and_what_is_missing(page, critic, tmp_path):
    source, lab = rollouts(tmp_path / "clips", ["failure"], ["Pour"]), tmp_path / "lab"
    critic.progress(source, lab / "out")
    critic.diagnose(source, lab / "out")
    with viewing(lab, "--read-sources") as address:
        page.goto(address)
        expect(page.locator(".tiles p")).to_contain_text("diagnose by openai-chat:")
        page.goto(f"{address}verdict?of=out&number=0")
        expect(page.locator(".frames img")).to_have_count(8)
        expect(page.locator("dd")).to_have_text(["the cup", "No, it failed."])
        shutil.rmtree(lab / "out/frames")
        next(source.parent.glob("*.mp4")).write_text("Damaged")
        page.goto(f"{address}critic?of=out")
        expect(page.locator(".verdict img")).to_have_count(0)
        page.goto(f"{address}label?of=out")
        expect(page.locator("[data-video-note]")).to_have_text("The episode cannot be played.")
        expect(page.get_by_role("button", name="successful")).to_be_disabled()
