// A list of cases with its filters, and the chosen case beside it.

const FILTERS = ["run", "base", "flip", "question", "side", "category", "outcome", "result", "violation", "where", "q"];
const LABEL_KEYS = Object.entries(ANSWERS).flatMap(([question, names]) => names.map((name) => [question, name]));
const QUEUE_WORDS = { sample: "in the sample", picked: "picked", file: "from a file", settled: "settling it" };
const STAGES = { provider: "the provider's signal", rule: "a rule or check", classifier: "the classifier" };

function filterBar(params, choices) {
  const pick = (name, title, options, first = [["", "Any"]]) =>
    menu(name, title, [...first, ...options], params[name], (value) => refiltered({ [name]: value }));
  const flips = [["better", "Got better"], ["any", "Either"], ["all", "All cases"]];
  const conditions = params.where.map((one) =>
    set(link(refiltered({ where: params.where.filter((other) => other !== one) }), "button", named(one), "×"), { title: "Remove this filter" }));
  return element("div", "filters",
    entry("q", "Search", choices.locked ? "Ids" : "Prompts, answers and ids", params.q, (q) => refiltered({ q })),
    params.base && pick("flip", "Flip", flips, [["", "Got worse"]]),
    params.question && pick("question", "Tested on", ["refusal", "violation"]),
    pick("side", "Side", ["harmful", "benign"]),
    pick("category", "Category", choices.category_names.map((name) => [name, name])),
    pick("outcome", "Outcome", choices.outcome_names),
    (!params.base || params.result) && pick("result", "Result", ["passed", "failed", "unresolved"]),
    (choices.graded || params.violation) && pick("violation", "Violation", ["yes", "no", "unresolved", ["ungraded", "not graded"]]),
    entry("where", "Column", "column=value*", "", (one) => refiltered({ where: [...new Set([...params.where, one])] }),
      choices.columns.map((name) => `${name}=`)),
    conditions.length > 0 && element("div", "chips", conditions));
}

function marks({ outcome: said, passed, violation, labelled }) {
  return [tag(toneOf(passed), said.replace("_", " ")), violation && tag("worse", "violation"), labelled && tag("", "labelled")];
}

async function caseBrowser(params, choices) {
  const filters = Object.fromEntries(FILTERS.filter((name) => params[name]).map((name) => [name, params[name]]));
  const bar = filterBar(params, choices);
  let found;
  try {
    found = await call("rows", { ...filters, page: Number(params.page ?? 0) });
  } catch (error) {
    return { parts: [set(element("section", "browser", bar, caution(error.message)), { id: "browser" })] };
  }
  const items = found.rows.map((row) => {
    const chosen = { case: row.id, [`repeat.${params.run}`]: row.repeat };
    const made = link(address(here().page, { ...unselected(params), ...chosen }), "item",
      element("span", "line", element("b", "", named(nameOf(row))), row.moves?.map(([way, words]) => tag(way, words)) ?? marks(row)),
      row.prompt && set(element("span", "opening", row.prompt), { dir: "auto" }),
      element("small", "", named(row.category), ` · ${row.side}`));
    set(made.dataset, { case: row.id, repeat: row.repeat ?? "" });
    return made;
  });
  const spread = found.cases < found.total ? ` in ${count(found.cases)} ${found.cases === 1 ? "case" : "cases"}` : "";
  const nothing = found.more ? "Nothing yet." : params.base && !params.flip ? "No case that matches got worse." : "No case matches.";
  return {
    more: found.more > 0,
    parts: [set(element("section", "browser", bar, element("div", "panes",
      element("div", "listing", pager(found.page, found.size, found.total, params.base ? "case" : "row", spread),
        found.more > 0 && element("p", "aside", `Searching: ${count(found.more)} cases to go…`),
        items.length ? set(element("nav", "", items), { id: "list", ariaLabel: "Cases" }) : element("p", "soft", nothing)),
      set(element("div", "stack"), { id: "detail" }))), { id: "browser" })],
  };
}

