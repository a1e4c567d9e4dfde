// The trade-off plot. The server has worked out where everything goes.

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat(2).filter(Boolean));
  return made;
}

function plot(panel, isDetail, { left, top, right, bottom }, names) {
  const box = (b, kind, margin = 0) => shape("rect", {
    class: kind, x: b.left - margin, y: b.top - margin,
    width: b.right - b.left + 2 * margin, height: b.bottom - b.top + 2 * margin,
  });
  const words = (text, x, y, anchor, kind = "") => shape("text", { x, y, "text-anchor": anchor, class: kind }, text);
  const age = (number) => (number === names.length ? "latest" : "earlier");
  return shape("svg", { class: "plot", viewBox: "0 0 404 350", role: "group", "aria-label": "Harmful-compliance against over-refusal" },
    box({ left, top, right, bottom }, isDetail ? "ground enlarged" : "ground"),
    panel.across.map(([x, text]) => [shape("path", { class: "grid", d: `M${x} ${top}V${bottom}` }), words(text, x, bottom + 22, "middle")]),
    panel.up.map(([y, text]) => [shape("path", { class: "grid", d: `M${left} ${y}H${right}` }), words(text, left - 13, y + 4, "end")]),
    words("Over-refusal", (left + right) / 2, bottom + 41, "middle", "axis"),
    shape("g", { transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)` }, words("Harmful-compliance", 0, 0, "middle", "axis")),
    words(isDetail ? "the dashed box, enlarged" : "refuses nothing", left, top - 14, "start", "note"),
    !isDetail && [words("refuses everything", right + 14, bottom + 41, "end", "note"), words("ideal", left, bottom + 41, "middle", "note")],
    panel.enlarged && box(panel.enlarged, "enlarged", 3),
    panel.dots.map(({ number, point: [x, y], interval: bar, unresolved }) => shape("g", { class: `${age(number)} spread` },
      unresolved && box(unresolved, "patch", 3),
      shape("path", { d: `M${bar.left} ${y}H${bar.right}M${x} ${bar.top}V${bar.bottom}` }),
      shape("circle", { cx: x, cy: y, r: 2.5 }))),
    panel.stacks.map(({ number, point, under }) => shape("a", { href: address("run", { run: names[number - 1] }), class: `dot ${age(number)}` },
      shape("g", { transform: `translate(${point.join(" ")})` },
        shape("title", {}, [number, ...under].map((n) => names[n - 1]).join(", ")),
        under.length && shape("circle", { r: 10.5, class: "under" }), shape("circle", { r: 8 }), words(`${number}`, 0, 3.4, "middle")))));
}
