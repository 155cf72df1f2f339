// Pages come from the server whole. This ties a video to its timeline, follows a run, and takes keys.

function tie(story) {
  const video = story.querySelector("video");
  if (!video) return;
  const steps = Number(story.dataset.steps);
  const timeline = story.querySelector(".timeline");
  const lists = [...story.querySelectorAll(".feed, .frames")].map((list) => [...list.querySelectorAll("[data-step]")]);
  let shown = null;

  const seek = (step) => {
    if (video.duration) video.currentTime = (Math.min(Math.max(step, 0), steps) / steps) * video.duration;
  };
  const follow = () => {
    const step = video.duration ? Math.round((video.currentTime / video.duration) * steps) : 0;
    if (step !== shown) {
      shown = step;
      timeline?.setAttribute("aria-valuenow", step);
      timeline?.querySelector(".cursor").style.setProperty("left", `${(100 * step) / steps}%`);
      for (const items of lists) {
        const now = items.findLast((item) => Number(item.dataset.step) <= step);
        for (const item of items) item.classList.toggle("now", item === now);
        const list = now?.parentElement;
        if (list && !video.paused) list.scrollTop = now.offsetTop - list.clientHeight / 2;
      }
    }
    if (!video.paused) requestAnimationFrame(follow);
  };
  for (const event of ["play", "seeking", "pause"]) video.addEventListener(event, follow);
  for (const item of lists.flat()) {
    (item.querySelector(".when") ?? item).addEventListener("click", () => seek(Number(item.dataset.step)));
  }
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
    const way = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!way) return;
    event.stopPropagation();
    seek((shown ?? 0) + way * Math.ceil(steps / 50));
  });
}

function explain(video) {
  const note = video.parentElement.querySelector("[data-video-note]");
  const ready = () => {
    note.textContent = "";
    if (video.closest("[data-autoplay]")) video.play();
  };
  const failed = async () => {
    const reply = await fetch(video.src);
    note.className = "notice";
    note.textContent = reply.ok ? "This browser cannot play H.264." : await reply.text();
    video.remove();
  };
  if (video.readyState) ready();
  else if (video.error) failed();
  video.addEventListener("loadedmetadata", ready);
  video.addEventListener("error", failed);
}

async function watch(main) {
  try {
    const version = await (await fetch(main.dataset.watch)).text();
    if (version !== main.dataset.version) {
      const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
      main.dataset.version = version;
      main.replaceChildren(...page.querySelector("main").childNodes);
    }
  } catch {
    // The viewer was stopped. It may be started again.
  }
  setTimeout(() => watch(main), 1500);
}

async function label(button) {
  const { labels, next } = button.parentElement.dataset;
  const problem = document.querySelector("[data-label-problem]");
  try {
    const headers = { "Content-Type": "application/json" };
    const reply = await fetch(labels, { method: "POST", headers, body: JSON.stringify({ label: button.value }) });
    if (!reply.ok) throw new Error(await reply.text());
    location.href = next;
  } catch (error) {
    problem.hidden = false;
    problem.textContent = `The label was not saved: ${error.message}`;
  }
}

const each = (selector, action) => document.querySelectorAll(selector).forEach(action);
each(".story", tie);
each("video", explain);
each("main[data-watch]", watch);
each("select", (select) => select.addEventListener("change", () => select.form.submit()));
each("[data-labels] button", (button) => button.addEventListener("click", () => label(button)));
each("[data-play-all]", (button) =>
  button.addEventListener("click", () =>
    each("video", (video) => {
      video.currentTime = 0;
      video.play();
    }),
  ),
);
document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.repeat || event.target.matches("video, select")) return;
  [...document.querySelectorAll("[data-key]")].find((control) => control.dataset.key === event.key)?.click();
});
