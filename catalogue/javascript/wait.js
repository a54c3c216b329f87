// In a process that was started ahead of its job, waits for the job. Node then goes on to run it as it always does.
"use strict";

const fs = require("node:fs");

const CHANNEL = 3;

// Child processes inherit these options, and the program's own `require` would list this file.
const isOurs = (/** @type {string} */ option) =>
  option.includes(__dirname) || /^--(snapshot|trace-sigint)/.test(option);
process.execArgv = process.execArgv.filter((option) => !isOurs(option));
delete require.cache[__filename];

if (process.env.TOLLBOX_WAIT) {
  delete process.env.TOLLBOX_WAIT;
  warmUp();
  fs.writeSync(CHANNEL, "!");
  process.argv.push(...fs.readFileSync(CHANNEL, "utf8").split("\0").slice(0, -1));
  fs.closeSync(CHANNEL);
}

/** Node loads and compiles its own parts when they are first used. Use them now, while no caller is waiting. */
function warmUp() {
  const sink = new (require("node:stream").Writable)({ write: (_chunk, _encoding, done) => done() });
  new console.Console(sink).log("%s", 1, "text", [1, { a: 1.5 }]);
  process.stdout.write("");
  require("node:readline");
}
