// Sorting, filtering and marking. It reads the page's text, and never writes any of it as markup.
"use strict";
(() => {
  const $ = (id) => document.getElementById(id);
  const items = [...document.querySelectorAll("[data-row]")];
  const texts = new Map();
  const store = `mvad verdicts ${$("tools").dataset.page}`;
  let verdicts = {};

  function textOf(item) {
    if (!texts.has(item)) {
      const cells = [...item.querySelectorAll("bdi, i, .why")];
      texts.set(item, cells.map((cell) => cell.title || cell.textContent).join("\n").toLowerCase());
    }
    return texts.get(item);
  }

  function filter() {
    const words = $("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const [cause, state] = [$("cause")?.value, $("state").value];
    for (const item of items) {
      item.hidden = !(
        (!cause || item.dataset.cause === cause) &&
        (!state || (verdicts[item.dataset.row] ?? "none") === state) &&
        words.every((word) => textOf(item).includes(word))
      );
    }
    showCounts();
  }

  function showCounts() {
    const marks = Object.values(verdicts);
    const real = marks.filter((verdict) => verdict === "true").length;
    const shown = items.filter((item) => !item.hidden).length;
    const figure = (count) => count.toLocaleString("en");
    $("counts").textContent =
      `Showing ${figure(shown)} of ${figure(items.length)}. ` +
      `Marked: ${figure(real)} true, ${figure(marks.length - real)} false.`;
    $("download").disabled = !marks.length;
  }

  function showMarks() {
    for (const item of items) {
      for (const button of item.querySelectorAll(".marks button")) {
        button.setAttribute("aria-pressed", verdicts[item.dataset.row] === button.value);
      }
    }
    showCounts();
  }

  function restore() {
    try {
      verdicts = JSON.parse(localStorage.getItem(store)) ?? {};
    } catch {
      // Some browsers give a local file no storage. Marking works all the same.
    }
    showMarks();
  }

  function mark(chosen, verdict) {
    for (const { dataset } of chosen) {
      if (verdict) verdicts[dataset.row] = verdict;
      else delete verdicts[dataset.row];
    }
    try {
      localStorage.setItem(store, JSON.stringify(verdicts));
    } catch {
      window.onbeforeunload = (event) => event.preventDefault();
    }
    showMarks();
  }

  function download() {
    const lines = items
      .map((item) => item.dataset)
      .filter(({ row }) => row in verdicts)
      .sort((a, b) => a.row - b.row)
      .map(({ row, score }) => `${row},${score},${verdicts[row]}\n`);
    const file = new Blob(["row,anomaly_score,verdict\n", ...lines], { type: "text/csv" });
    const link = { href: URL.createObjectURL(file), download: "verdicts.csv" };
    Object.assign(document.createElement("a"), link).click();
    window.onbeforeunload = null;
  }

  function sortKey(item, heading) {
    if (heading.dataset.by) return Number(item.dataset[heading.dataset.by]);
    const cell = item.cells[heading.cellIndex];
    if (cell.querySelector("i")) return null;
    const text = cell.textContent.trim();
    return Number.isNaN(Number(text)) ? text : Number(text);
  }

  function sort(heading) {
    const way = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", way > 0 ? "ascending" : "descending");
    const { compare } = new Intl.Collator("en", { numeric: true });
    const kind = (key) => ["number", "string", "object"].indexOf(typeof key); // Gaps come last.
    const order = (a, b) =>
      kind(a) - kind(b) || way * (typeof a === "string" ? compare(a, b) : a - b);
    const keyed = items.map((item) => [sortKey(item, heading), item]);
    keyed.sort(([a], [b]) => order(a, b));
    items[0].parentNode.append(...keyed.map(([, item]) => item));
  }

  document.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    const shown = () => items.filter((item) => !item.hidden);
    if (button?.matches(".marks button")) {
      const item = button.closest("[data-row]");
      mark([item], verdicts[item.dataset.row] === button.value ? null : button.value);
    } else if (button?.name === "rest") {
      mark(shown().filter((item) => !(item.dataset.row in verdicts)), button.value);
    } else if (button?.id === "clear") {
      if (confirm("Remove the marks of all that are shown?")) mark(shown(), null);
    } else if (button?.name === "sort") {
      sort(button.closest("th"));
    } else if (button?.name === "cause") {
      [$("cause").value, $("search").value, $("state").value] = [button.value, "", ""];
      filter();
      $("highest").scrollIntoView();
    }
  });
  $("download").addEventListener("click", download);
  $("tools").addEventListener("input", filter);
  window.addEventListener("storage", restore); // The same page may be open in another tab.
  document.body.classList.add("live");
  restore();
})();
