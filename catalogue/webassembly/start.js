// Runs the module as a WASI command.
const { readFileSync } = require("node:fs");
const { WASI } = require("node:wasi");

// Node's types leave it out.
const { WebAssembly } = /** @type {any} */ (globalThis);
const wasi = new WASI({ version: "preview1", args: ["main", ...process.argv.slice(2)], env: process.env });
const compiled = new WebAssembly.Module(readFileSync(".program.wasm"));
process.exitCode = wasi.start(new WebAssembly.Instance(compiled, { wasi_snapshot_preview1: wasi.wasiImport }));