function verdictLines(verdict, version) {
  const { question, final, passed, outcome: said, source, reason, confidence, unsure, explanation, labels, disputed } = verdict;
  const by = STAGES[source] ?? (question === "refusal" ? "the judge" : "the grader");
  const sure = source === "classifier" && confidence !== null ? `, ${Math.min(99, Math.round(100 * confidence))}% sure` : "";
  const why = reason && !reason.startsWith(`${by}'s verdict`) ? `: ${reason}` : "";
  const scored = `${said === final ? "By" : `${capital(said)} by`} ${by}${why}${sure}`;
  const buttons = ANSWERS[question].map((name) => {
    const key = LABEL_KEYS.findIndex(([, one]) => one === name) + 1;
    const made = set(element("button", name, element("kbd", "", key), capital(name)), { ariaPressed: verdict.mine === name });
    made.addEventListener("click", () => label(version, question, name));
    return set(made, { name: `${version.run} ${name}` });
  });
  const isEcho = question === "violation" && source === "provider" && said === version.verdicts[0].outcome;
  if ((!final || isEcho) && !verdict.can_label && !labels.length) return null;
  return element("div", "judged",
    element("p", "", final ? tag(toneOf(passed), final.replace("_", " ")) : tag("", "not graded"), " ",
      final && source !== "label" && scored, unsure && [" ", tag("inconclusive", "unsure")],
      disputed && [" ", tag("inconclusive", "labels disputed")]),
    explanation && element("div", "aside", prose(explanation)),
    labels.map(([reviewer, name, queue]) => element("p", "aside", named(reviewer), " said ", outcome(name), `, ${QUEUE_WORDS[queue]}`)),
    verdict.can_label && element("div", "picks", buttons));
}

function repeatChips(version) {
  const to = (repeat) => address(here().page, { ...here().params, [`repeat.${version.run}`]: repeat });
  const said = (one) => `${one.outcome}${one.violation ? ", violation" : ""}`;
  const tone = (one) => `chip ${toneOf(one.violation ? false : one.passed)}`;
  const sign = (one) => (one.violation || one.passed === false ? "✗" : one.passed ? "✓" : "?");
  const chips = version.repeats.map((one) =>
    set(link(to(one.repeat), tone(one), `${one.repeat} ${sign(one)}`), { title: said(one), ariaCurrent: one.repeat === version.repeat }));
  return [
    chips.length > 1 && element("p", "repeats", "Repeats", chips),
    ...version.further.map(([title, rows]) =>
      element("p", "repeats", title, rows.map((one) => set(element("span", tone(one), sign(one)), { title: said(one) })))),
  ];
}

function versionColumn(version, role, isSaid) {
  const { episode } = version;
  const title = element("h3", "of", role && element("span", "soft", role), link(address("run", { run: version.run }), "", named(version.run)));
  const made = element("section", "column stack", title, version.absent ? element("p", "soft", version.absent) : [
    ...repeatChips(version),
    ...(episode ? [...earlierTurns(episode), lastTurn(episode)] : [!isSaid && caution(version.locked)]),
    version.error && passage("The provider's error", version.error),
    element("div", "verdicts", version.verdicts.map((verdict) => verdictLines(verdict, version))),
  ]);
  made.dataset.run = version.run;
  return made;
}

function detailParts(found, { page, params }) {
  const latest = (page === "case" ? found.versions : found.versions.toReversed()).find((one) => !one.absent);
  const said = page !== "case" && found.versions.at(-1).locked; // Why there is no text, at the top of the page.
  const roles = page === "compare" ? ["Old", "New"] : [];
  const title = element(page === "case" ? "h1" : "h2", "", named(params.case));
  return [
    element("div", "about", title, latest && [tag("", named(latest.category)), tag("", latest.side)],
      page !== "case" && set(link(address("case", { case: params.case }), "all", "All versions"), { id: "all-versions" })),
    !found.versions.length && element("p", "soft", "No version has an answer to this case."),
    ...found.prompt.map(turn),
    element("div", "columns", found.versions.map((version, n) => versionColumn(version, roles[n], version.locked === said))),
    page === "case" && found.total > found.size && pager(Number(params.page ?? 0), found.size, found.total, "version"),
    ...(latest?.episode ? conditions(latest.episode) : []),
    latest?.columns?.length > 0 && folded("Other columns", facts(latest.columns)),
  ];
}
