// Changes the page only where it differs, which keeps the focus and a selection. Text is never read as HTML.

const UNKNOWN = "–";
const byId = (id) => document.getElementById(id);

function say(target, text) {
  const element = typeof target === "string" ? byId(target) : target;
  if (element.textContent !== text) element.textContent = text;
}

// One copy of a <template> for each item, kept for as long as the item's key is there.
function list(id, template, items, keyOf, fill) {
  const parent = byId(id);
  const keys = items.map((item) => String(keyOf(item)));
  for (const row of [...parent.children]) if (!keys.includes(row.dataset.key)) row.remove();
  items.forEach((item, index) => {
    let row = [...parent.children].find(({ dataset }) => dataset.key === keys[index]);
    row ??= byId(template).content.firstElementChild.cloneNode(true);
    row.dataset.key = keys[index];
    if (parent.children[index] !== row) parent.insertBefore(row, parent.children[index] ?? null);
    fill(row, item);
  });
}

// A row of buttons for [value, name] pairs. Without `choose` they are disabled.
function offer(id, choices, chosen, choose) {
  list(id, "choice", choices, ([value]) => value, (button, [value, name]) => {
    say(button, name);
    button.setAttribute("aria-pressed", value === chosen);
    Object.assign(button, { disabled: !choose, onclick: () => choose(value) });
  });
}

// Rows of { name, hue, text, aside }.
function describe(id, rows) {
  list(id, "row", rows, ({ name }) => name, ({ children: [title, middle, end] }, { name, hue = "", text, aside = "" }) => {
    say(title, name);
    title.style.color = hue;
    say(middle, text);
    say(end, aside);
  });
}

function showKey(id, entries) {
  list(id, "key", entries, ([name]) => name, ({ children: [swatch, text] }, [name, hue]) => {
    swatch.style.background = hue;
    say(text, spoken(name));
  });
}

function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([each]) => seconds >= 2 * each) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

const percent = (share) => `${Math.round(100 * share)}%`;
const compact = (number) => number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
const joined = (...phrases) => phrases.filter(Boolean).join(" · ");
