// Makes a Node process trust the run's certificate authority.
// It is loaded through NODE_OPTIONS, so it is plain JavaScript that any Node can run.

const fs = require("node:fs");
const tls = require("node:tls");

const authority = process.env.KILLPOINT_AUTHORITY;
const create = tls.createSecureContext;

// NODE_EXTRA_CA_CERTS does not reach a client that brings its own list.
tls.createSecureContext = (options) =>
  create(options?.ca && authority ? { ...options, ca: [options.ca, fs.readFileSync(authority)].flat() } : options);

require("./timers.cjs");
if (process.env.NODE_COMPILE_CACHE) require("./compiled.cjs");
if (process.env.KILLPOINT_REDIRECT) require("./redirect.cjs");
