// Saves a label, and only for an episode that has been on screen.

/** A key that comes sooner than this after a page opens was meant for the page before. */
const SEEN_MS = 500;

const card = document.querySelector(".blind");
const buttons = [...card.querySelectorAll("[data-labels] button")];
const video = card.querySelector("video");
const setEnabled = (enabled) => buttons.forEach((button) => (button.disabled = !enabled));
const enableOnceSeen = () => setTimeout(() => setEnabled(true), SEEN_MS);

/** Show the stored frames in place of a video that cannot be played. */
async function showFrames() {
  const frames = card.querySelector(".frames");
  frames.hidden = false;
  const pictures = [...frames.querySelectorAll("img")];
  for (const picture of pictures) picture.src = picture.dataset.src;
  await Promise.all(pictures.map((picture) => picture.decode()));
  if (pictures.length) enableOnceSeen();
}

/** Save the label of a button, and go on to the next episode. */
async function saveLabel(button) {
  const { labels, next } = button.parentElement.dataset;
  setEnabled(false);
  try {
    const headers = { "Content-Type": "application/json" };
    const reply = await fetch(labels, { method: "POST", headers, body: JSON.stringify({ label: button.value }) });
    if (!reply.ok) throw new Error(await reply.text());
    location.href = next;
  } catch (error) {
    const problem = card.querySelector("[data-label-problem]");
    problem.hidden = false;
    problem.textContent = `The label was not saved: ${error.message}`;
    setEnabled(true);
  }
}

// An address with no turn means the first without a label, so Back would not return to this episode.
history.replaceState(null, "", card.dataset.address);
for (const button of buttons) button.addEventListener("click", () => saveLabel(button));
if (!video || video.error) showFrames();
else if (video.readyState >= video.HAVE_CURRENT_DATA) enableOnceSeen();
else {
  video.addEventListener("loadeddata", enableOnceSeen, { once: true });
  video.addEventListener("error", showFrames, { once: true });
}
