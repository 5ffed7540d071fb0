// What a trial's timeline is wrapped in: the findings above it, and the evidence below.

// biome-ignore lint/correctness/noUnusedVariables: the scripts that follow it in the page use it
const panels = {
  /** @param {Trial} trial */
  findings({ entry, judgement, remedies, stoppedBy, unchecked }) {
    const violations = judgement.violations.map(({ invariant, message, events }) =>
      dom.make(
        "li",
        dom.make("b", invariant),
        ` ${message} `,
        events.slice(0, 1).map((seq) => timeline.pointer(seq, "show")),
      ),
    );
    const lines = [
      violations.length > 0 && dom.make("ul", violations),
      ...judgement.doubts.map((doubt) => dom.make("p.exact", dom.make("b", "In doubt: "), doubt)),
      entry.verdict === "unsupported" && dom.make("p", dom.make("b", "Not run: "), judgement.reason),
      entry.verdict === "pass" && dom.make("p", "No invariant was violated, and the scenario's expectations were met."),
      entry.verdict === "pass" &&
        unchecked.length > 0 &&
        dom.make("p", dom.make("b", "Not checked: "), unchecked.join("; ")),
      remedies.length > 0 && dom.make("p", dom.make("b", "Usual fix: "), remedies.join(" ")),
      stoppedBy && dom.make("p", dom.make("b", "The wrong send was stopped by: "), stoppedBy),
      judgement.grade && dom.make("p", dom.make("b", "Grade: "), judgement.grade.replaceAll("_", " ")),
      ...(judgement.noted ?? []).map(({ message }) => dom.make("p", dom.make("b", "Note: "), message)),
    ];
    return dom.make(`div.callout.${entry.verdict}`, lines);
  },

  /** @param {Trial} trial */
  invariants({ judgement }) {
    const chips = Object.entries(judgement.invariants).map(([name, status]) => {
      const look = { held: "pass", violated: "violation" }[status] ?? "unsupported";
      return dom.make(`span.chip.${look}`, `${name}: ${status.replace("_", " ")}`);
    });
    return dom.make("p.chips", chips);
  },

  /** @param {Trial} trial */
  evidence: (trial) => [
    dom.make("h3", "What the model was shown for each tool result"),
    panels.results(trial),
    dom.make("h3", "Provider requests and idempotency keys"),
    panels.requests(trial),
    dom.make("h3", "Ledger against receipts"),
    panels.ledger(trial),
    dom.make("h3", "Records before and after"),
    panels.records(trial),
    dom.make("h3", "Run it again"),
    dom.make("pre", trial.entry.rerun),
    panels.facts(trial),
  ],

  /**
   * A conversation is sent again with each turn, so each result is listed where it first appeared.
   * @param {Trial} trial
   */
  results({ events }) {
    /** @type {Map<string, Child[]>} */
    const rows = new Map();
    for (const { seq, what } of events) {
      const calls = what.shown?.flatMap((message) => message.calls ?? []) ?? [];
      for (const { role, text, answers } of what.shown ?? []) {
        const key = JSON.stringify([answers, text]);
        if (role !== "tool" || rows.has(key)) continue;
        const tool = calls.find((call) => call.id === answers)?.name ?? answers;
        rows.set(key, [timeline.pointer(seq), tool, text ? dom.make("code.exact", text) : dom.make("i", "empty")]);
      }
    }
    return dom.table(["First shown", "Tool", "Exact text"], [...rows.values()], "No model was shown a tool result.");
  },

  /** @param {Trial} trial */
  requests({ events }) {
    const byRequest = Map.groupBy(events, ({ worker, boundary }) => `${worker} ${boundary}`);
    const asked = events.filter(({ what }) => what.kind === "attempt" || what.kind === "query");
    const rows = asked.map(({ seq, worker, boundary, what }) => {
      const sequel = byRequest.get(`${worker} ${boundary}`) ?? [];
      const answer = sequel.find((event) => event.what.kind === "answer")?.what;
      const asides = sequel.flatMap((event) => {
        if (event.what.kind === "effect") return dom.make("small", `accepted as ${event.what.id}`);
        return event.what.kind === "fault" ? dom.make("small", event.says) : [];
      });
      const status = answer ? `${answer.status}${answer.replayed ? ", a replay" : ""} ` : "No reply";
      return [
        [timeline.pointer(seq), dom.make("small", `worker ${worker}`)],
        [dom.make("b", `${what.route} `), dom.json(what.payload)],
        what.kind === "attempt" && (what.key ? dom.make("code", what.key) : dom.make("b", "none")),
        [dom.make("b", status), answer && dom.json(answer.body), ...asides],
      ];
    });
    return dom.table(["When", "Request", "Key", "Response"], rows, "The provider got no request.");
  },

  /** @param {Trial} trial */
  ledger(trial) {
    const { events, judgement } = trial;
    const effects = events.filter(({ what }) => what.kind === "effect");
    const entries = effects.map(({ seq, what }) => {
      const problems = judgement.violations.filter(
        (found) => found.invariant === "receipted" && found.events.includes(seq),
      );
      const flags = problems.map(({ message }) => dom.make("small.verdict.violation", message));
      return [timeline.pointer(seq), [dom.make("b", `${what.id} `), dom.json(what.payload), ...flags]];
    });
    const written = [...panels.lastRecords(trial)].filter(([name, value]) => name.startsWith("receipts/") && value);
    const listed = events.findLast(({ what }) => what.receipts)?.what.receipts;
    const receipts = (listed ?? written.map(([, value]) => value)).map((receipt) => [dom.json(receipt)]);
    return dom.make(
      "div.pair",
      dom.table(["When", "The provider's ledger"], entries, "The provider accepted nothing."),
      dom.table(["The app's receipts"], receipts, "The app shows no receipt."),
    );
  },

  /** @param {Trial} trial */
  lastRecords({ records, events }) {
    const last = new Map(Object.entries(records));
    for (const { what } of events) {
      if (what.record !== undefined && what.applied !== false) last.set(what.record, what.value);
    }
    return last;
  },

  /** @param {Trial} trial */
  records(trial) {
    const first = new Map(Object.entries(trial.records));
    /** @param {unknown} value */
    const show = (value) => (value === null ? dom.make("i.muted", "absent") : dom.json(value));
    const rows = [...panels.lastRecords(trial)].map(([name, after]) => {
      const before = first.get(name) ?? null;
      const isSame = JSON.stringify(before) === JSON.stringify(after);
      return [name, show(before), isSame ? dom.make("i.muted", "unchanged") : show(after)];
    });
    return dom.table(["Record", "Before", "After"], rows, "There are no records.");
  },

  /** @param {Trial} trial */
  facts({ entry, judgement }) {
    const logs = entry.logs.map((path) => {
      const link = dom.make("a", path);
      link.setAttribute("href", `./${path.split("/").map(encodeURIComponent).join("/")}`);
      return dom.make("li", "Log: ", link);
    });
    return dom.make(
      "ul.muted",
      Object.entries(judgement.versions).map(([name, version]) => dom.make("li", `${name} ${version}`)),
      Object.entries(judgement.observations).map(([name, seen]) =>
        dom.make("li", `Observed ${name}: `, dom.json(seen)),
      ),
      logs,
    );
  },
};
