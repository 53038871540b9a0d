// The report's data, and how elements are made. Strings only ever become text nodes, never markup.

const $ = (id) => document.getElementById(id);
const { cases, texts, statuses } = JSON.parse($("data").textContent);
const number = (value) => value.toLocaleString("en-US");
const indexOf = (item, position) => (item.indexes ? item.indexes[position] : position);

function el(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function button(className, action, ...children) {
  const element = el("button", className, ...children);
  element.addEventListener("click", action);
  return element;
}

const score = (item) => el("span", "score", item.cells ? `${number(item.passed)}/${number(item.cells.length)}` : "–");
const tag = (item) => el("span", `tag ${item.kind}`, item.kind);

// A list that is built a page at a time, so that the report opens as fast with 10,000 cases as with ten.
function pagedList(list, more, firstPage, make) {
  let items, shown;
  function grow(count) {
    list.append(...items.slice(shown, shown + count).map((item, at) => make(item, shown + at)));
    shown = Math.min(items.length, shown + count);
    more.hidden = shown === items.length;
    more.textContent = `Show more cases (${number(items.length - shown)} left)`;
  }
  more.addEventListener("click", () => {
    const next = list.children.length;
    grow(200);
    list.children[next]?.querySelector("button, summary").focus();
  });
  return (chosen) => {
    [items, shown] = [chosen, 0];
    list.replaceChildren();
    grow(firstPage);
  };
}
