// One trial's timeline, in a dialog.

const FOLDED = ["prompt", "traceback"];
let opened;

function eventRow(row) {
  const [kind, title, figures, ...fields] = row.map((text) => texts[text]);
  const named = ["input", "answer", "gap"].includes(kind);
  const heading = el("div", "heading", !named && el("span", "soft", kind), title && el("b", named ? "" : "name", title));
  heading.append(el("span", "soft end", figures));
  const event = el("li", `event ${kind}`, heading);
  for (let at = 0; at < fields.length; at += 2) {
    const [name, text] = [fields[at], fields[at + 1]];
    if (FOLDED.includes(name)) event.append(el("details", "fold", el("summary", "", name), el("pre", "", text)));
    else event.append(el("pre", name, name && el("span", "soft", `${name}: `), text));
  }
  return event;
}

// The way to a trace that is not on the page. Another trial's trace is offered, and never shown as this one's.
function leftOut(item, position) {
  const { traces = {}, behaviorOf = [] } = item.detail ?? {};
  const alike = Object.keys(traces).find(
    (other) => behaviorOf[position] >= 0 && behaviorOf[other] === behaviorOf[position] && item.cells[other] === item.cells[position],
  );
  return [
    el("p", "", "This trial's trace was left out to keep the report small. With a run log, this prints it:"),
    el("p", "", el("code", "", `entropy show LOG CASE --trial ${indexOf(item, position)}`)),
    alike && button("control", () => openTrial(item, +alike), `Open trial ${indexOf(item, alike)}, which behaved alike`),
  ];
}

function openTrial(item, position) {
  opened = { item, position };
  const trace = item.detail?.traces[position];
  const code = item.cells[position];
  const tone = { p: "pass", r: "plain", o: "", c: "" }[code] ?? "fail";
  $("trial-title").replaceChildren("Case ", el("bdi", "", item.id), `, trial ${indexOf(item, position)}`);
  const outcome = el("p", `banner reason ${tone}`, el("b", "", statuses[code].join(" ")), trace && texts[trace.reason]);
  const body = trace
    ? [trace.figures && el("p", "soft", texts[trace.figures]), el("ol", "events", ...trace.rows.map(eventRow))]
    : leftOut(item, position);
  $("timeline").replaceChildren(outcome, ...body.filter(Boolean));
  $("previous").disabled = position === 0;
  $("next").disabled = position === item.cells.length - 1;
  const keepsFocus = $("trial").contains(document.activeElement) && !document.activeElement.disabled;
  if (!$("trial").open) $("trial").showModal();
  if (!keepsFocus) $("close").focus();
  $("trial").scrollTop = 0;
}

function stepTrial(by) {
  if (opened.item.cells[opened.position + by]) openTrial(opened.item, opened.position + by);
}

$("previous").addEventListener("click", () => stepTrial(-1));
$("next").addEventListener("click", () => stepTrial(1));
$("close").addEventListener("click", () => $("trial").close());
$("trial").addEventListener("mousedown", (event) => {
  if (event.clientX < $("trial").getBoundingClientRect().left) $("trial").close();
});
$("trial").addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !event.altKey && !event.metaKey && !event.shiftKey) stepTrial(by);
});
