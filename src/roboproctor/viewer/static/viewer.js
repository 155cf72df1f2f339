// The server renders every page whole. This script keeps each video in step with its timeline, refreshes
// the pages of a run that is going on, and handles keyboard shortcuts.

const POLL_MS = 1500;

/** Lay out the part of a long list that holds an item, and the parts beside it, whose heights were guesses. */
function layOut(item) {
  const part = item?.closest(".feed ol");
  for (const near of [part?.previousElementSibling, part, part?.nextElementSibling]) {
    near?.style.setProperty("content-visibility", "visible");
  }
}

/** Return a function that marks a list's item for a step, and scrolls to it unless the reader has taken over. */
function followList(list, seek) {
  const items = [...list.querySelectorAll("[data-step]")];
  const steps = items.map((item) => Number(item.dataset.step));
  let marked = [];
  let following = true;
  let clickedStep = null;

  for (const event of ["wheel", "touchmove", "pointerdown", "keydown"]) {
    list.addEventListener(event, () => (following = false), { passive: true });
  }
  items.forEach((item, index) =>
    (item.querySelector(".when") ?? item).addEventListener("click", () => seek((clickedStep = steps[index]))),
  );
  // `cause` is "seek", "play" when playing starts, or "tick" while it goes on.
  return (step, cause) => {
    const at = steps.findLastIndex((itemStep) => itemStep <= step);
    const current = items[at];
    const message = items.findLast((item, index) => index <= at && "leads" in item.dataset);
    for (const item of marked) item?.classList.remove("now", "behind");
    marked = [current, message];
    current?.classList.add("now");
    message?.classList.add("behind");

    if (cause !== "tick") following = true;
    if (step !== clickedStep) clickedStep = null;
    if (!current || !following || clickedStep !== null) return; // What was clicked stays under the pointer.
    marked.forEach(layOut);
    const top = (item) => item.getBoundingClientRect().top - list.getBoundingClientRect().top;
    const bottom = top(current) + Math.min(current.offsetHeight, list.clientHeight / 2);
    if (message && (cause === "seek" || bottom - top(message) <= list.clientHeight)) {
      list.scrollTop += top(message);
    } else {
      list.scrollTop += top(current) - list.clientHeight / 2;
    }
  };
}

/** Keep a video, its timeline and its lists of events or frames at the same step, whichever is moved. */
function syncTimeline(story) {
  const video = story.querySelector("video");
  const steps = Number(story.dataset.steps);
  const timeline = story.querySelector(".timeline");
  let shownStep = null;
  let animation = 0;

  const show = (step, cause) => {
    if (step === shownStep && cause === "tick") return;
    shownStep = step;
    timeline?.setAttribute("aria-valuenow", step);
    timeline?.querySelector(".cursor").style.setProperty("left", `${(100 * step) / steps}%`);
    for (const showInList of lists) showInList(step, cause);
  };
  // The timeline and lists work while the video is being rendered, and where there is none.
  const seek = (wanted) => {
    const step = Math.min(Math.max(wanted, 0), steps);
    if (video?.duration) video.currentTime = (step / steps) * video.duration;
    show(Math.round(step), "seek");
  };
  const lists = [...story.querySelectorAll(".feed, .frames")].map((list) => followList(list, seek));
  const update = (cause) => {
    if (video.duration) show(Math.round((video.currentTime / video.duration) * steps), cause);
    cancelAnimationFrame(animation);
    if (!video.paused) animation = requestAnimationFrame(() => update("tick"));
  };
  for (const [event, cause] of Object.entries({ play: "play", seeking: "seek", pause: "tick" })) {
    video?.addEventListener(event, () => update(cause));
  }
  video?.addEventListener("loadedmetadata", () => shownStep && seek(shownStep));
  for (const button of story.querySelectorAll("[data-show]")) {
    button.addEventListener("click", () => seek(Number(button.dataset.show)));
  }
  const scrub = (event) => {
    const { left, width } = timeline.getBoundingClientRect();
    if (event.buttons) seek(((event.clientX - left) / width) * steps);
  };
  timeline?.addEventListener("pointerdown", scrub);
  timeline?.addEventListener("pointermove", scrub);
  timeline?.addEventListener("keydown", (event) => {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction) return;
    event.stopPropagation();
    seek((shownStep ?? 0) + direction * Math.ceil(steps / 50));
  });
}

