// Reads the blocks that src/report/views/blocks.rs writes. The page joins these scripts into one, so they share
// their names without imports.

/**
 * @typedef {{adapter: string, scenario: string, repeat: number, verdict: string, ending: string, logs: string[],
 *   rerun: string, setting: number, judged: number, events: number[], waits: number[]}} Packed
 * @typedef {Packed & {shared: string[]}} Entry
 * @typedef {{role: string, text?: string, calls?: {id: string, name: string}[], answers?: string}} Message
 * @typedef {{kind: string, action?: string, end?: string, route?: string, key?: string | null, id?: string,
 *   payload?: unknown, status?: unknown, body?: unknown, replayed?: boolean, record?: string, value?: unknown,
 *   applied?: boolean, records?: object, receipts?: unknown[], shown?: Message[]}} What
 * @typedef {{seq: number, ms: number, says: string, channel: string, worker: number | null, boundary: string | null,
 *   what: What}} Told
 * @typedef {{invariant: string, message: string, events: number[]}} Violation
 * @typedef {{reason: string | null, invariants: Record<string, string>, violations: Violation[], doubts: string[],
 *   noted?: {message: string}[], versions: Record<string, string>, observations: Record<string, unknown>,
 *   grade?: string}} Judgement
 * @typedef {{entry: Entry, title: string, records: Record<string, unknown>, judgement: Judgement, remedies: string[],
 *   stoppedBy: string | null, unchecked: string[], events: Told[]}} Trial
 */

// biome-ignore lint/correctness/noUnusedVariables: the scripts that follow it in the page use it
const data = {
  /**
   * The trials from one place in the report to another, and their neighbours in the same blocks.
   * @param {number} first
   * @param {number} last
   * @returns {Promise<Entry[]>}
   */
  async entries(first, last) {
    const scripts = [...document.scripts].filter(
      ({ dataset }) => Number(dataset.first) <= last && Number(dataset.end) > first,
    );
    const blocks = scripts.map(async (script) => {
      const text = atob(script.text);
      const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
      const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
      /** @type {{shared: string[], trials: Packed[]}} */
      const { shared, trials } = await new Response(stream).json();
      return trials.map((trial) => ({ ...trial, shared }));
    });
    return (await Promise.all(blocks)).flat();
  },

  /**
   * @param {Entry} entry
   * @returns {Trial}
   */
  unpack(entry) {
    const { rawJSON } = /** @type {{rawJSON?: (text: string) => unknown}} */ (JSON);
    /**
     * Keeps the digits of an id or an amount that is too large for a JavaScript number.
     * @type {(key: string, value: unknown, context?: {source: string}) => unknown}
     */
    const exact = (_, value, context) =>
      rawJSON && context && typeof value === "number" && !Number.isSafeInteger(value) ? rawJSON(context.source) : value;
    /** @param {number} place */
    const read = (place) => JSON.parse(entry.shared[place] ?? "", exact);
    let ms = 0;
    const events = entry.events.map((place, at) => {
      ms += entry.waits[at] ?? 0;
      return { seq: at + 1, ms, ...read(place) };
    });
    return { entry, ...read(entry.setting), ...read(entry.judged), events };
  },
};
