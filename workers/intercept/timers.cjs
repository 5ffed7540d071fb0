// Tells Killpoint's clock of the timers inside Node's event loop. From outside, a loop that ticks shows only its
// next tick, and the timers behind that one would fire late. preload/timers.c is the other half.

const { existsSync } = require("node:fs");

/** @typedef {{ id: number, start?: unknown, isDestroyed?: unknown }} Kept */
const KEPT = Symbol("killpoint");
let count = 0;

/**
 * Calls `changed` whenever Node sets this field of a timer. Every kind of timer passes there, Node's own too.
 * @param {object} prototype
 * @param {string} field
 * @param {"start" | "isDestroyed"} place
 * @param {(timer: any, kept: Kept) => void} changed
 */
function watch(prototype, field, place, changed) {
  Object.defineProperty(prototype, field, {
    configurable: true,
    get() {
      return this[KEPT]?.[place];
    },
    set(value) {
      if (!this[KEPT]) Object.defineProperty(this, KEPT, { value: { id: ++count } });
      this[KEPT][place] = value;
      changed(this, this[KEPT]);
    },
  });
}

/** @param {Kept} kept @param {number} millis No time clears the timer. */
const tell = (kept, millis) => existsSync(`killpoint-timer ${kept.id} ${Math.round(millis * 1e6)}`);

if (process.env.KILLPOINT_PAGE) {
  const sample = setTimeout(() => {}, 1);
  clearTimeout(sample);
  const prototype = Object.getPrototypeOf(sample);
  watch(prototype, "_idleStart", "start", (timer, kept) => {
    // Every HTTP server looks for slow clients twice a minute, which is no timer of the app's.
    const isChore = timer._onTimeout?.name === "bound checkConnections";
    if (kept.start !== null) tell(kept, isChore ? 0 : timer._idleTimeout);
  });
  watch(prototype, "_destroyed", "isDestroyed", (_, kept) => kept.isDestroyed && tell(kept, 0));
}
