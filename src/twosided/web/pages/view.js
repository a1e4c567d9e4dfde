// Drawing what the address says, following the store, and the keys.

const FOLLOW_EVERY = 2000; // In milliseconds.

let drawn = { page: null, filters: null, stamp: null, detail: null };
let turnNumber = 0; // A later drawing makes the answers to an earlier one worthless.
let versions = []; // Those of the case on show.
let active = null; // The run whose row the keys label.
let drawing = false;
let position = 0; // Of the case on show in the list, or where it was until a label took it off.
const undoable = [];

const isBusy = () => document.body.ariaBusy === "true";
const stampOf = ({ params: { run = "", base = "" } }) => call("stamp", { run, base });
const pin = (changes) => history.replaceState(null, "", address(here().page, { ...here().params, ...changes }));

function say(id, ...children) {
  fill("error");
  fill("status");
  fill(id, ...children);
}

function drawTrail({ page, params: { run, base, case: id } }) {
  const last = { cases: "Cases", compare: `against ${base}`, case: id }[page];
  fill("trail", link("#runs", "home", "twosided"), run && link(address("run", { run }), "", named(run)), last && element("span", "", named(last)));
}

// Keeps what was unfolded, scrolled and focused, since a run in progress draws the page again and again.
function redraw(holder, parts, isSame) {
  const unfolded = [...holder.querySelectorAll("details")].map((one) => one.open);
  const [focused, listed] = [document.activeElement, $("list")?.scrollTop];
  holder.replaceChildren(...parts.flat().filter(Boolean));
  if (isSame) holder.querySelectorAll("details").forEach((one, n) => { one.open = unfolded[n] ?? false; });
  if (isSame && listed) $("list")?.scrollTo(0, listed);
  if (focused.isConnected) return;
  const isTwin = (one) => (focused.name ? one.name === focused.name : one.getAttribute("href") === focused.getAttribute("href"));
  [...holder.querySelectorAll(focused.tagName)].find(isTwin)?.focus({ preventScroll: true });
}

// Drawing `again` happens behind the reader, who can go on working.
async function draw({ again = false } = {}) {
  const mine = ++turnNumber;
  const place = here();
  const filters = address(place.page, unselected(place.params));
  drawing = true;
  if (!again) document.body.ariaBusy = true;
  if (!again) say("status");
  drawTrail(place);
  let more = false;
  try {
    const stamp = await stampOf(place);
    if (again || filters !== drawn.filters || stamp !== drawn.stamp) {
      const found = await (Object.hasOwn(PAGES, place.page) ? PAGES[place.page] : runsPage)(place.params);
      if (mine !== turnNumber) return;
      const [isSame, detail] = [filters === drawn.filters, $("detail")];
      const subject = address(place.page, { run: place.params.run, base: place.params.base });
      if (isSame && detail) found.parts.forEach((part) => (part?.id === "detail" ? part : part?.querySelector?.("#detail"))?.append(...detail.cloneNode(true).children));
      redraw($("page"), found.parts, isSame);
      if (subject !== drawn.page) scrollTo(0, 0);
      if (!isSame) position = 0;
      drawn = { ...drawn, page: subject, filters, stamp };
      more = found.more;
    }
    await drawDetail(mine);
  } catch (error) {
    if (mine !== turnNumber) return;
    if (filters !== drawn.filters) {
      $("page").replaceChildren();
      drawn = {};
    }
    versions = [];
    say("error", error.message);
  }
  if (mine !== turnNumber) return;
  drawing = document.body.ariaBusy = false;
  if (more) setTimeout(() => mine === turnNumber && resume());
  drawn.more = more;
}

async function drawDetail(mine) {
  const items = [...($("list")?.children ?? [])];
  if (!here().params.case && items.length) history.replaceState(null, "", items[0].href);
  const place = here();
  const { run, base, case: id, page = 0 } = place.params;
  if (!$("detail") || !id) return void (versions = []);
  const repeats = Object.fromEntries(Object.entries(place.params)
    .filter(([name]) => name.startsWith("repeat.")).map(([name, n]) => [name.slice("repeat.".length), Number(n)]));
  const found = await call("case", { case: id, runs: [base, run].filter(Boolean), repeats, page: run ? 0 : Number(page) });
  if (mine !== turnNumber) return;
  const isSame = drawn.detail === `${place.page} ${id}`;
  versions = found.versions;
  redraw($("detail"), detailParts(found, place), isSame);
  activate(isSame && versions.some((one) => one.run === active) ? active : run ?? versions[0]?.run);
  drawn.detail = `${place.page} ${id}`;
  const ofCase = items.filter((item) => item.dataset.case === id);
  const current = ofCase.find((item) => !item.dataset.repeat || item.dataset.repeat === `${repeats[run] ?? item.dataset.repeat}`);
  if (current) position = items.indexOf(current);
  for (const item of items) item.ariaCurrent = item === current;
  if (current && !isSame) {
    const [list, top] = [$("list"), current.offsetTop];
    list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + current.offsetHeight - list.clientHeight));
  }
}

