// Money and records under crashes, a bad facilitator and a bad disk.
import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it, test } from "node:test";
import { formatUnits, parseAbiItem } from "viem";
import { USDC } from "../src/chain.js";
import { startChild } from "../src/child.js";
import { BINARY, ENV } from "../src/tollbox.js";
import {
  assertError,
  chain,
  job,
  never,
  startStack,
  refuse,
  run,
  settleAndHangUp,
  sleep,
  times,
  TOOLCHAIN_CACHE,
  units,
  until,
} from "./support.js";

test("the books balance", async (t) => {
  const stack = await startStack(t, { flags: ["--facilitator-timeout", "2s"] });
  const late = [];
  const faults = {
    verify: [({ response }) => never(response.destroy()), () => Promise.reject(new Error("a 500"))],
    settle: [
      ({ proceed }) => sleep(500).then(proceed),
      ({ response }) => never(response.destroy()),
      ({ proceed }) => never(late.push(sleep(2500).then(proceed))),
      ({ proceed }) => proceed().then(refuse("settlement_pending")),
      ({ proceed }) => proceed().then(refuse("invalid_transaction_state")),
      refuse("insufficient_funds"),
      settleAndHangUp,
    ],
  };
  // About one settlement in four, and one verification in fifteen, goes wrong.
  let seed = 402;
  stack.facilitator.handle = (call) => {
    seed = (seed * 48271) % 2147483647;
    return (faults[call.endpoint]?.[seed % 30] ?? call.proceed)(call);
  };

  const [wallets, purchases] = [await times(10, () => chain.fundedWallet("10.00")), []];
  const buying = times(10, async (buyer) => {
    for (let count = 0; count < 50; count++) {
      const [payment, request] = [await stack.sign(wallets[buyer]), job()];
      const { status } = await until("the call has an outcome", () =>
        stack.retry(request, { payment }).catch(() => false),
      );
      purchases.push({ nonce: payment.payload.authorization.nonce, status });
    }
  });
  for (const count of [150, 350]) {
    while (purchases.length < count) await Promise.race([buying, sleep(20)]);
    await stack.server.stop("SIGKILL");
    await until("the server starts again", () => stack.start().catch(() => false));
  }
  await buying;
  await Promise.all(late);

  const event = parseAbiItem("event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce)");
  const args = { authorizer: wallets.map(({ address }) => address) };
  const paid = (await chain.client.getLogs({ address: USDC, event, args, fromBlock: 0n })).map((log) => log.args.nonce);
  const noncesOf = (wanted) => purchases.filter(({ status }) => status === wanted).map(({ nonce }) => nonce);
  assert.deepEqual(noncesOf(200).sort(), paid.sort(), "those who paid, and no others, got their results");
  assert.equal(noncesOf(200).length + noncesOf(402).length, 500);
  assert.ok(paid.length > 400 && paid.length < 500, `${paid.length} were paid`);
  await stack.assertBooks(formatUnits(BigInt(paid.length) * units("0.10"), 6));
  t.diagnostic(`${paid.length} of 500 settled, in ${await stack.runs()} runs`);
});

describe("a server killed with SIGKILL charges once and delivers, after a restart", { concurrency: true }, () => {
  const at = (endpoint, before) => (stack) =>
    new Promise((reached) =>
      stack.fault(endpoint, (call) => Promise.resolve(before?.(call)).then(reached).then(never)),
    );
  const whileRunning = (stack) => until("the job starts", () => stack.runs());
  const steps = [
    { step: "reserved and being verified", reach: at("verify"), runs: 1 },
    { step: "running", reach: whileRunning, runs: 2 },
    { step: "stored, with the settlement not yet on the chain", reach: at("settle"), runs: 1 },
    { step: "on the chain, with the answer not yet received", reach: at("settle", (call) => call.proceed()), runs: 1 },
    {
      step: "settled, with its caller gone",
      leave: true,
      runs: 1,
      reach: (stack) => until("it settles", async () => (await stack.states()).includes("settled")),
    },
    {
      step: "paid in advance and running",
      distrusted: true,
      runs: 3,
      reach: (stack) => until("the job starts", async () => (await stack.runs()) === 2),
    },
  ];
  for (const { step, reach, runs, leave, distrusted } of steps) {
    it(step, async (t) => {
      const stack = await startStack(t);
      // A careful buyer sends the same payment again, and a stock client a fresh one.
      for (const [round, signsAfresh] of [false, true].entries()) {
        const [wallet, before] = [await chain.fundedWallet("1.00"), await stack.runs()];
        const view = {
          ...stack,
          runs: async () => (await stack.runs()) - before,
          states: async () => (await stack.states()).slice(round),
        };
        if (distrusted) {
          stack.fault("settle", refuse("insufficient_funds"));
          await stack.buy(wallet);
        }
        const [payment, request, caller] = [await stack.sign(wallet), job("time.sleep(4)"), new AbortController()];
        const reached = reach(view);
        const call = assert.rejects(stack.call(request, { payment, signal: caller.signal }));
        if (leave) await whileRunning(view).then(() => caller.abort());
        await reached;
        await stack.server.stop("SIGKILL");
        await call;
        await stack.start();
        const answer = await stack.retry(request, { payment: signsAfresh ? await stack.sign(wallet) : payment });
        assert.equal(answer.body.status, "ok", answer.text);
        assert.deepEqual([await chain.balance(wallet.address), await view.runs()], [units("0.90"), runs]);
      }
      await stack.assertBooks("0.20");
    });
  }
});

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

test("a locked database runs nothing for free and loses no record", async (t) => {
  const stack = await startStack(t, { store: "sqlite" });
  const lock =
    "import sqlite3, sys, time; db = sqlite3.connect(sys.argv[1]); db.execute('BEGIN IMMEDIATE'); print('locked'); time.sleep(300)";
  const block = async () =>
    (await startChild(["python3", "-uc", lock, join(stack.dataDir, "ledger.sqlite")], /^locked/)).stop;
  await survivesBlockedLedger(stack, block, /database is locked/);
  await refundsKeyCall(stack, block, /database is locked/);
});

const skip = process.getuid() !== 0 && !process.env.CI && "needs root, to mount a small disk";
test("a full disk runs nothing for free and loses no record", { skip }, async (t) => {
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
