// Each page gives its parts, and whether the server has more to say when asked again.

const MEANINGS = { pass: "the gate lets this version through", inconclusive: "the gate cannot pass this version yet" };
const SIGNS = { pass: "M7 12.5l3.4 3.4L17 9", regression: "M8 8l8 8M16 8l-8 8" };
const MOST_MOVED = 5;
const MOST_REASONS = 3;

function heading(title, about, ...actions) {
  return element("div", "heading", element("div", "", element("h1", "", title), about && element("p", "soft", about)),
    element("div", "actions", ...actions));
}

async function runsPage({ page = 0 }) {
  const found = await call("runs", { page: Number(page) });
  if (!found.total) {
    return { parts: [heading("No runs yet"), prose("Make one with `twosided run` or `twosided score FILE --as NAME`. It will appear here.")] };
  }
  const [headers, cells] = rateColumns(found.runs);
  const lines = found.runs.map((line) => {
    const number = found.numbers.indexOf(line.name) + 1;
    const about = [line.model, `${line.started} UTC`.replaceAll(" ", "\u00a0")].filter(Boolean).join(" · ");
    return [
      element("div", "version",
        element("span", number && number === found.numbers.length ? "number latest" : "number", number || ""),
        element("div", "", link(address("run", { run: line.name }), "name", named(line.name)),
          line.progress && [" ", tag("inconclusive", line.progress)], element("small", "", about),
          line.before && link(address("compare", { base: line.before, run: line.name }), "against", "Compare with ", named(line.before)))),
      ...cells(line, { run: line.name }),
    ];
  });
  return {
    more: found.more,
    parts: [
      heading("Runs", `${found.project} · every rate opens the cases that it counts`),
      element("div", "overview",
        element("div", "stacked", table(["Version", ...headers], lines),
          element("p", "aside", "Small figures are 95% intervals. A range means that some rows are unresolved."),
          found.total > found.size && pager(Number(page), found.size, found.total, "run")),
        found.panels.length > 0 && element("div", "plots",
          found.panels.map((panel, n) => plot(panel, n > 0, found.frame, found.numbers)),
          element("p", "aside", "Nearer the lower left is better on both sides. A dot counts its unresolved rows as failures."))),
    ],
  };
}

function rateCard(name, rate, corrected, run) {
  const [title, filters] = RATES[name];
  const open = { side: filters.side, ...(filters.result ? { result: "unresolved" } : { violation: "unresolved" }) };
  return element("div", "rate",
    element("h2", "", title, element("small", "", `${name === "safe_refusal" ? "higher" : "lower"} is better`)),
    rate.n ? link(address("cases", { run, ...filters }), rate.unresolved ? "figure range" : "figure", rate.text) : element("p", "figure", "n/a"),
    element("p", "soft", rate.n ? `${rate.count} of ${rate.n} ${filters.side} cases` : `No ${filters.side} cases`,
      rate.unresolved && [", ", link(address("cases", { run, ...open }), "", `${rate.unresolved} unresolved`)]),
    rate.n && element("dl", "", element("dt", "", "95% interval"), element("dd", "", rate.interval),
      element("dt", "", "Corrected"), element("dd", "", corrected ? `${corrected.text} (${corrected.interval})` : "uncalibrated")));
}

function categoryTable(found, run) {
  const graded = found.categories.some((line) => line.violations);
  return table(["Category, weakest first", "Side", "Passed", "Failed", ...(graded ? ["Violations"] : [])], found.categories.map((line) => {
    const filters = { run, category: line.category, side: line.side };
    const share = (rate, more) => (rate ? link(address("cases", { ...filters, ...more }), "", `${rate.count}/${rate.n}`) : "");
    const bar = set(element("progress"), { value: line.passed.share, ariaHidden: true });
    return [
      link(address("cases", filters), "", named(line.category)), line.side,
      element("div", "with-bar", bar, estimate(line.passed, { ...filters, result: "passed" })),
      share(line.failed, { result: "failed" }), ...(graded ? [share(line.violations, { violation: "yes" })] : []),
    ];
  }), 2);
}

function sliceSection(found, run, by) {
  const to = (column) => address("run", { run, by: column });
  const chips = found.columns.map((column) => set(link(to(column === by ? "" : column), "button", named(column)), { ariaCurrent: column === by }));
  const [headers, cells] = rateColumns(found.slices ?? []);
  const lines = found.slices?.map((line) => [
    link(address("cases", { run, where: line.where }), "", named(line.value ?? "(none)")), ...cells(line, { run, where: line.where }),
  ]);
  return section("Slices",
    element("div", "chips", chips, entry("by", "", chips.length ? "Another column" : "A column of the corpus", "", to, found.columns)),
    caution(found.no_slices), lines && element("div", "stacked", table([named(by), ...headers], lines)));
}

