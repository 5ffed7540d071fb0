// The matrix's filter, the keys of the matrix and the maps, and the trial that the address names.

const page = {
  matrix: /** @type {HTMLTableElement} */ (document.getElementById("matrix")),
  trial: /** @type {HTMLElement} */ (document.getElementById("trial")),
  more: /** @type {HTMLElement} */ (document.getElementById("more")),
  filter: /** @type {HTMLInputElement} */ (document.getElementById("filter")),
  failing: /** @type {HTMLInputElement} */ (document.getElementById("failing")),
  pages: 1,
  /** Counts requests for a trial, so that a slow one cannot replace a later one. */
  turn: 0,

  start() {
    for (const input of [page.filter, page.failing]) input.addEventListener("input", () => page.showRows(1));
    page.more.querySelector("button")?.addEventListener("click", () => page.showRows(page.pages + 1));
    addEventListener("keydown", page.move);
    addEventListener("hashchange", () => page.open(location.hash, true));
    // A link to the address that the page already has changes nothing, and must still lead to its trial.
    addEventListener("click", ({ target }) => {
      const href = target instanceof Element && target.closest("a")?.getAttribute("href");
      if (href === location.hash) page.open(href, true);
    });
    page.showRows(1);
    const worst = page.matrix.querySelector("a.violation") ?? page.matrix.querySelector("a.inconclusive");
    worst?.closest(".scroll")?.scrollTo({ left: page.overhang(worst) });
    const first = document.querySelector("#findings a")?.getAttribute("href");
    page.open(location.hash || (first ?? ""), location.hash !== "");
  },

  /**
   * How far a cell of the matrix lies beyond the right edge.
   * @param {Element} cell
   */
  overhang: (cell) =>
    cell.getBoundingClientRect().right - (page.matrix.parentElement?.getBoundingClientRect().right ?? 0),

  /** @param {number} pages */
  showRows(pages) {
    page.pages = pages;
    const most = pages * Number(page.matrix.dataset.page);
    const wanted = page.filter.value.toLowerCase();
    /** @param {Element} row */
    const fits = (row) =>
      (!wanted || row.firstChild?.textContent?.toLowerCase().includes(wanted)) &&
      (!page.failing.checked || row.classList.contains("fails"));
    let fitting = 0;
    for (const row of page.matrix.querySelectorAll("tbody tr")) {
      row.toggleAttribute("hidden", !fits(row) || ++fitting > most);
    }
    for (const row of document.querySelectorAll("#rates tbody tr")) row.toggleAttribute("hidden", !fits(row));
    page.more.hidden = fitting > 0 && fitting <= most;
    page.more.firstElementChild?.replaceChildren(
      fitting ? `${most} of ${fitting} rows, failures first.` : "No row fits.",
    );
    page.more.lastElementChild?.toggleAttribute("hidden", fitting === 0);
  },

  /** @param {KeyboardEvent} event */
  move(event) {
    const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    const cell = event.target instanceof Element && event.target.closest("a[data-trials]")?.closest("td");
    if (!step || !cell || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [down = 0, right = 0] = step;
    const rows = [...(cell.closest("table")?.rows ?? [])].filter((row) => !row.hidden);
    let [y, x] = [rows.findIndex((row) => row.contains(cell)) + down, cell.cellIndex + right];
    while (rows[y]?.cells[x] && !rows[y]?.cells[x]?.querySelector("a")) [y, x] = [y + down, x + right];
    rows[y]?.cells[x]?.querySelector("a")?.focus();
  },

  /**
   * @param {string} hash Such as `#adapter=ai-sdk&scenario=approval/approve&repeat=2`.
   * @param {boolean} goThere
   */
  async open(hash, goThere) {
    const asked = new URLSearchParams(hash.slice(1));
    const [adapter, scenario, repeat] = [asked.get("adapter"), asked.get("scenario"), Number(asked.get("repeat"))];
    if (adapter === null || scenario === null) return;
    const turn = ++page.turn;
    const address = `#${new URLSearchParams({ adapter, scenario })}`;
    const link = [...document.querySelectorAll("a")].find(
      (link) => link.dataset.trials && link.getAttribute("href")?.split("&repeat=")[0] === address,
    );
    /** @type {Child[]} */
    let content = [dom.make("h2", "This report has no such trial")];
    try {
      const [first = 0, last = -1] = link?.dataset.trials?.split(" ").map(Number) ?? [];
      const entries = await data.entries(first, last);
      const repeats = entries.filter((entry) => entry.adapter === adapter && entry.scenario === scenario);
      const entry = repeats.find((entry) => entry.repeat === repeat);
      if (link && entry) content = page.draw(data.unpack(entry), link, page.picker(repeats, entry, address));
    } catch (error) {
      content = [dom.make("h2", "This trial cannot be shown"), dom.make("p", `${error}. Try killpoint show.`)];
    }
    if (turn !== page.turn) return;
    document.querySelector("[data-trials][aria-current]")?.removeAttribute("aria-current");
    link?.setAttribute("aria-current", "true");
    page.trial.replaceChildren(dom.make("div", content));
    page.trial.hidden = false;
    page.trial.onkeydown = ({ key }) => {
      if (key === "Escape") page.back(link);
    };
    if (goThere) {
      const heading = page.trial.querySelector("h2");
      heading?.setAttribute("tabindex", "-1");
      heading?.focus({ preventScroll: true });
      page.trial.scrollIntoView();
    }
  },

  /** @param {HTMLElement | undefined} link */
  back(link) {
    link?.closest("tr")?.removeAttribute("hidden");
    link?.focus();
  },

  /**
   * @param {Trial} trial
   * @param {HTMLElement} link
   * @param {Child} picker
   */
  draw(trial, link, picker) {
    const { scenario, adapter, verdict, ending } = trial.entry;
    const back = dom.button("Back to its cell (Esc)", () => page.back(link));
    return [
      dom.make("div.bar", dom.make("h2", scenario, dom.make("span.muted", " on "), adapter), back),
      dom.make("p", dom.make(`b.verdict.${verdict}`, verdict), ending && ` ${ending}`, dom.make("small", trial.title)),
      picker,
      panels.findings(trial),
      ...(verdict === "unsupported" ? [] : [panels.invariants(trial), timeline.draw(trial), ...panels.evidence(trial)]),
    ];
  },

  /**
   * Leads to every repeat: a few of each ending by link, and any by its number.
   * @param {Entry[]} repeats
   * @param {Entry} shown
   * @param {string} address
   */
  picker(repeats, shown, address) {
    if (repeats.length < 2) return null;
    const byEnding = Map.groupBy(repeats, ({ verdict, ending }) => `${verdict}${ending && `: ${ending}`}`);
    const groups = [...byEnding].map(([ending, alike]) => {
      const start = Math.max(0, Math.min(alike.indexOf(shown) - 10, alike.length - 20));
      const links = alike.slice(start, start + 20).map(({ repeat, verdict }) => {
        const link = dom.make(`a.chip.${verdict}`, String(repeat));
        link.setAttribute("href", `${address}&repeat=${repeat}`);
        link.ariaCurrent = String(repeat === shown.repeat);
        return link;
      });
      const rest = alike.length > links.length && dom.make("span.muted", `and ${alike.length - links.length} more`);
      return dom.make("p.chips", dom.make("span", `${alike.length} × ${ending}`), links, rest);
    });
    const number = Object.assign(document.createElement("input"), { type: "number", min: "0", value: shown.repeat });
    number.addEventListener("keydown", ({ key }) => {
      if (key === "Enter") location.hash = `${address}&repeat=${number.value}`;
    });
    return dom.make("nav.repeats", groups, dom.make("label", "Go to repeat ", number));
  },
};

page.start();
