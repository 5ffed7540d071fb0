// Node saves its compiled code as it exits, and a server is always killed. So it is saved when the app first serves or connects.

const channels = require("node:diagnostics_channel");
const { flushCompileCache } = require("node:module");

for (const name of ["http.server.request.start", "net.client.socket"]) {
  const save = () => {
    // A channel skips a listener if another leaves while it is told.
    process.nextTick(channels.unsubscribe, name, save);
    flushCompileCache();
  };
  // Node has it from 22.10 on.
  if (typeof flushCompileCache === "function") channels.subscribe(name, save);
}