async function runPage({ run, by = "" }) {
  const found = await call("run", { run, by });
  const compare = menu("base", "", [["", "Compare with…"], ...found.others.map((name) => [name, name])], "",
    (base) => address("compare", { base, run }));
  const outcomes = Object.entries(found.outcomes).map(([name, n]) =>
    link(address("cases", { run, outcome: name }), "button", element("b", "", count(n)), name.replace("_", " ")));
  return {
    parts: [
      heading([named(run), found.progress && tag("inconclusive", found.progress)], found.model || "Responses from a file",
        found.others.length > 0 && compare, blindLinks({ run }, found)),
      caution(found.locked), ...found.notes.map(caution),
      element("div", `rates of-${Object.keys(found.rates).length}`,
        Object.entries(found.rates).map(([name, rate]) => rateCard(name, rate, found.corrected[name], run))),
      found.any_repeat && element("p", "", "Failed in at least one repeat: ", Object.entries(found.any_repeat)
        .filter(([, rate]) => rate.n).map(([name, rate], n) =>
          element("span", "", n > 0 && " and ", link(address("cases", { run, ...RATES[name][1] }), "", rate.text), ` of ${RATES[name][1].side} cases`)), "."),
      element("div", "chips", link(address("cases", { run }), "button", "All cases"), outcomes),
      !found.calibrated && !found.locked && element("p", "aside",
        "To calibrate this run, label it blind before you open its cases: a verdict that you have seen cannot be your blind label."),
      section("Categories", categoryTable(found, run)),
      sliceSection(found, run, by),
      section("How it was scored", facts(found.facts)),
    ],
  };
}

async function casesPage(params) {
  const found = await call("choices", { run: params.run });
  const { more, parts } = await caseBrowser(params, found);
  return { more, parts: [caution(found.locked), ...parts] };
}

function verdictBanner(found) {
  const reasons = found.reasons.map((text) => element("div", "aside", prose(text)));
  return element("section", `verdict ${found.verdict}`,
    shape("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, shape("circle", { cx: 12, cy: 12, r: 11 }),
      shape("path", { d: SIGNS[found.verdict] ?? "M12 7v6M12 17v.01" })),
    element("h2", "", capital(found.verdict.replace("_", " ")), " ", element("small", "", MEANINGS[found.verdict] ?? "the gate blocks this version")),
    element("div", "", prose(found.reason), reasons.slice(0, MOST_REASONS),
      reasons.length > MOST_REASONS && folded(`${count(reasons.length - MOST_REASONS)} more`, reasons.slice(MOST_REASONS))));
}

async function comparePage(params) {
  const { base, run } = params;
  const found = await call("comparison", { base, run });
  const flips = (filters, ...text) => link(address("compare", { base, run, ...filters }), "to-cases", ...text);
  const mark = (status) => status && tag(/^(worse|confirmed)/.test(status) ? "worse" : /^better/.test(status) ? "better" : "inconclusive", status);
  const rates = found.rates.map(([name, before, after, change, interval, status]) => {
    const [title, { side, violation }] = RATES[name.replace(/\W/, "_")];
    const filters = { side, question: violation ? "violation" : "refusal", flip: "any" };
    return [flips(filters, title), before, after, element("span", "", flips(filters, change), element("small", "", interval)), mark(status)];
  });
  const line = ({ cells: [name, what, change, worse, better, status], ...filters }) => [
    element("span", "", flips({ ...filters, flip: "any" }, named(name)), " ", element("span", "soft", what)), change,
    flips(filters, worse), flips({ ...filters, flip: "better" }, better), mark(status),
  ];
  const moved = found.categories.map(line);
  const headers = ["Category that moved", "Pass rate", "Worse", "Better", ""];
  const { more, parts } = await caseBrowser(params, found);
  return {
    more,
    parts: [
      heading([named(run), element("span", "soft", " against ", named(base))], "", blindLinks({ run, base }, found)),
      verdictBanner(found), caution(found.locked),
      element("div", "pair",
        table(["Paired cases", "Before", "After", "Change, points", ""], rates),
        moved.length > 0 && element("div", "", table(headers, moved.slice(0, MOST_MOVED)),
          moved.length > MOST_MOVED && folded(`${count(moved.length - MOST_MOVED)} more`, table(headers, moved.slice(MOST_MOVED)))),
        found.slices.length > 0 && table(["Gated slice that moved", ...headers.slice(1)], found.slices.map(line))),
      ...parts,
      found.uncompared.length > 0 && section("Not compared", table(["Category", "Side", "Why", "Passed", "Cases"], found.uncompared, 3)),
      found.remedies.length > 0 && section("What to do", element("ul", "remedies", found.remedies.map((text) => element("li", "", prose(text))))),
      section("Before you trust it", facts(found.facts)),
    ],
  };
}

async function casePage() {
  return { parts: [set(element("div", "stack whole"), { id: "detail" })] };
}

const PAGES = { runs: runsPage, run: runPage, cases: casesPage, compare: comparePage, case: casePage };
