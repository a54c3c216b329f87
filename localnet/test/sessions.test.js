// Paying for a session's time, under the promises of docs/payments.md.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { balanceOf, dataOf, newKey, openSession, send, SESSIONS } from "./session-support.js";
import {
  assertError,
  chain,
  decode,
  encode,
  newWallet,
  refuse,
  settleAndHangUp,
  startStack,
  times,
  units,
  until,
} from "./support.js";

const MINUTE = 60_000;
const FILES = [{ name: "a.txt", content: "kept" }];
const quoted = (answer) => BigInt(decode(answer.headers.get("payment-required")).accepts[0].amount);
const expiryOf = async (session) => Date.parse(dataOf(await session.get()).expiresAt);

/** `pay` signs for a price, and `buy` opens a session from the wallet. */
async function setUp(t, options) {
  const [stack, wallet] = await Promise.all([startStack(t, options), chain.fundedWallet("10.00")]);
  const pay = async (price, payer = wallet) => ({ path: SESSIONS, payment: await stack.sign(payer, { price }) });
  return { stack, pay, buy: async (body, price) => openSession(stack, body, await pay(price)) };
}

describe("a session's time", { concurrency: 3 }, () => {
  it("is paid ahead by a wallet", async (t) => {
    // The count of a caller's sessions shows whether one was opened.
    const { stack, pay, buy } = await setUp(t, { flags: ["--max-sessions-per-caller", "2"] });
    const open = [];
    const deleteAll = () => Promise.all(open.splice(0).map(async (session) => dataOf(await session.delete())));

    await t.test("no payment, no session", async () => {
      for (const [body, price] of [
        ["", "0.05"],
        [{ ttlSeconds: 60 }, "0.01"],
        [{ ttlSeconds: 61, limits: { memoryMb: 64 } }, "0.02"],
        [{ ttlSeconds: 180, limits: { memoryMb: 1025 } }, "0.06"],
      ]) {
        const answer = await stack.call(body, { path: SESSIONS });
        assertError(answer, 402, "payment_required");
        assert.deepEqual(
          [quoted(answer), BigInt(answer.body.accepts[0].maxAmountRequired)],
          [units(price), units(price)],
        );
      }
      for (const options of [await pay("0.04"), await pay("0.05", newWallet())])
        assertError(await stack.call({}, options), 402, "payment_required");
      stack.fault("settle", refuse("insufficient_funds"));
      assertError(await stack.call({}, await pay("0.05")), 402, "payment_required", /insufficient_funds/);
      await stack.assertBooks("0");
    });

    await t.test("one payment, one session, whose id a reader of the chain cannot get", async () => {
      const options = { ...(await pay("0.05")), headers: { "idempotency-key": "order-1" } };
      const copies = await times(6, () => openSession(stack, {}, options));
      assert.equal(new Set(copies.map(({ id, expiresAt }) => id + expiresAt)).size, 1);
      open.push(copies[0]);
      assert.equal(await copies[0].shell("echo paid"), "paid\n");
      assertError(await stack.call({ files: FILES }, options), 409, "payment_reused");

      const replay = (more) => {
        const headers = { "payment-signature": encode(options.payment), ...more };
        return send(stack.server.url + SESSIONS, { method: "POST", localAddress: "127.0.0.2", headers }, "{}");
      };
      for (const { status, text } of [await replay(), await replay({ "idempotency-key": "order-2" })])
        assert.deepEqual([status, text.includes(copies[0].id)], [409, false], text);
      assert.equal(JSON.parse((await replay(options.headers)).text).data.id, copies[0].id);
      await stack.assertBooks("0.05");
    });

    await t.test("never charged for a refusal", async () => {
      for (const [body, status, code] of [
        [{ environment: "nowhere" }, 400, "unknown_environment"],
        [{ files: [{ name: "../a", content: "" }] }, 400, "invalid_request"],
        [{ snapshot: "0".repeat(32) }, 404, "snapshot_not_found"],
        [{ network: true }, 400, "invalid_request"],
      ])
        assertError(await stack.call(body, await pay("0.05")), status, code);
      open.push(await buy({ ttlSeconds: 60 }, "0.01"));
      assertError(await stack.call({}, await pay("0.05")), 429, "too_many_sessions");
      assertError(
        await open[0].post("extend", { ttlSeconds: 86400 }, { payment: (await pay("14.40")).payment }),
        400,
        "invalid_request",
      );
      await stack.assertBooks("0.06");
    });

    await t.test("an extension is for one session, once", async () => {
      const [[first, second], body, { payment }] = [open, { ttlSeconds: 120 }, await pay("0.02")];
      assert.equal(quoted(await first.post("extend", body)), units("0.02"));
      (await times(4, () => first.post("extend", body, { payment }))).forEach(dataOf);
      assertError(await second.post("extend", body, { payment }), 409, "payment_reused");
      assert.equal(await expiryOf(first), Date.parse(first.expiresAt) + 2 * MINUTE);
      assert.equal(await expiryOf(second), Date.parse(second.expiresAt));
      await stack.assertBooks("0.08");
      await deleteAll();
    });

    await t.test("buyers who race for the last place pay only for what they get", async () => {
      const answers = await times(4, async (index) =>
        stack.call({ ttlSeconds: 60 }, { ...(await pay("0.01")), headers: { "idempotency-key": `racer-${index}` } }),
      );
      assert.deepEqual(answers.map(({ status }) => status).sort(), [200, 200, 429, 429]);
      assert.equal(new Set(answers.flatMap(({ body }) => body.data?.id ?? [])).size, 2);
      await stack.assertBooks("0.10");
    });
  });

  it("is not bought by a settlement in doubt, until that is known to have landed", async (t) => {
    const { stack, pay, buy } = await setUp(t, { rpc: false });
    const session = await buy({}, "0.05");
    const [opening, { payment }] = [await pay("0.01"), await pay("0.02")];
    const open = () => stack.call({ ttlSeconds: 60 }, opening);
    const extend = () => session.post("extend", { ttlSeconds: 120 }, { payment });
    for (const call of [open, extend]) {
      stack.fault("settle", settleAndHangUp);
      assertError(await call(), 503, "settlement_pending");
    }
    const count = async (state) => (await stack.states()).filter((other) => other === state).length;
    await until("both are given up as unknown", async () => (await count("unknown")) === 2);
    for (const call of [open, extend]) assertError(await call(), 503, "settlement_pending");
    assert.equal(await expiryOf(session), Date.parse(session.expiresAt));

    const first = stack.server;
    await stack.start({ more: ["--rpc-url", chain.url] });
    await until("a server with a node finds them paid", async () => (await count("settled")) === 3);
    stack.server = first;
    assert.equal(Date.parse(dataOf(await extend()).expiresAt), Date.parse(session.expiresAt) + 2 * MINUTE);
    assert.equal(dataOf(await open()).id, dataOf(await open()).id);
    await stack.assertBooks("0.08");
  });

  it("comes back to a key when it is not used, and to anyone when the server stops", async (t) => {
    const { stack, buy } = await setUp(t);
    const key = await newKey(stack, "1.00");
    const holds = async (dollars) => assert.equal(await balanceOf(stack, key), dollars);

    await t.test("a deletion returns whole minutes, once", async () => {
      assertError(await stack.call({ ttlSeconds: 6060 }, { path: SESSIONS, key }), 402, "insufficient_credit");
      assertError(await stack.call({ environment: "nowhere" }, { path: SESSIONS, key }), 400, "unknown_environment");
      const session = await openSession(stack, { limits: { memoryMb: 2048 } }, { key });
      dataOf(await session.post("extend", { ttlSeconds: 90 }));
      await holds("0.86");
      const statuses = (await times(6, () => session.delete())).map(({ status }) => status);
      assert.deepEqual([...new Set([...statuses, (await session.delete()).status])].sort(), [200, 404]);
      await holds("0.98");
    });

    await t.test("so does a pause that keeps only the files, and resuming buys anew", async () => {
      const session = await openSession(stack, { files: FILES }, { key });
      dataOf(await session.post("pause", {}));
      await holds("0.93");
      dataOf(await session.post("pause", { keepMemory: false }));
      dataOf(await session.post("pause", { keepMemory: false }));
      await holds("0.97");
      assertError(await session.post("exec", { command: "true" }), 409, "session_paused");
      dataOf(await session.post("resume", { ttlSeconds: 180 }));
      await holds("0.94");
      assert.equal(await session.shell("cat a.txt"), "kept");
      dataOf(await session.delete());
      await holds("0.96");
    });

    await t.test("a revoked key's token opens nothing", async () => {
      const { id, key } = await stack.json("keys", "create");
      const session = await openSession(stack, { files: FILES }, { key });
      const headers = { "e2b-sandbox-id": session.id, "x-access-token": dataOf(await session.get()).accessToken };
      const read = () => send(`${stack.server.url}/files?path=a.txt`, { headers });
      assert.deepEqual(await read(), { status: 200, text: "kept" });
      await stack.cli("keys", "revoke", String(id));
      assert.deepEqual([(await read()).status, (await session.get()).status], [401, 401]);
    });

    await t.test("a restart ends each session, refunds a key, and lets a wallet resume", async () => {
      const [keyed, bought] = [await openSession(stack, {}, { key }), await buy({ ttlSeconds: 180 }, "0.03")];
      await stack.server.stop();
      await stack.start();
      await holds("0.96");
      for (const session of [keyed, bought]) assertError(await session.post("run", { code: "1" }), 410, "session_lost");
      assertError(await keyed.post("resume", {}), 410, "session_lost");
      assert.equal(quoted(await bought.post("resume", { ttlSeconds: 300 })), units("0.02"));
      dataOf(await bought.post("resume", {}));
      const { startedAt, expiresAt } = dataOf(await bought.get());
      assert.equal(Math.round((Date.parse(expiresAt) - Date.parse(startedAt)) / MINUTE), 3);
      assert.equal(await bought.shell("echo again"), "again\n");
      await stack.assertBooks("0.03");
    });
  });
});
