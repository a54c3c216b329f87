// A SQLite ledger that cannot be written.
import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { startChild } from "../src/child.js";
import { TOOLCHAIN_CACHE } from "../src/toolchains.js";
import { BINARY, ENV } from "../src/tollbox.js";
import { assertError, chain, job, run, startStack, units, until } from "./support.js";

const skip = process.getuid() !== 0 && !process.env.CI && "needs root, to mount a small disk";

/** Each SIGUSR1 takes or frees the write lock. It is started ahead, because a start could outlast the job under test. */
const LOCKER = `
import itertools, os, signal, sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
os.write(1, b"ready")
for statement in itertools.cycle(["BEGIN IMMEDIATE", "ROLLBACK"]):
    signal.sigwait([signal.SIGUSR1])
    db.execute(statement)
    os.write(1, b".")
`;

/** `block` stops the ledger from being written, and returns what frees it again. */
async function survivesBlockedLedger(stack, block, cause) {
  const wallet = await chain.fundedWallet("1.00");
  const order = async (request) => [request, { payment: await stack.sign(wallet) }];
  const [earlier, later, caught] = await Promise.all([job(), job(), job("time.sleep(4)")].map(order));
  const bought = await stack.call(...earlier);

  const midRun = stack.call(...caught);
  await until("the job starts", async () => (await stack.runs()) === 2);
  const free = await block();
  await until("its result cannot be stored", () => stack.server.output().includes("sales are paused"));
  assertError(await stack.call(...later), 503, "payment_unavailable", cause);
  assertError(await stack.get("/ready"), 503, "payment_unavailable");
  assert.equal((await stack.call(...earlier)).text, bought.text);
  assert.equal(await stack.received(), units("0.10"));
  await free();
  assert.equal((await midRun).status, 200);

  const freeAgain = await block();
  assertError(await stack.call(...later), 503, "payment_unavailable", cause);
  await freeAgain();
  assert.equal((await stack.call(...later)).status, 200);
  await stack.assertBooks("0.30", 3);
}

/** A key's caller has no deadline, so it is the server that has to give up. */
async function refundsKeyCall(stack, block, cause) {
  const key = (await stack.cli("keys", "create", "--balance", "1.00")).trim();
  const holds = (left) =>
    until(left, async () => (await stack.get("/api/credits", { key })).body.data.balance === left);
  const call = stack.call(job("time.sleep(2)"), { key, signal: AbortSignal.timeout(60_000) });
  await holds("0.90");
  const free = await block();
  assertError(await call.finally(free), 503, "payment_unavailable", cause);
  await holds("1.00");
  assert.equal((await stack.json("ledger")).total.keyCalls, 0);
}

describe("nothing runs for free and no record is lost", { concurrency: true }, () => {
  it("with a locked database", async (t) => {
    const stack = await startStack(t, { store: "sqlite" });
    const locker = await startChild(["python3", "-uc", LOCKER, join(stack.dataDir, "ledger.sqlite")], /^ready/);
    t.after(() => locker.stop());
    async function toggle() {
      const before = locker.output();
      process.kill(locker.pid, "SIGUSR1");
      await until("the lock is taken or freed", () => locker.output() !== before);
    }
    const block = () => toggle().then(() => toggle);
    await survivesBlockedLedger(stack, block, /database is locked/);
    await refundsKeyCall(stack, block, /database is locked/);
  });

  it("on a full disk", { skip }, async (t) => {
    const stack = await startStack(t, { store: "sqlite", start: false });
    // The mount is in the server's own namespace, and ends with it.
    const mount = 'mount -t tmpfs -o size=16m tmpfs "$0" && ln -s "$1" "$0/cache" && shift && exec "$@"';
    const { pid } = await stack.start({
      wrapper: ["unshare", "--mount", "sh", "-c", mount, stack.dataDir, TOOLCHAIN_CACHE],
    });
    stack.cli = async (...args) =>
      (await run("nsenter", ["--mount", `--target=${pid}`, BINARY, ...args, "--data-dir", stack.dataDir], { env: ENV }))
        .stdout;
    const ballast = `/proc/${pid}/root${stack.dataDir}/ballast`;
    function block() {
      assert.throws(() => writeFileSync(ballast, Buffer.alloc(16 << 20)), { code: "ENOSPC" });
      return () => rmSync(ballast);
    }
    await survivesBlockedLedger(stack, block, /disk is full/);
    await refundsKeyCall(stack, block, /disk is full/);
  });
});
