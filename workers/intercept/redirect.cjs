// Sends a Node process's connections to Killpoint, where no sandbox does that.
// src/intercept/layers.rs describes the variables and the journal.

const dns = require("node:dns");
const fs = require("node:fs");
const net = require("node:net");

/** @param {string} name */
const list = (name) => (process.env[name] ?? "").split(",").filter(Boolean);
/** @param {string} name */
const ports = (name) => new Map(list(name).map((rule) => /** @type {[string, string]} */ (rule.split("="))));

const remote = ports("KILLPOINT_REDIRECT");
const loopback = ports("KILLPOINT_REDIRECT_LOOPBACK");
const leftAlone = list("KILLPOINT_REDIRECT_EXCEPT");
const journal = process.env.KILLPOINT_REDIRECT_JOURNAL ?? "";
/** The addresses of hosts that are left alone, as far as the app has looked them up. */
const resolved = new Set();

/** @param {string} line */
function record(line) {
  try {
    fs.appendFileSync(journal, `${line}\n`);
  } catch {
    // The journal only improves messages, and the app may have given up the right to write.
  }
}

/** @param {string} host */
const isLocal = (host) => /^((.*\.)?localhost\.?|(::ffff:)?127(\.\d+){3}|0\.0\.0\.0|::1?)$/i.test(host);

/** @param {string} host */
function isLeftAlone(host) {
  const name = host.toLowerCase();
  const matches = (/** @type {string} */ pattern) => {
    const [head = "", tail] = pattern.split("*");
    return tail === undefined ? name === head : name.startsWith(head) && name.slice(head.length).endsWith(tail);
  };
  return resolved.has(name) || leftAlone.some(matches);
}

/**
 * An address from the range that is reserved for documentation, so that it leads nowhere.
 * @param {string} host
 */
function standIn(host) {
  const address = `192.0.2.${1 + Buffer.from(host).reduce((hash, byte) => (hash * 31 + byte) % 251, 0)}`;
  record(`name ${address} ${host}`);
  return address;
}

/**
 * @param {any} owner
 * @param {string} name
 * @param {(call: (args: any[]) => any, args: any[]) => any} around
 */
function wrap(owner, name, around) {
  owner[name] = new Proxy(owner[name], {
    apply: (original, self, args) => around((changed) => Reflect.apply(original, self, changed), args),
  });
}

/** @param {any} found What a look-up gave: an address, an object with one, or a list of either. */
function remember(found) {
  for (const each of [found].flat()) resolved.add(each?.address ?? each);
  return found;
}

/**
 * Answers one kind of look-up without the network, in its callback form and its promise form.
 * @param {string} name
 * @param {(address: string, options: any) => any} answer
 */
function answerLookUps(name, answer) {
  const owners = [dns, dns.Resolver.prototype, dns.promises, dns.promises.Resolver.prototype];
  for (const owner of owners.filter((each) => name in each)) {
    wrap(owner, name, (call, args) => {
      const [host, options] = args;
      const done = typeof args.at(-1) === "function" ? args.at(-1) : undefined;
      if (typeof host !== "string" || !host || net.isIP(host) || isLocal(host)) return call(args);
      if (isLeftAlone(host)) {
        if (!done) return call(args).then(remember);
        /** @type {(error: unknown, found: unknown, ...rest: unknown[]) => void} */
        const noting = (error, found, ...rest) => done(error, remember(found), ...rest);
        return call([...args.slice(0, -1), noting]);
      }
      const found = answer(standIn(host), options);
      if (!done) return Promise.resolve(found);
      return process.nextTick(done, null, ...(Array.isArray(found) ? [found] : [found.address, found.family]));
    });
  }
}

/** @type {(address: string, options: any) => any} */
const lookedUp = (address, options) => (options?.all ? [{ address, family: 4 }] : { address, family: 4 });
answerLookUps("lookup", lookedUp);
answerLookUps("resolve4", (address, options) => [options?.ttl ? { address, ttl: 60 } : address]);
answerLookUps("resolve6", () => []);

/** @type {net.LookupFunction} */
function toLoopback(_host, options, done) {
  process.nextTick(done, null, options.all ? [{ address: "127.0.0.1", family: 4 }] : "127.0.0.1", 4);
}

wrap(net.Socket.prototype, "connect", (call, args) => {
  const given = Array.isArray(args[0]) ? args[0] : args;
  const [first, second] = given;
  const options = typeof first === "object" ? first : { port: first, host: typeof second === "string" ? second : "" };
  const [host, port] = [options?.host || "localhost", String(Number(options?.port))];
  const elsewhere = isLeftAlone(host) ? undefined : (remote.get(port) ?? remote.get("*"));
  const door = isLocal(host) ? loopback.get(port) : elsewhere;
  if (!door || port === "NaN" || options.path) return call(args);
  record(`dial ${host} ${port}`);
  // A name stays, because the certificate is checked against it.
  const place = { host: net.isIP(host) ? "127.0.0.1" : host, port: Number(door), lookup: toLoopback };
  const listener = given.find((each) => typeof each === "function");
  return call([{ ...options, ...place, family: 4, localAddress: undefined }, listener]);
});
