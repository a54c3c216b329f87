// What the start-up snapshot holds besides Node's own start: the modules that nearly every program comes to load.
"use strict";

const sink = new (require("node:stream").Writable)({ write: (_chunk, _encoding, done) => done() });
new console.Console(sink).log("%s", 1, "text", [1, { a: 1.5 }]);
["node:assert", "node:fs", "node:net", "node:util"].forEach((name) => require(name));

// Node clears this with the inspector's own additions to the console, and does not put it back.
const { Console } = console;
require("node:v8").startupSnapshot.addDeserializeCallback(() => Object.assign(console, { Console }));
