// Parses each file, as CommonJS or as an ES module, and runs none. `node --check` passes a broken module unread.
"use strict";

const { spawnSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const vm = require("node:vm");

for (const filename of process.argv.slice(2)) {
  const input = readFileSync(filename, "utf8").replace(/^#!/, "//");
  try {
    vm.compileFunction(input, ["exports", "require", "module", "__filename", "__dirname"], { filename });
  } catch (error) {
    // Only Node's own check says on which line a module's error is.
    const type = /import|export|await|already been declared/.test(String(error)) ? "module" : "commonjs";
    const { status, stderr } = spawnSync(process.execPath, ["--check", `--input-type=${type}`], { input });
    if (status === 0) continue;
    console.error(
      String(stderr)
        .replace("[stdin]", () => filename)
        .replace(/\n +at [^]*/, ""),
    );
    process.exitCode = 1;
  }
}
