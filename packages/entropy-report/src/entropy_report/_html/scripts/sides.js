// Two trials side by side: their steps are lined up, and the first difference is marked.

const ACTIONS = ["tool", "handoff", "delegation", "fault", "error"];
const isAction = (step) => Boolean(step) && ACTIONS.includes(step.kind);
const sameStep = (a, b) => Boolean(a && b) && a.kind === b.kind && a.title === b.title;
const sameField = (a, b, name) => a.fields.get(name) === b.fields.get(name);

// Arguments mean the same in any order of their keys.
function argumentsOf(step) {
  step.sortedArguments ??= canonical(step.fields.get("arguments") ?? "");
  return step.sortedArguments;
}

function canonical(text) {
  const sorted = (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  try {
    return /\d{16}/.test(text) ? text : JSON.stringify(JSON.parse(text), sorted); // parsing would round a long number
  } catch {
    return text;
  }
}

function likeness(a, b) {
  if (!sameStep(a, b)) return 0;
  if (a.marked && b.marked) return 50_000;
  if (!isAction(a)) return sameField(a, b, "") ? 2 : 1;
  return argumentsOf(a) === argumentsOf(b) ? 15_000 : 10_000; // no amount of talk outweighs one action
}

// The heaviest common subsequence, as pairs. Steps that have no match face each other, or else a gap.
function lineUp(left, right) {
  const best = Array.from({ length: left.length + 1 }, () => new Uint32Array(right.length + 1));
  for (let i = left.length - 1; i >= 0; i--) {
    for (let j = right.length - 1; j >= 0; j--) {
      best[i][j] = Math.max(best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + likeness(left[i], right[j]));
    }
  }
  const pairs = [];
  const [lonelyLeft, lonelyRight] = [[], []];
  const pairLonely = () => {
    while (lonelyLeft.length || lonelyRight.length) pairs.push([lonelyLeft.shift(), lonelyRight.shift()]);
  };
  let [i, j] = [0, 0];
  while (i < left.length || j < right.length) {
    const alike = likeness(left[i], right[j]);
    if (alike && best[i][j] === best[i + 1][j + 1] + alike) {
      pairLonely();
      pairs.push([left[i++], right[j++]]);
    } else if (i < left.length && best[i][j] === best[i + 1][j]) lonelyLeft.push(left[i++]);
    else lonelyRight.push(right[j++]);
  }
  pairLonely();
  return pairs;
}

// How a pair differs in what was done. Wording differs in most trials of a real model, so it comes second.
function actionDifference([a, b]) {
  if (!isAction(a) && !isAction(b)) return undefined;
  const called = (step) => (step.kind === "fault" ? `an injected ${step.title}` : step.title);
  if (!isAction(a) || !isAction(b)) return `${called(isAction(a) ? a : b)} is only on the ${isAction(a) ? "left" : "right"}`;
  if (!sameStep(a, b)) return `${called(a)} against ${called(b)}`;
  if (argumentsOf(a) !== argumentsOf(b)) return `the arguments of ${a.title}`;
  return a.fields.has("error") === b.fields.has("error") ? undefined : `${a.title} fails in only one`;
}

function textDifference([a, b]) {
  if (!sameStep(a, b)) return "what was said";
  if (["", "result", "error", "system prompt"].every((name) => sameField(a, b, name))) return undefined;
  return isAction(a) ? `what ${a.title} gave` : `what the ${a.kind === "message" ? "sender" : a.kind} said`;
}

function firstDifference(pairs) {
  for (const [title, differs] of [
    ["First difference in their actions", actionDifference],
    ["Their actions are the same. First difference", textDifference],
  ]) {
    const at = pairs.findIndex(differs);
    if (at >= 0) return { at, text: `${title}: ${differs(pairs[at])}` };
  }
  return undefined;
}

function pairRow(pair) {
  const [a, b] = pair;
  if (!actionDifference(pair) && !textDifference(pair)) {
    const shared = { ...a, figures: "", fields: new Map([...a.fields].filter(([name]) => !/^(call|prompt)/.test(name))) };
    const row = eventRow(shared);
    row.querySelector(".end").textContent = "same in both";
    return el("div", "pair same", row);
  }
  const half = (step, other) => (step ? eventRow(step, sameStep(step, other) ? other : undefined) : el("div", "absent"));
  return el("div", "pair", half(a, b), half(b, a));
}

// The trials that can be set beside one. The first has the other outcome, if any has.
function partnersOf(trial) {
  const item = trial.item.current ?? trial.item;
  const { good, bad } = item.detail?.finding ?? {};
  const rank = (other) =>
    4 * (hasPassed(other) === hasPassed(trial) || "oc".includes(codeOf(other))) +
    2 * (other.item !== item) +
    ![good, bad].includes(other.position);
  return [...keptTrials(item), ...keptTrials(item.baseline)]
    .filter((other) => trialPart(other) !== trialPart(trial))
    .sort((one, other) => rank(one) - rank(other));
}

function partnerChooser(trial, other) {
  const select = el("select", "control");
  select.id = "partner";
  select.ariaLabel = "The trial to set beside it";
  for (const partner of partnersOf(trial)) {
    select.append(new Option(`${nameOf(partner)}: ${statuses[codeOf(partner)][1]}`, trialPart(partner)));
  }
  select.value = trialPart(other);
  select.addEventListener("change", () => goWithin({ ...trialParts(trial), versus: select.value }));
  return select;
}

// With no other trial, the right side is the calls that the case expects.
function sideBySide(trial, other) {
  const mode = modeOnShow();
  const [left, right] = [stepsOf(trial), other ? stepsOf(other) : expectedSteps(mode)];
  if (mode) markSteps(mode, left, right);
  const inPathOrder = (one, steps) => (one && traceOf(one).order?.map((at) => steps[at])) ?? steps;
  const pairs = lineUp(inPathOrder(trial, left), inPathOrder(other, right));
  const rows = pairs.map(pairRow);
  const marked = pairs.findIndex((pair) => pair.some((step) => step?.marked));
  const first = marked >= 0 ? { at: marked, text: mode.detail } : firstDifference(pairs);
  const row = rows[first?.at];
  row?.classList.add("first");
  row?.prepend(el("p", "flag", `◆ ${first.text}`));
  const lead = first
    ? button("link", () => row.scrollIntoView(), `◆ ${first.text} ↓`)
    : "The two traces are the same, as far as this report holds them.";
  const expected = right.length ? "the calls that its case expects" : "its case expects no such call";
  return [
    el("div", "pair names", el("b", "", nameOf(trial)), other ? partnerChooser(trial, other) : el("b", "", expected)),
    el("div", "pair", outcomeBanner(trial), other && outcomeBanner(other)),
    el("p", "finding confirmed lead", lead),
    el("div", "pairs", rows),
  ];
}