/** Have videos play, pause and seek as one. The shorter waits at its end. `button` plays or pauses them. */
function playTogether(button) {
  const videos = [...document.querySelectorAll("video")];
  const sentTo = new Map(); // Where we are moving a video, so that its own seek is not copied back.

  const copy = (leader, sought) => {
    for (const video of videos.filter((other) => other !== leader && other.duration && leader.duration)) {
      const time = Math.min(leader.currentTime, video.duration);
      if ((sought || video.paused !== leader.paused) && time !== video.currentTime) {
        sentTo.set(video, time);
        video.currentTime = time;
      }
      if (leader.paused) video.pause();
      else if (time < video.duration) play(video);
    }
  };
  const playing = () => videos.some((video) => !video.paused);
  for (const video of videos) {
    video.addEventListener("seeking", () => {
      if (!(Math.abs(sentTo.get(video) - video.currentTime) < 0.001)) copy(video, true);
    });
    video.addEventListener("seeked", () => video.seeking || sentTo.delete(video));
    for (const event of ["play", "pause"]) {
      video.addEventListener(event, () => {
        if (!video.ended) copy(video, false);
        button.textContent = playing() ? "Pause both" : "Play both";
      });
    }
    video.addEventListener("loadedmetadata", () => {
      const leader = videos.find((other) => other !== video && other.currentTime && !other.ended);
      if (leader) copy(leader, true);
    });
  }
  button.addEventListener("click", () => {
    const unfinished = videos.filter((video) => !video.ended);
    if (playing()) for (const video of videos) video.pause();
    else (unfinished.length ? unfinished : videos).forEach(play);
  });
}

/** Start a video. That is refused if a pause comes first, or if it cannot be played, which its note says. */
function play(video) {
  video.play().catch(() => {});
}

/** Return a text's parts, with each that is in backticks set as code. */
function withCode(text) {
  const code = (textContent) => Object.assign(document.createElement("code"), { textContent });
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? code(part) : part));
}

/** Clear a video's loading note when it is ready, or replace the video with the reason that it failed. */
function showVideoStatus(video) {
  const note = video.parentElement.querySelector("[data-video-note]");
  const onReady = () => {
    note.textContent = "";
    if (video.closest("[data-autoplay]")) video.play();
  };
  const onError = async () => {
    const reply = await fetch(video.src);
    note.className = "notice";
    note.replaceChildren(...withCode(reply.ok ? "This browser cannot play H.264." : await reply.text()));
    video.remove();
  };
  if (video.readyState) onReady();
  else if (video.error) onError();
  video.addEventListener("loadedmetadata", onReady);
  video.addEventListener("error", onError);
}

/** Replace the page's content, and keep the reader's place: the focus, and how far it and its tables scrolled. */
function replaceContent(main, fresh) {
  const section = (element) => element.closest("section")?.querySelector("h2")?.textContent;
  const twin = (old, oldSection) => {
    const alike = [...main.querySelectorAll(old.matches(".scroll") ? ".scroll" : old.localName)].filter(
      (element) => section(element) === oldSection && element.getAttribute("href") === old.getAttribute("href"),
    );
    return alike.find((element) => element.textContent === old.textContent) ?? alike[0];
  };
  const focused = main.contains(document.activeElement) ? document.activeElement : null;
  const focusedSection = focused && section(focused);
  const tables = [...main.querySelectorAll(".scroll")].map((table) => [table, section(table), table.scrollLeft]);
  const { scrollX, scrollY } = window;

  main.replaceChildren(...fresh.childNodes);
  for (const [table, tableSection, left] of tables) twin(table, tableSection)?.scrollTo(left, 0);
  if (focused) twin(focused, focusedSection)?.focus({ preventScroll: true });
  scrollTo(scrollX, scrollY);
}

/** Poll the folder's version, and replace the page's content whenever that changes. */
async function refreshOnChange(main) {
  try {
    const version = await (await fetch(main.dataset.watch)).text();
    if (version !== main.dataset.version) {
      const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
      main.dataset.version = version;
      replaceContent(main, page.querySelector("main"));
    }
  } catch {
    // The server has stopped. Keep polling, since it may be started again.
  }
  setTimeout(() => refreshOnChange(main), POLL_MS);
}

const each = (selector, action) => document.querySelectorAll(selector).forEach(action);
each(".story", syncTimeline);
each("video", showVideoStatus);
each("main[data-watch]", refreshOnChange);
each("select", (select) => select.addEventListener("change", () => select.form.submit()));
// The browser keeps a page whole for Back, with counts that may have changed since.
addEventListener("pageshow", (event) => event.persisted && location.reload());
each("[data-play-all]", playTogether);
// A key presses the control whose data-key names it.
document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.repeat || event.target.matches("select")) return;
  if (event.target.matches("video") && event.key.startsWith("Arrow")) return; // Those seek.
  [...document.querySelectorAll("[data-key]")].find((control) => control.dataset.key === event.key)?.click();
});