function activate(run) {
  active = run;
  for (const column of document.querySelectorAll(".column")) column.classList.toggle("active", column.dataset.run === run);
}

// Never under someone who is typing, choosing or copying.
function isInUse() {
  const focused = document.activeElement;
  const typing = focused.matches("input") && focused.value !== focused.defaultValue;
  return isBusy() || drawing || typing || focused.matches(".opened") || !getSelection().isCollapsed;
}

function resume() {
  if (!isInUse()) draw({ again: true });
}

async function follow() {
  if (!document.hidden && !isInUse() && (drawn.more || await stampOf(here()).catch(() => drawn.stamp) !== drawn.stamp)) resume();
  setTimeout(follow, FOLLOW_EVERY);
}

// Labels

async function pick(picked, done) {
  document.body.ariaBusy = true;
  turnNumber += 1;
  try {
    done(await call("pick", picked));
    await draw({ again: true });
  } catch (error) {
    say("error", `That was not done. ${error.message}`);
    drawing = document.body.ariaBusy = false;
  }
}

function label(version, question, said) {
  const verdict = version?.verdicts?.find((one) => one.question === question);
  if (isBusy() || !verdict?.can_label || verdict.mine === said) return;
  activate(version.run);
  pin(Object.fromEntries(versions.map((one) => [`repeat.${one.run}`, one.repeat]))); // A label can change which is the worst.
  const row = { run: version.run, case: version.case, repeat: version.repeat, question };
  pick({ ...row, said, was: verdict.mine }, (agreed) => {
    undoable.push({ ...row, said: verdict.mine, was: said });
    const effect = agreed === said ? "It overrides this row, and does not calibrate."
      : agreed ? `The row was settled as ${agreed}, and that stands.`
        : "Another reviewer differs, so the row has no label until someone settles it on the labelling page.";
    say("status", "Labelled ", named(row.case), " in ", named(row.run), " as ", outcome(said), `. ${effect}`);
  });
}

function undo() {
  if (isBusy()) return;
  if (!undoable.length) return say("status", "There is no label to take back.");
  const last = undoable.pop();
  pick(last, () => say("status", "Took back the label on ", named(last.case), "."));
}

// Keys

function step(by) {
  const items = [...($("list")?.children ?? [])];
  const at = items.findIndex((item) => item.href === location.href);
  const isListed = items.some((item) => item.ariaCurrent === "true");
  const next = items[at >= 0 ? at + by : position + (isListed ? by : Math.min(by, 0))];
  if (!next) return by > 0 && !isBusy() && $("next-page")?.click();
  document.body.ariaBusy = true;
  turnNumber += 1;
  location.replace(next.href);
  next.focus({ preventScroll: true });
  $("browser").scrollIntoView();
}

function shift(by) {
  activate(versions[versions.findIndex((one) => one.run === active) + by]?.run ?? active);
}

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  "]": () => $("next-page")?.click(),
  "[": () => $("previous-page")?.click(),
  "/": () => document.querySelector("[name=q]")?.select(),
  "?": () => $("keys").togglePopover(),
  a: () => $("all-versions")?.click(),
  g: () => location.assign("#runs"),
  h: () => shift(-1),
  l: () => shift(1),
  u: undo,
  ...Object.fromEntries(LABEL_KEYS.map(([question, said], n) =>
    [n + 1, () => label(versions.find((one) => one.run === active), question, said)])),
};

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isChord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (key === "escape" && event.target.matches("select")) event.target.blur();
  if (!Object.hasOwn(KEYS, key) || isChord || event.target.matches("input, select")) return;
  event.preventDefault();
  if (!event.repeat || "jk".includes(key)) KEYS[key]();
});

document.addEventListener("click", ({ target }) => {
  if (target.closest(".to-cases")) $("browser").scrollIntoView();
  else if (target.closest(".item") && $("detail").getBoundingClientRect().top < 0) $("browser").scrollIntoView();
  else if (target.closest(".item") && matchMedia("(width < 60rem)").matches) $("detail").scrollIntoView();
  else if (target.closest(".column")?.isConnected) activate(target.closest(".column").dataset.run);
});

addEventListener("hashchange", () => draw());
draw().then(follow);
