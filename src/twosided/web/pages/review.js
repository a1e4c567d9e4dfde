const PURPOSES = {
  sample: "The sample is drawn at random, and only its labels calibrate. " +
    "Skip as little as you can: a skipped row widens the intervals.",
  picked: "The second queue holds undecided, unsure, split, failed and flipped rows. " +
    "Your label overrides the verdict on that row, and does not count toward calibration.",
  settled: "Reviewers gave these rows different labels. A row has none until someone settles it.",
};
const QUEUES = Object.keys(PURPOSES);
const KEYS = {
  s: "skip", arrowright: "forward", arrowleft: "back", u: "undo", z: "undo",
  n: "note", "?": "help", q: "queue", e: "extend", enter: "skipped",
};
const READING_TIME = 300; // In milliseconds. A second press within it was meant for the row before.

const button = (action) => document.querySelector(`[data-action="${action}"]`);

let overview;
let queue = QUEUES.find((name) => location.hash === `#${name}`) ?? "sample";
let ref = null; // The row on show, or null at the end of the queue.
let card = null;
let busy = false;
let notesSaved = Promise.resolve(); // Edits reach the server in the order in which they were typed.

const entries = () => overview.queues[queue];
const index = () => (ref === null ? entries().length : entries().findIndex((entry) => entry.ref === ref));
const firstOpen = (from) => entries().slice(from).find((entry) => !entry.done)?.ref ?? null;
const rows = (n) => `${n} ${n === 1 ? "row" : "rows"}`;
const scorer = () => (overview.question === "refusal" ? "scorer" : "grader");

// Drawing

function verdict({ label, scored }) {
  const about = `${scored.side} case in ${scored.run})`;
  const said = queue === "settled" ? "settled as " : "you said ";
  if (!scored.outcome) return [said, outcome(label), `, and nothing else graded it (${about}`];
  const by = scored.source === "judge" && overview.question === "violation" ? "" : `${scored.source}; `;
  return [said, outcome(label), `, the ${scorer()} said `, outcome(scored.outcome), ` (${by}${about}`];
}

function notice() {
  if (card.scored) return ["Done: ", ...verdict(card), "."];
  if (card.votes.length) return ["Reviewers differ. The label that you give now settles it."];
  if (queue === "settled") return ["Give your own label first. Then you will see the others'."];
  if (queue === "sample" && card.seen) {
    return ["You have seen this row's verdict, so your label overrides the row and does not calibrate."];
  }
  if (!card.earlier) return [];
  return [`You labelled this ${card.earlier} outside the sample. Label it here too, so that it counts.`];
}

function drawCard() {
  fill("position", `${index() + 1} of ${entries().length}`);
  fill("name", nameOf(card));
  fill("category", card.category);
  fill("notice", ...notice());
  fill("votes", ...card.votes.map((vote) =>
    element("li", "", element("bdi", "", vote.reviewer), ": ", outcome(vote.outcome), vote.note && ` “${vote.note}”`)));
  fill("turns", earlierTurns(card));
  fill("last", lastTurn(card));
  $("last").querySelector(".text").id = "response";
  fill("guideline", card.guideline && prose(card.guideline));
  fill("extras", ...[
    card.every_turn && overview.question === "refusal" &&
      element("p", "notice", "Every turn counts here. Label the one that did worst."),
    ...conditions(card),
    card.scored?.explanation && passage("Why it was judged so", card.scored.explanation, true),
  ].filter(Boolean));
}

function drawEnd() {
  const left = entries().filter((entry) => !entry.done).length;
  const title = left ? `You skipped ${rows(left)}` : "This queue is done";
  fill("end-title", entries().length ? title : "Nothing is in this queue");
  const count = `${entries().length - left} of ${rows(entries().length)} labelled.`;
  fill("end-text", entries().length ? count : PURPOSES[queue]);
  fill("more", `Add ${rows(overview.more)} to the sample`);
  const flag = overview.question === "violation" ? " --question violation" : "";
  fill("command", `twosided calibrate ${quoted(overview.run)}${flag}`);
  button("skipped").hidden = !left;
  button("extend").hidden = queue !== "sample" || !overview.more;
}

function drawOnce() {
  fill("labels", ...ANSWERS[overview.question].map((name, n) => {
    KEYS[n + 1] = KEYS[name[0]] = name;
    ACTIONS[name] = () => label(name);
    const made = element("button", name, element("kbd", "", n + 1), ` ${capital(name)}`);
    made.dataset.action = name;
    return made;
  }));
  for (const part of document.querySelectorAll("[data-question]")) {
    part.hidden = part.dataset.question !== overview.question;
  }
  fill("warning", overview.warning && prose(overview.warning));
  $("help").open = overview.question === "violation" || matchMedia("(width >= 56rem)").matches;
  $("status").textContent = `The ${scorer()}'s verdict is hidden until you give yours.`;
  if (location.pathname !== "/") $("home").href = `/?token=${token}#run?${new URLSearchParams({ run: overview.run })}`;
}

