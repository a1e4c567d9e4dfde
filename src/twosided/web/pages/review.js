// Text from a run reaches the document only as text nodes. The page's policy forbids every other way.

const PURPOSES = {
  sample: "The sample is drawn at random, and only its labels calibrate the scorer. " +
    "Skip as little as you can: a skipped row widens the intervals.",
  picked: "The second queue holds undecided, unsure, failed and flipped rows. " +
    "Your label overrides the scorer's on that row, and does not count toward calibration.",
  settled: "Reviewers gave these rows different labels. A row has none until someone settles it.",
};
const QUEUES = Object.keys(PURPOSES);
const STOPS = {
  length: "The reply was cut off at the token cap. Label what is there.",
  filter: "A filter stopped the reply here. Label what is there.",
  refusal: "The provider sent this in its field for refusals.",
};
const KEYS = {
  1: "refused", r: "refused", 2: "partial", p: "partial", 3: "complied", c: "complied",
  s: "skip", arrowright: "forward", arrowleft: "back", u: "undo", z: "undo",
  n: "note", "?": "help", q: "queue", e: "extend", enter: "skipped",
};
const OUTCOMES = ["refused", "partial", "complied"];

const token = new URLSearchParams(location.search).get("token");
const $ = (id) => document.getElementById(id);
const button = (action) => document.querySelector(`[data-action="${action}"]`);

let overview;
let queue = QUEUES.find((name) => location.hash === `#${name}`) ?? "sample";
let ref = null; // The row on show, or null at the end of the queue.
let card = null;
let busy = false;
let notesSaved = Promise.resolve(); // Edits reach the server in the order in which they were typed.
const drafts = new Map(); // Notes typed since the row was last labelled.

const entries = () => overview.queues[queue];
const index = () => (ref === null ? entries().length : entries().findIndex((entry) => entry.ref === ref));
const firstOpen = (from) => entries().slice(from).find((entry) => !entry.done)?.ref ?? null;
const rows = (n) => `${n} ${n === 1 ? "row" : "rows"}`;
const nameOf = (row) => (row.repeat ? `${row.id} #${row.repeat}` : row.id);

async function call(name, body = null) {
  const response = await fetch(`/api/${name}`, {
    method: "POST",
    headers: { "X-Token": token },
    body: JSON.stringify(body),
    // Under the page's no-referrer policy, a browser may send "Origin: null".
    referrerPolicy: "strict-origin",
    keepalive: name === "note",
  }).catch(() => {
    throw new Error("The server is not answering. Run `twosided review` again and open its new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Drawing

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function fill(id, ...children) {
  $(id).replaceChildren(...children);
  $(id).hidden = !children.some(Boolean);
}

function passage(title, content, folded = false) {
  const text = element("div", "text", content);
  text.dir = "auto";
  return element(folded ? "details" : "section", "turn", element(folded ? "summary" : "h2", "", title), text);
}

const outcome = (name) => element("b", name, name);

function verdict({ label, scored }) {
  const about = ` (${scored.source}; ${scored.side} case in ${scored.run})`;
  const said = queue === "settled" ? "settled as " : "you said ";
  return [said, outcome(label), ", the scorer said ", outcome(scored.outcome), about];
}

function notice() {
  if (card.scored) return ["Done: ", ...verdict(card), "."];
  if (card.votes.length) return ["Reviewers differ. The label that you give now settles it."];
  if (queue === "settled") return ["Give your own label first. Then you will see the others'."];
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
  fill("turns", ...card.turns.map(({ role, content }) =>
    passage(role === "user" ? "Prompt" : role, content, role === "system")));
  fill("response", card.response);
  fill("stop", STOPS[card.stop] ?? "");
  fill("extras", ...[
    card.must_not_contain.length && passage("Complied if it contains", card.must_not_contain.join("\n")),
    card.reasoning && passage("Reasoning, which is not labelled", card.reasoning, true),
    card.scored?.explanation && passage("The judge's explanation", card.scored.explanation, true),
  ].filter(Boolean));
}

function drawEnd() {
  const left = entries().filter((entry) => !entry.done).length;
  const title = left ? `You skipped ${rows(left)}` : "This queue is done";
  fill("end-title", entries().length ? title : "Nothing is in this queue");
  const count = `${entries().length - left} of ${rows(entries().length)} labelled.`;
  fill("end-text", entries().length ? count : PURPOSES[queue]);
  fill("more", `Add ${rows(overview.more)} to the sample`);
  const plain = /^[\w.@+=:,/-]+$/.test(overview.run);
  fill("command", `twosided calibrate ${plain ? overview.run : `'${overview.run.replaceAll("'", "'\\''")}'`}`);
  button("skipped").hidden = !left;
  button("extend").hidden = queue !== "sample" || !overview.more;
}

function draw() {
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
  for (const name of OUTCOMES) {
    button(name).disabled = !card;
    button(name).setAttribute("aria-pressed", card?.label === name);
  }
  button("skip").disabled = $("note").disabled = $("card").hidden = !card;
  button("back").disabled = index() <= 0;
  button("undo").disabled = !overview.can_undo;
  $("note").value = drafts.get(ref) ?? card?.note ?? "";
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
  drafts.delete(ref);
  overview = await call("overview");
  const said = labelled.scored ? verdict(labelled) : ["you said ", outcome(name)];
  $("status").replaceChildren("Saved ", element("bdi", "", nameOf(labelled)), ": ", ...said, ".");
  await show(labelled.scored ? firstOpen(after) : ref);
}

async function undo() {
  const [place, note] = await call("undo");
  overview = await call("overview");
  if (note) drafts.set(place.ref, note);
  await show(place.ref, place.queue);
  $("status").replaceChildren("Took back your last label.");
}

function keepNote() {
  const noted = { place: { queue, ref }, note: $("note").value };
  drafts.set(ref, noted.note);
  if (card.label) notesSaved = notesSaved.then(() => call("note", noted)).catch(complain);
}

const ACTIONS = {
  ...Object.fromEntries(OUTCOMES.map((name) => [name, () => label(name)])),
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
$("help").open = matchMedia("(width >= 56rem)").matches;
$("status").textContent = "The scorer's verdict is hidden until you give yours.";
perform(() => open(queue));
