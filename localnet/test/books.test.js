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
  openShop,
  refuse,
  run,
  settleAndHangUp,
  sleep,
  times,
  TOOLCHAINS,
  units,
  until,
} from "./world.js";

test("the books balance", async (t) => {
  const shop = await openShop(t, { flags: ["--facilitator-timeout", "2s"] });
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
  shop.facilitator.handle = (call) => {
    seed = (seed * 48271) % 2147483647;
    return (faults[call.endpoint]?.[seed % 30] ?? call.proceed)(call);
  };

  const [wallets, purchases] = [await times(10, () => chain.fundedWallet("10.00")), []];
  const buying = times(10, async (buyer) => {
    for (let count = 0; count < 50; count++) {
      const [payment, request] = [await shop.sign(wallets[buyer]), job()];
      const { status } = await until("the call has an outcome", () =>
        shop.insist(request, { payment }).catch(() => false),
      );
      purchases.push({ nonce: payment.payload.authorization.nonce, status });
    }
  });
  for (const count of [150, 350]) {
    while (purchases.length < count) await Promise.race([buying, sleep(20)]);
    await shop.server.stop("SIGKILL");
    await until("the server starts again", () => shop.start().catch(() => false));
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
  await shop.assertBooks(formatUnits(BigInt(paid.length) * units("0.10"), 6));
  t.diagnostic(`${paid.length} of 500 settled, in ${await shop.runs()} runs`);
});

describe("a server killed with SIGKILL charges once and delivers, after a restart", { concurrency: true }, () => {
  const at = (endpoint, before) => (shop) =>
    new Promise((reached) => shop.fault(endpoint, (call) => Promise.resolve(before?.(call)).then(reached).then(never)));
  const whileRunning = (shop) => until("the job starts", () => shop.runs());
  const steps = [
    { step: "reserved and being verified", reach: at("verify"), runs: 1 },
    { step: "running", reach: whileRunning, runs: 2 },
    { step: "stored, with the settlement not yet on the chain", reach: at("settle"), runs: 1 },
    { step: "on the chain, with the answer not yet heard", reach: at("settle", (call) => call.proceed()), runs: 1 },
    {
      step: "settled, with its caller gone",
      leave: true,
      runs: 1,
      reach: (shop) => until("it settles", async () => (await shop.states()).includes("settled")),
    },
    {
      step: "paid in advance and running",
      distrusted: true,
      runs: 3,
      reach: (shop) => until("the job starts", async () => (await shop.runs()) === 2),
    },
  ];
  for (const { step, reach, runs, leave, distrusted } of steps) {
    it(step, async (t) => {
      const shop = await openShop(t);
      // A careful buyer sends the same payment again, and a stock client a fresh one.
      for (const [round, signsAfresh] of [false, true].entries()) {
        const [wallet, before] = [await chain.fundedWallet("1.00"), await shop.runs()];
        const view = {
          ...shop,
          runs: async () => (await shop.runs()) - before,
          states: async () => (await shop.states()).slice(round),
        };
        if (distrusted) {
          shop.fault("settle", refuse("insufficient_funds"));
          await shop.buy(wallet);
        }
        const [payment, request, caller] = [await shop.sign(wallet), job("time.sleep(4)"), new AbortController()];
        const reached = reach(view);
        const call = assert.rejects(shop.call(request, { payment, signal: caller.signal }));
        if (leave) await whileRunning(view).then(() => caller.abort());
        await reached;
        await shop.server.stop("SIGKILL");
        await call;
        await shop.start();
        const answer = await shop.insist(request, { payment: signsAfresh ? await shop.sign(wallet) : payment });
        assert.equal(answer.body.status, "ok", answer.text);
        assert.deepEqual([await chain.balance(wallet.address), await view.runs()], [units("0.90"), runs]);
      }
      await shop.assertBooks("0.20");
    });
  }
});

/** `jam` stops the ledger from being written, and returns what frees it again. */
async function survivesJam(shop, jam, cause) {
  const wallet = await chain.fundedWallet("1.00");
  const order = async (request) => [request, { payment: await shop.sign(wallet) }];
  const [earlier, later, caught] = await Promise.all([job(), job(), job("time.sleep(4)")].map(order));
  const bought = await shop.call(...earlier);

  const midRun = shop.call(...caught);
  await until("the job starts", async () => (await shop.runs()) === 2);
  const free = await jam();
  await until("its result cannot be stored", () => shop.server.output().includes("sales are paused"));
  assertError(await shop.call(...later), 503, "payment_unavailable", cause);
  assertError(await shop.get("/ready"), 503, "payment_unavailable");
  assert.equal((await shop.call(...earlier)).text, bought.text);
  assert.equal(await shop.takings(), units("0.10"));
  await free();
  assert.equal((await midRun).status, 200);

  const freeAgain = await jam();
  assertError(await shop.call(...later), 503, "payment_unavailable", cause);
  await freeAgain();
  assert.equal((await shop.call(...later)).status, 200);
  await shop.assertBooks("0.30", 3);
}

/** A key's caller has no deadline, so it is the server that has to give up. */
async function refundsKeyInJam(shop, jam, cause) {
  const key = (await shop.cli("keys", "create", "--balance", "1.00")).trim();
  const holds = (left) => until(left, async () => (await shop.get("/api/credits", { key })).body.data.balance === left);
  const call = shop.call(job("time.sleep(2)"), { key, signal: AbortSignal.timeout(60_000) });
  await holds("0.90");
  const free = await jam();
  assertError(await call.finally(free), 503, "payment_unavailable", cause);
  await holds("1.00");
  assert.equal((await shop.json("ledger")).total.keyCalls, 0);
}

test("a locked database runs nothing for free and loses no record", async (t) => {
  const shop = await openShop(t, { store: "sqlite" });
  const lock =
    "import sqlite3, sys, time; db = sqlite3.connect(sys.argv[1]); db.execute('BEGIN IMMEDIATE'); print('locked'); time.sleep(300)";
  const jam = async () =>
    (await startChild(["python3", "-uc", lock, join(shop.dataDir, "ledger.sqlite")], /^locked/)).stop;
  await survivesJam(shop, jam, /database is locked/);
  await refundsKeyInJam(shop, jam, /database is locked/);
});

const skip = process.getuid() !== 0 && !process.env.CI && "needs root, to mount a small disk";
test("a full disk runs nothing for free and loses no record", { skip }, async (t) => {
  const shop = await openShop(t, { store: "sqlite", start: false });
  // The mount is in the server's own namespace, and ends with it.
  const mount = 'mount -t tmpfs -o size=16m tmpfs "$0" && ln -s "$1" "$0/cache" && shift && exec "$@"';
  const { pid } = await shop.start({ wrapper: ["unshare", "--mount", "sh", "-c", mount, shop.dataDir, TOOLCHAINS] });
  shop.cli = async (...args) =>
    (await run("nsenter", ["--mount", `--target=${pid}`, BINARY, ...args, "--data-dir", shop.dataDir], { env: ENV }))
      .stdout;
  const ballast = `/proc/${pid}/root${shop.dataDir}/ballast`;
  function jam() {
    assert.throws(() => writeFileSync(ballast, Buffer.alloc(16 << 20)), { code: "ENOSPC" });
    return () => rmSync(ballast);
  }
  await survivesJam(shop, jam, /disk is full/);
  await refundsKeyInJam(shop, jam, /disk is full/);
});