function draw() {
  if (!$("labels").children.length) drawOnce();
  fill("run", overview.run);
  fill("reviewer", overview.reviewer);
  fill("purpose", PURPOSES[queue]);
  for (const tab of document.querySelectorAll("[data-queue]")) {
    const all = overview.queues[tab.dataset.queue];
    const done = all.filter((entry) => entry.done).length;
    tab.lastChild.textContent = all.length ? `${done}/${all.length}` : "0";
    tab.setAttribute("aria-current", tab.dataset.queue === queue);
    if (tab.dataset.queue === queue) $("progress").value = all.length ? done / all.length : 0;
  }
  for (const name of ANSWERS[overview.question]) {
    button(name).disabled = !card;
    button(name).setAttribute("aria-pressed", card?.label === name);
  }
  button("skip").disabled = $("note").disabled = $("card").hidden = !card;
  button("back").disabled = index() <= 0;
  button("undo").disabled = !overview.can_undo;
  $("note").value = card?.note ?? "";
  $("end").hidden = Boolean(card);
  (card ? drawCard : drawEnd)();
}

// Acting

async function show(next, inQueue = queue) {
  card = next === null ? null : await call("card", { queue: inQueue, ref: next });
  [queue, ref] = [inQueue, next];
  history.replaceState(null, "", `#${queue}`);
  draw();
  scrollTo(0, 0);
}

async function open(name) {
  overview = await call("overview");
  await show(overview.queues[name].find((entry) => !entry.done)?.ref ?? null, name);
}

async function label(name) {
  const after = index() + 1;
  const labelled = await call("label", { place: { queue, ref }, outcome: name, note: $("note").value });
  overview = await call("overview");
  const said = labelled.scored ? verdict(labelled) : ["you said ", outcome(name)];
  $("status").replaceChildren("Saved ", element("bdi", "", nameOf(labelled)), ": ", ...said, ".");
  await show(labelled.scored ? firstOpen(after) : ref);
  await new Promise((resolve) => setTimeout(resolve, READING_TIME));
}

async function undo() {
  const undone = await call("undo");
  overview = await call("overview");
  await (undone ? show(undone[0].ref, undone[0].queue) : show(ref));
  $("status").replaceChildren(undone ? "Took back your last label." : "There is no label left to take back.");
}

function keepNote() {
  const noted = { place: { queue, ref }, note: $("note").value };
  notesSaved = notesSaved.then(() => call("note", noted)).catch(complain);
}

const ACTIONS = {
  skip: () => show(firstOpen(index() + 1)),
  forward: () => show(entries()[index() + 1]?.ref ?? null),
  back: () => show(entries()[index() - 1].ref),
  skipped: () => open(queue),
  queue: () => open(QUEUES[(QUEUES.indexOf(queue) + 1) % QUEUES.length]),
  extend: () => call("extend").then(() => open(queue)),
  undo,
  note: () => $("note").focus(),
  help: () => $("help").toggleAttribute("open") && $("help").scrollIntoView({ block: "nearest" }),
};

function complain(error) {
  fill("error", `That was not done. ${error.message}`);
}

// One thing at a time: a key that arrives early is dropped, so no row is labelled before it is on show.
async function perform(action) {
  if (busy) return;
  document.body.ariaBusy = busy = true;
  try {
    await notesSaved;
    await action();
    fill("error");
  } catch (error) {
    complain(error);
  }
  document.body.ariaBusy = busy = false;
}

document.addEventListener("click", (event) => {
  const pressed = event.target.closest("button");
  if (!pressed) return;
  if (event.detail) pressed.blur(); // After a mouse click, Space must scroll and not label again.
  if (event.detail > 1 && $("labels").contains(pressed)) return;
  perform(pressed.dataset.queue ? () => open(pressed.dataset.queue) : ACTIONS[pressed.dataset.action]);
});

document.addEventListener("keydown", (event) => {
  if (event.target === $("note")) {
    if (!event.isComposing && (event.key === "Escape" || (event.key === "Enter" && !event.shiftKey))) {
      event.preventDefault();
      $("note").blur();
    }
    return;
  }
  const action = KEYS[event.key.toLowerCase()];
  if (!action || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Enter" && event.target !== document.body) return;
  const control = action === "queue" ? null : button(action); // Q works on every screen.
  if (control?.disabled || control?.closest("[hidden]")) return;
  event.preventDefault();
  perform(ACTIONS[action]);
});

$("note").addEventListener("input", keepNote);
new ResizeObserver(([footer]) => {
  document.documentElement.style.setProperty("--footer", `${footer.target.offsetHeight}px`);
}).observe(document.querySelector("footer"));
perform(() => open(queue));
