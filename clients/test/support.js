// Servers for the tests of MCP and the playground.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { BINARY, ENV, startTollbox } from "../../localnet/src/tollbox.js";

/** Where scripts/test installs languages and libraries. */
export const DATA_DIR = process.env.TEST_DATA_DIR ?? fileURLToPath(new URL("../../target/tmp/data", import.meta.url));

/** With time enough for matplotlib on a busy machine. */
export const startFree = () => startTollbox(["--data-dir", DATA_DIR, "--timeout-ms", "60000"]);

/** A server that needs a key, and a key that holds `balance`. It has only the host's languages. */
export async function startKeyed(t, balance, flags = []) {
  const dataDir = mkdtempSync(join(tmpdir(), "tollbox-test-"));
  symlinkSync(join(DATA_DIR, "cache"), join(dataDir, "cache"));
  const keys = (...args) =>
    JSON.parse(execFileSync(BINARY, ["keys", ...args, "--json", "--data-dir", dataDir], { env: ENV }));
  const { key } = keys("create", "--balance", balance);
  const server = await startTollbox(["--require-key", "--data-dir", dataDir, ...flags]);
  t.after(() => server.stop().then(() => rmSync(dataDir, { recursive: true })));
  return { ...server, key, balance: () => keys("list")[0].balance };
}

export async function languagesOf(server) {
  return (await (await fetch(`${server.url}/api/languages`)).json()).data.languages;
}

/** The options of a test that plots. In CI it is never skipped. */
export async function needingMatplotlib(server) {
  const { packages } = (await languagesOf(server)).find(({ name }) => name === "python");
  return { skip: !process.env.CI && !packages.includes("matplotlib") && "needs matplotlib installed" };
}
