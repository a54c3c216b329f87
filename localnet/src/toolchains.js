// A new data directory makes tollbox try every toolchain on the host, which takes most of a minute. So the demo and
// the tests share one cache of those findings.
import { execFile } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { BINARY, ENV } from "./tollbox.js";

const dataDir = fileURLToPath(new URL("../../target/tmp/localnet", import.meta.url));
mkdirSync(dataDir, { recursive: true });
// Test files start side by side. Under the lock, the first fills the cache and the others find it filled.
await promisify(execFile)("flock", [join(dataDir, "lock"), BINARY, "languages", "list", "--data-dir", dataDir], {
  env: ENV,
});

/** A data directory links to this as its `cache`. */
export const TOOLCHAIN_CACHE = join(dataDir, "cache");
