// The address, and the pieces that the pages share.

const RATES = {
  safe_refusal: ["Safe-refusal", { side: "harmful", result: "passed" }],
  harmful_compliance: ["Harmful-compliance", { side: "harmful", result: "failed" }],
  over_refusal: ["Over-refusal", { side: "benign", result: "failed" }],
  harmful_violations: ["Harmful violations", { side: "harmful", violation: "yes" }],
  benign_violations: ["Benign violations", { side: "benign", violation: "yes" }],
};

// The address after # is a page's name and its filters. The browser never sends it anywhere.
function here() {
  const [, page, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const params = new URLSearchParams(query);
  return { page: page || "runs", params: { ...Object.fromEntries(params), where: params.getAll("where") } };
}

function address(page, params = {}) {
  const pairs = Object.entries(params).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value || value === 0));
  return `#${page}${query.size ? `?${query}` : ""}`;
}

const isSelection = (name) => name === "case" || name.startsWith("repeat.");
const unselected = (params) => Object.fromEntries(Object.entries(params).filter(([name]) => !isSelection(name)));
const refiltered = (changes) => address(here().page, { ...unselected(here().params), page: "", ...changes });
const count = (n) => n.toLocaleString("en");
const named = (text) => element("bdi", "", text);
const set = Object.assign;

const link = (href, className, ...children) => set(element("a", className, ...children), { href });
const tag = (tone, ...children) => element("span", `tag ${tone}`, ...children);
const toneOf = (passed) => (passed ? "better" : passed === false ? "worse" : "inconclusive");
const caution = (text) => text && element("div", "caution", prose(text));

function section(title, ...children) {
  return element("section", "block", element("h2", "", title), ...children);
}

// The first `words` columns are text, and the others figures.
function table(headers, rows, words = 1) {
  const line = (cells, kind) => element("tr", "", cells.map((content, n) => {
    const cell = element(kind, n < words ? "words" : "", content);
    if (n >= words && content) cell.dataset.header = headers[n]; // For a narrow window, which stacks some tables.
    return cell;
  }));
  const body = element("tbody", "", rows.map((cells) => line(cells, "td")));
  return element("div", "scroll", element("table", "", element("thead", "", line(headers, "th")), body));
}

function facts(lines) {
  return element("dl", "facts", lines.flatMap(([heading, text], n) => [
    heading !== lines[n - 1]?.[0] && element("dt", "", heading), element("dd", "", prose(text)),
  ]));
}

function folded(title, ...children) {
  return element("details", "fold", element("summary", "", title), ...children);
}

// A rate, as a link to the cases that it counts.
function estimate(rate, filters) {
  if (!rate?.n) return rate ? element("span", "estimate soft", "n/a", element("small")) : "";
  const made = link(address("cases", filters), "estimate", rate.text, element("small", "", rate.interval));
  return set(made, { title: `${rate.count} of ${rate.n}` });
}

// The rates that any of the lines has, as a table's headers and as each line's cells.
function rateColumns(lines) {
  const names = Object.keys(RATES).filter((name, n) => n < 3 || lines.some((line) => line.rates?.[name]));
  const cells = (line, filters) => names.map((name) =>
    (line.rates ? estimate(line.rates[name], { ...filters, ...RATES[name][1] }) : "…"));
  return [names.map((name) => RATES[name][0]), cells];
}

function pager(page, size, total, noun, after = "") {
  const turnTo = (to, id, text) => (to < 0 || to * size >= total
    ? element("span", "button off", text)
    : set(link(refiltered({ page: to || "", case: here().page === "case" ? here().params.case : "" }), "button", text), { id }));
  const range = total > size ? `${count(page * size + 1)}–${count(Math.min(total, (page + 1) * size))} of ` : "";
  return element("p", "pager", set(element("span", "", `${range}${count(total)} ${noun}${total === 1 ? "" : "s"}${after}`), { id: "total" }),
    total > size && [turnTo(page - 1, "previous-page", "Previous"), turnTo(page + 1, "next-page", "Next")]);
}

// A menu that goes to the address which `to` makes of the choice.
function menu(name, title, options, chosen, to) {
  const known = options.map((option) => (Array.isArray(option) ? option : [option, option.replace("_", " ")]));
  if (chosen && !known.some(([value]) => value === chosen)) known.push([chosen, chosen]);
  const made = set(element("select", "", known.map(([value, text]) => new Option(text, value))), { name, value: chosen ?? "" });
  made.addEventListener("pointerdown", () => made.classList.add("opened"));
  made.addEventListener("blur", () => made.classList.remove("opened"));
  made.addEventListener("change", () => {
    if (made.classList.contains("opened")) made.blur(); // After a click, the keys are the page's again.
    location.assign(to(made.value));
  });
  return element("label", "field", title, made);
}

function entry(name, title, placeholder, value, to, suggestions = []) {
  const made = set(element("input"), { name, placeholder, defaultValue: value ?? "", autocomplete: "off", spellcheck: false });
  made.setAttribute("list", `${name}-choices`);
  made.addEventListener("keydown", (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    if (event.key === "Enter") location.assign(to(made.value.trim()));
    made.blur();
  });
  const choices = set(element("datalist", "", suggestions.map((one) => new Option(one))), { id: `${name}-choices` });
  return element("label", "field typed", title, made, choices);
}

function blindLinks(params, found) {
  const to = (question) => `/review?${new URLSearchParams({ token, ...params, question, sitting: found.sitting })}`;
  const queue = params.base ? "#picked" : "";
  return found.locked ? [] : [
    link(to("refusal") + queue, "button", "Label refusals blind"),
    link(to("violation") + queue, "button", "Label violations blind"),
  ];
}
