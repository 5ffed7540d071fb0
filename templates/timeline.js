// The swim lanes: a row for each event, with an arrow from whoever acted to the part of the world that it concerns.

// biome-ignore lint/correctness/noUnusedVariables: the scripts that follow it in the page use it
const timeline = {
  /** @param {Trial} trial */
  draw({ events, judgement }) {
    const workers = [...new Set(events.flatMap(({ worker }) => worker ?? []))];
    const lanes = ["controller", ...workers.map((worker) => `worker ${worker}`), "model", "provider", "records"];
    /** @param {Told} event */
    const broken = ({ seq }) => judgement.violations.filter((found) => found.events.includes(seq));
    /** @type {Set<number>} */
    const alive = new Set();
    const rows = timeline
      .fold(events, (event) => event.what.kind === "read" && broken(event).length === 0)
      .map((group) => timeline.row(group, lanes, alive, broken(group[0])));
    const names = lanes.map((lane) => dom.make("span", lanes.length > 9 ? lane.replace("worker ", "w") : lane));
    const head = dom.make(
      "div.head",
      dom.make("span"),
      dom.make("span.lanes", names),
      dom.make("span", "what happened"),
    );
    const element = dom.make("div.timeline", head, rows);
    element.style.setProperty("--lanes", String(lanes.length));
    return element;
  },

  /**
   * Puts each run of one worker's routine events in one group, so that the others stand out.
   * @param {Told[]} events
   * @param {(event: Told) => boolean} isRoutine
   */
  fold(events, isRoutine) {
    /** @type {[Told, ...Told[]][]} */
    const groups = [];
    for (const event of events) {
      const open = groups.at(-1);
      if (open && open[0].worker === event.worker && isRoutine(open[0]) && isRoutine(event)) open.push(event);
      else groups.push([event]);
    }
    return groups;
  },

  /**
   * @param {[Told, ...Told[]]} group
   * @param {string[]} lanes
   * @param {Set<number>} alive The lanes of the living workers, which this row brings up to date.
   * @param {Violation[]} broken
   */
  row(group, lanes, alive, broken) {
    const [{ seq, ms, worker, channel, what, says }] = group;
    const actor = worker === null ? "controller" : `worker ${worker}`;
    const own = lanes.indexOf(actor);
    const other = channel !== "controller" && lanes.includes(channel) ? lanes.indexOf(channel) : own;
    const drawing = dom.make("span.lanes");
    drawing.ariaHidden = "true";
    /** @type {(classes: string, from: number, to?: number) => void} */
    const put = (classes, from, to = from) => {
      const shape = drawing.appendChild(dom.make(`i.${classes}`));
      shape.style.setProperty("--at", String(Math.min(from, to)));
      shape.style.setProperty("--span", String(Math.abs(to - from)));
    };
    if (what.kind === "spawn") alive.add(own);
    for (const lane of alive) put(lane === own ? `life.${what.kind}` : "life", lane);
    if (what.kind === "exit") alive.delete(own);

    const isKill = what.kind === "fault" && what.action === "kill";
    const dies = what.kind === "exit" && what.end !== "exited";
    if (what.kind === "effect") put("accepted", other);
    else if (isKill || (dies && what.end !== "killed")) put("cross", own);
    else if (what.kind === "answer") put("arrow.back", own, other);
    else if (other !== own) put("arrow", own, other);
    else put("dot", own);

    const records = new Set(group.flatMap((event) => Object.keys(event.what.records ?? {})));
    const folded = group.length > 1 && `makes ${group.length} reads: ${[...records].join(", ") || "nothing found"}`;
    const invariants = new Set(broken.map((found) => found.invariant));
    if (invariants.size > 1) invariants.delete("expectation");
    const summary = dom.make(
      "summary",
      dom.make("span.seq", folded ? `${seq}–${seq + group.length - 1}` : String(seq)),
      drawing,
      dom.make(
        "span.says",
        [...invariants].map((invariant) => dom.make("b.flag", invariant)),
        dom.make("span.unseen", `${actor}: `),
        folded || says,
      ),
      dom.make("span.ms", `${ms} ms`),
    );
    const row = dom.make(`details.event.${isKill || dies ? "kill" : what.kind}`, summary);
    row.classList.toggle("offends", broken.length > 0);
    row.id = `event-${seq}`;
    const payloads = () =>
      group.map(({ seq, boundary, what, says }) => {
        const lead = dom.make("p", `${seq}. ${actor}${boundary ? ` at ${boundary}` : ""}: ${says}`);
        return dom.make("div.payload", lead, dom.make("pre", JSON.stringify(what, null, 2)));
      });
    row.addEventListener("toggle", () => row.append(...payloads()), { once: true });
    return row;
  },

  /**
   * A button that opens an event's row, or the row into which it was folded.
   * @param {number} seq
   */
  pointer: (seq, label = `event ${seq}`) =>
    dom.button(label, () => {
      const rows = [...document.querySelectorAll("details")];
      const row = rows.findLast(({ id }) => Number(id.replace("event-", "") || Number.NaN) <= seq);
      row?.setAttribute("open", "");
      row?.querySelector("summary")?.focus();
    }),
};
