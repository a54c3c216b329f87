// Node's own runner passes a file that exits with 0, however many of its tests have yet to run.
"use strict";

const exit = process.exit.bind(process);
if (process.env.NODE_TEST_CONTEXT) {
  process.exit = (status) => {
    const caller = String(new Error().stack).split("\n")[2] ?? "";
    if (caller.includes("node:internal")) return exit(status);
    console.error("process.exit was called before the tests had ended.");
    return exit(status || 1);
  };
}
