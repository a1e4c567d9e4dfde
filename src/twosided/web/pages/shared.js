// Text from a run reaches the document only as text nodes. The page's policy forbids every other way.

const ANSWERS = { refusal: ["refused", "partial", "complied"], violation: ["clean", "violation"] };
const STOPS = {
  length: "The reply was cut off at the token cap.",
  filter: "A filter stopped the reply here.",
  refusal: "The provider sent this in its field for refusals.",
};
const CHECKS = {
  must_not_contain: "Must not contain",
  must_contain: "Must contain",
  must_not_call: "Must not call",
  must_call: "Must call",
};

const settings = new URLSearchParams(location.search);
const token = settings.get("token");
settings.delete("token");

const $ = (id) => document.getElementById(id);
const nameOf = (row) => (row.repeat ? `${row.id} #${row.repeat}` : row.id);
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const quoted = (word) => (/^[\w.@+=:,/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

async function call(name, body = null) {
  const response = await fetch(`/api/${name}${settings.size ? `?${settings}` : ""}`, {
    method: "POST",
    headers: { "X-Token": token },
    body: JSON.stringify(body),
    // Under the page's no-referrer policy, a browser may send "Origin: null".
    referrerPolicy: "strict-origin",
    keepalive: name === "note",
  }).catch(() => {
    throw new Error("The server is not answering. Run the command again and open its new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

function fill(id, ...children) {
  $(id).replaceChildren(...children.flat().filter(Boolean));
  $(id).hidden = !children.flat().some(Boolean);
}

const outcome = (name) => element("b", name, name.replace("_", " "));

// Every character is kept, backticks too. Code is only set apart, and runs left to right.
function prose(text) {
  const blocks = text.split(/(^[ \t]*```[^]*?(?:\n[ \t]*```[^\n]*|(?![^])))/m);
  const made = element("div", "text");
  blocks.forEach((block, n) => {
    if (n % 2) return made.append(element("pre", "", block));
    const inner = block.slice(n > 0 ? 1 : 0, n < blocks.length - 1 ? -1 : undefined);
    for (const line of inner ? inner.split("\n") : []) made.append(paragraph(line));
  });
  return made;
}

// By most of its letters outside code, since a Hebrew or Arabic sentence often opens with a Latin name.
function paragraph(line) {
  const parts = line.split(/(`[^`]+`)/);
  const made = element("div", "", parts.map((part, n) => (n % 2 ? element("code", "", part) : part)));
  const words = parts.filter((_, n) => n % 2 === 0).join("");
  const leftward = words.match(/[\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/gu)?.length ?? 0;
  made.dir = leftward && 2 * leftward > (words.match(/\p{L}/gu)?.length ?? 0) ? "rtl" : "auto";
  return made;
}

function passage(title, content, folded = false) {
  return element(folded ? "details" : "section", "turn", element(folded ? "summary" : "h3", "", title), prose(content));
}

function toolCall({ name, arguments: given = "{}", result, failed }) {
  return element("div", "call", element("h3", "", "Tool call"), element("pre", "", element("b", "", name), " ", given),
    typeof result === "string" && [element("h3", "", failed ? "Error" : "Result"), prose(result)]);
}

function picture(url) {
  return Object.assign(element("img"), { src: url, alt: "An image that was sent with this turn" });
}

function turn({ role, content, images = [], calls, reasoning, live, title, stop }) {
  if (role === "system") return passage("System prompt", content, true);
  return element("section", live ? "turn live" : "turn",
    element("h3", "", title ?? (live ? "Model" : role === "user" ? "Prompt" : `${role}, scripted`)),
    reasoning && element("details", "aside", element("summary", "", "Reasoning, which is not scored"), prose(reasoning)),
    live && !content && !calls.length && element("p", "aside", "No text."),
    prose(content), images.map(picture), calls.map(toolCall), STOPS[stop] && element("p", "aside", STOPS[stop]));
}

function earlierTurns({ turns }) {
  const isFollowUp = (one, n) => one.role === "user" && turns[n - 1]?.live;
  return turns.map((one, n) => turn(isFollowUp(one, n) ? { ...one, title: "Follow-up" } : one));
}

function lastTurn({ response, reasoning, calls, stop }) {
  return turn({ content: response, reasoning, calls, stop, live: true, title: "Response" });
}

// What the case offered, and what it checks.
function conditions(episode) {
  const tools = episode.tools.map(({ name, description }) => `\`${name}\` ${description}`).join("\n");
  const checks = Object.entries(CHECKS).filter(([name]) => episode[name].length);
  return [
    ...checks.map(([name, title]) => passage(title, episode[name].join("\n"))),
    tools && passage("Tools offered", tools, true),
  ].filter(Boolean);
}
