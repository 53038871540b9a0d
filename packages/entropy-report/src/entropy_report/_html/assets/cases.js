// The grid of cases by trials, and each case's card.

const CELLS_AT_ONCE = 200;

function trialCells(item) {
  const cells = el("div", "cells");
  cells.setAttribute("role", "group");
  cells.setAttribute("aria-label", `Trials of ${item.id}`);
  let shown = 0;
  const more = button("link soft", () => grow(2000).focus());

  function grow(count) {
    const added = [...item.cells.slice(shown, shown + count)].map((code, at) => {
      const position = shown + at;
      const cell = button(`cell ${code}`, () => openTrial(item, position), statuses[code][0]);
      cell.title = cell.ariaLabel = `Trial ${indexOf(item, position)}: ${statuses[code][1]}`;
      cell.tabIndex = position ? -1 : 0; // one stop for each row; the arrow keys do the rest
      return cell;
    });
    shown += added.length;
    more.before(...added);
    more.textContent = `show ${number(item.cells.length - shown)} more`;
    more.hidden = shown === item.cells.length;
    return added[0];
  }

  cells.append(more, item.missing ? el("span", "soft", `${number(item.missing)} not run`) : "");
  grow(CELLS_AT_ONCE);
  return cells;
}

function gridRow(item) {
  const name = button("name link", () => openCase(item), item.id);
  // An id that is only a number does not say what the case is about.
  const input = !/\p{L}/u.test(item.id) && item.detail?.asked.find(([name]) => name === "Input")?.[1];
  const remark = el("div", "soft remark", input && el("div", "asked", input), item.detail?.remark);
  remark.title = remark.textContent;
  return el("div", "row", name, score(item), tag(item), trialCells(item), remark);
}

$("grid").addEventListener("keydown", (event) => {
  if (!event.target.matches(".cell") || event.altKey || event.metaKey) return;
  const cellsOf = (row) => [...(row?.querySelectorAll(".cell") ?? [])];
  const row = event.target.closest(".row");
  const here = cellsOf(row);
  const at = here.indexOf(event.target);
  const nearest = (cells) => cells[Math.min(at, cells.length - 1)];
  const moves = {
    ArrowLeft: here[at - 1],
    ArrowRight: here[at + 1],
    ArrowUp: nearest(cellsOf(row.previousElementSibling)),
    ArrowDown: nearest(cellsOf(row.nextElementSibling)),
    Home: here[0],
    End: here.at(-1),
  };
  if (!(event.key in moves)) return;
  event.preventDefault();
  moves[event.key]?.focus();
});

const trialLink = (item, position, text) =>
  button("link", () => openTrial(item, position), text ?? `trial ${indexOf(item, position)}`);

function table(heads, rows) {
  const line = (tagName, cells) =>
    el("tr", "", ...cells.map((cell, at) => el(tagName, at === 0 || at === cells.length - 1 ? "tight" : "", cell)));
  return el("table", "", el("thead", "", line("th", heads)), el("tbody", "", ...rows.map((row) => line("td", row))));
}

function caseBody(item) {
  if (!item.cells) return [el("p", "soft", "No trial of this case was run.")];
  if (!item.detail) {
    const command = el("code", "", "entropy show LOG CASE");
    return [el("p", "soft", "This case's details were left out to keep the report small. With a run log, see ", command, ".")];
  }
  const { asked, finding, tree, treeNote, reasons, behaviors, behaviorsTitle } = item.detail;
  return [
    el("dl", "facts", ...asked.flatMap(([name, text]) => [el("dt", "", name), el("dd", "", text)])),
    finding &&
      el(
        "p",
        finding.confirmed ? "finding confirmed" : "finding",
        el("b", "", `${finding.title}: `),
        `${finding.text} `,
        el("span", "links", trialLink(item, finding.bad, "Open a failing trial"), trialLink(item, finding.good, "Open a passing trial")),
      ),
    tree && drawTree(item),
    treeNote && el("p", "soft", treeNote),
    reasons.length > 0 &&
      table(
        ["Trials", "Why they did not pass", "Example"],
        reasons.map(([times, text, example]) => [times, text, trialLink(item, example)]),
      ),
    behaviors.length > 0 &&
      el(
        "details",
        "fold",
        el("summary", "", behaviorsTitle),
        table(
          [item.ungraded ? "Ran" : "Passed", "Path, and the first trial's outcome", "Example"],
          behaviors.map(([passed, path, outcome, example]) => [
            passed,
            el("div", "", el("div", "name", path), el("div", "soft", outcome)),
            trialLink(item, example),
          ]),
        ),
      ),
  ];
}

function caseCard(item, rank) {
  if (item.card) return item.card;
  const figures = el("span", "soft", item.detail?.figures);
  const card = el("details", "card case", el("summary", "", el("bdi", "name", item.id), score(item), tag(item), figures));
  card.fill = () => card.children.length > 1 || card.append(el("div", "stack", ...caseBody(item)));
  card.addEventListener("toggle", card.fill);
  if (item.featured || (rank === 0 && !cases.some((other) => other.featured))) {
    card.fill();
    card.open = true;
  }
  return (item.card = card);
}

function openCase(item) {
  const card = caseCard(item);
  if (!card.isConnected) $("cards").append(card);
  card.fill();
  card.open = true;
  card.scrollIntoView();
  card.firstChild.focus();
}

const showRows = pagedList($("grid"), $("more-rows"), 50, gridRow);
const showCards = pagedList($("cards"), $("more-cards"), 20, caseCard);

function filter() {
  const [words, kind] = [$("search").value.trim().toLowerCase(), $("kind").value];
  const mentions = (item) => [item.id, ...(item.detail?.asked.map((fact) => fact[1]) ?? [])].join("\n");
  const chosen = cases.filter((item) => (!kind || item.kind === kind) && (!words || mentions(item).toLowerCase().includes(words)));
  showRows(chosen);
  showCards(chosen);
  if (!chosen.length) $("grid").append(el("p", "row soft", "No case matches."));
}

$("search").addEventListener("input", filter);
$("kind").addEventListener("change", filter);
filter();
