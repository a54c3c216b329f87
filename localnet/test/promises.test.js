// The first six promises of docs/payments.md. The seventh is in books.test.js.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { describe, it } from "node:test";
import {
  assertError,
  chain,
  decode,
  EXECUTE,
  encode,
  job,
  never,
  newWallet,
  startStack,
  refuse,
  seconds,
  settleAndHangUp,
  sleep,
  times,
  units,
  until,
} from "./support.js";

const setUp = (t, options) => Promise.all([startStack(t, options), chain.fundedWallet("10.00")]);
const settles = (stack) => stack.facilitator.calls.filter((endpoint) => endpoint === "settle").length;

/** Starts a call, and hangs up once its job is running. */
async function leaveMidRun(stack, request, payment) {
  const [before, caller] = [await stack.runs(), new AbortController()];
  const call = stack.call(request, { payment, signal: caller.signal });
  await until("the job starts", async () => (await stack.runs()) > before);
  caller.abort();
  await assert.rejects(call);
}

describe("no payment, no run", { concurrency: 3 }, () => {
  it("an unpaid, forged, expired, underpaid, misaddressed or unfunded payment starts nothing", async (t) => {
    const [stack, wallet] = await setUp(t);
    const otherNetwork = { ...(await stack.sign(wallet)), accepted: { scheme: "exact", network: "eip155:8453" } };
    for (const [payment, reason] of [
      [undefined, /payment required: \$0\.10/],
      [await stack.sign(newWallet(), { from: wallet.address }), /signature/],
      [await stack.sign(wallet, { validBefore: String(seconds() - 1) }), /valid_before/],
      [await stack.sign(wallet, { validAfter: String(seconds() + 100) }), /valid_after/],
      [await stack.sign(wallet, { price: "0.099999" }), /value_mismatch/],
      [await stack.sign(wallet, { price: "0.11" }), /value_mismatch/],
      [await stack.sign(wallet, { to: newWallet().address }), /recipient_mismatch/],
      [await stack.sign(newWallet()), /insufficient/],
      [otherNetwork, /invalid_network/],
    ]) {
      const answer = await stack.call(job(), { payment });
      assertError(answer, 402, "payment_required", reason);
      assert.match(decode(answer.headers.get("payment-required")).error, reason);
    }
    await stack.assertBooks("0", 0);
    assert.deepEqual(await stack.states(), []);
  });

  it("no code is parsed and no glob compiled until the payment or the balance is checked", async (t) => {
    const [stack, wallet] = await setUp(t);
    const createKey = async (balance) => (await stack.cli("keys", "create", "--balance", balance)).trim();
    const [poor, rich] = [await createKey("0.01"), await createKey("1.00")];
    // Only that work can find these faults, so a 400 shows that it was done.
    const ambiguous = { language: "python", code: "def f(x): 1\ndef g(x): 1", tests: [{ input: 1, expected: 1 }] };
    const badGlob = { jobs: [{ type: "execute", ...job(), artifacts: ["["] }] };
    for (const [path, price, request, code] of [
      ["/api/test", "0.15", ambiguous, "ambiguous_function"],
      ["/api/batch", "0.10", badGlob, "invalid_request"],
    ]) {
      const call = (options) => stack.call(request, { path, ...options });
      for (const payment of [
        await stack.sign(wallet, { price, validBefore: String(seconds() - 1) }),
        await stack.sign(newWallet(), { price, from: wallet.address }),
      ]) {
        assertError(await call({ payment }), 402, "payment_required");
      }
      assertError(await call({ key: poor }), 402, "insufficient_credit");
      assertError(await call({ payment: await stack.sign(wallet, { price }) }), 400, code);
      assertError(await call({ key: rich }), 400, code);
    }
    assert.equal((await stack.get("/api/credits", { key: rich })).body.data.balance, "1.00");
    await stack.assertBooks("0", 0);
  });

  it("a forged payment does not hold the nonce of a real one", async (t) => {
    const [stack, wallet] = await setUp(t);
    const payment = await stack.sign(wallet);
    const forged = await stack.sign(newWallet(), payment.payload.authorization);
    stack.fault("verify", never);
    stack.call(job(), { payment: forged }).catch(() => {});
    await until("the forgery is being checked", () => stack.facilitator.calls.includes("verify"));
    assert.equal((await stack.call(job(), { payment })).status, 200);
  });

  it("no spelling of a path avoids the price", async (t) => {
    const stack = await startStack(t);
    const spellings = [
      "/verify/",
      "/verify//",
      "//verify",
      "/verify?x=/health",
      "/%76erify",
      "/VERIFY",
      "/health/../verify",
      "/verify;x",
      `${stack.server.url}/verify`,
    ];
    for (const path of spellings) {
      const request = httpRequest(stack.server.url, { method: "POST", path });
      const [response] = await once(
        request.end(JSON.stringify({ language: "python", code: "", tests: "assert 1" })),
        "response",
      );
      assert.ok([402, 404].includes(response.resume().statusCode), `${path}: ${response.statusCode}`);
    }
  });

  it("a malformed payment header is a clear 400", async (t) => {
    const [stack, wallet] = await setUp(t);
    for (const [header, fault] of [
      ["%%%", /base64/],
      [btoa("{"), /JSON/],
      [btoa("[".repeat(5000)), /JSON/],
      [encode(null), /x402Version/],
      [encode({ ...(await stack.sign(wallet)), payload: {} }), /authorization\.from/],
      ["A".repeat(70_000), /longer than/],
    ]) {
      assertError(await stack.call(job(), { headers: { "payment-signature": header } }), 400, "invalid_payment", fault);
    }
    await stack.assertBooks("0", 0);
  });
});

describe("one payment, one result, one transfer", { concurrency: 3 }, () => {
  it("fifty copies at once, in both versions and on two servers, all get the one result", async (t) => {
    const [stack, wallet] = await setUp(t);
    const servers = [stack.server, await stack.start()];
    const [v2, request] = [await stack.sign(wallet), job("time.sleep(0.5)")];
    const v1 = { ...(await stack.sign(wallet, { version: 1 })), payload: v2.payload };
    const answers = await times(50, (i) => stack.call(request, { payment: i % 3 ? v2 : v1, server: servers[i % 2] }));
    assert.deepEqual(new Set(answers.map(({ status, text }) => status + text)), new Set([200 + answers[0].text]));
    assert.equal(answers.filter(({ headers }) => !headers.has("tollbox-replayed")).length, 1);
    assert.equal(settles(stack), 1);
    await stack.assertBooks("0.10", 1);
  });

  it("copies on two routes of one price buy one of them", async (t) => {
    const [stack, wallet] = await setUp(t);
    const payment = await stack.sign(wallet, { price: "0.15" });
    const request = {
      language: "python",
      code: "print(1)",
      files: [{ name: "a.py", content: "" }],
      tests: [{ expected: "1" }],
    };
    const answers = await times(20, (i) => stack.call(request, { payment, path: i % 2 ? "/api/multi" : "/api/test" }));
    assert.deepEqual(answers.map(({ status }) => status).sort(), [...Array(10).fill(200), ...Array(10).fill(409)]);
    await stack.assertBooks("0.15", 1);
  });

  it("a job that outlasts a lease is not run again by another server", async (t) => {
    const [stack, wallet] = await setUp(t);
    const servers = [stack.server, await stack.start()];
    const [payment, request] = [await stack.sign(wallet), job("time.sleep(7)")];
    const [first, second] = await times(2, (i) => stack.call(request, { payment, server: servers[i] }));
    assert.deepEqual([first.status, first.text], [200, second.text]);
    await stack.assertBooks("0.10", 1);
  });

  it("two payments for the same request, one after the other, are two purchases", async (t) => {
    const [stack, wallet] = await setUp(t);
    const [request, payments, outputs] = [job(), await times(5, () => stack.sign(wallet)), new Set()];
    for (const payment of payments) outputs.add((await stack.call(request, { payment })).body.stdout);
    assert.equal(outputs.size, 5);
    await stack.assertBooks("0.50", 5);
  });
});

describe("never charged for nothing", { concurrency: 3 }, () => {
  it("an error is not settled, and leaves the payment good", async (t) => {
    const [stack, wallet] = await setUp(t, { flags: ["--slots", "1", "--queue", "0"] });
    const payment = await stack.sign(wallet);
    assertError(await stack.call("{", { payment }), 400, "invalid_json");
    assertError(await stack.call({ language: "klingon", code: "" }, { payment }), 400, "unknown_language");
    const slow = stack.buy(wallet, job("time.sleep(5)"));
    await until("the only slot is taken", () => stack.runs());
    assertError(await stack.call(job(), { payment }), 503, "overloaded");
    await slow;
    await stack.facilitator.stop();
    assertError(await stack.call(job(), { payment }), 503, "payment_unavailable", /facilitator/);
    assertError(await stack.get("/ready"), 503, "payment_unavailable");
    await stack.assertBooks("0.10", 1);
    await stack.facilitator.resume();
    assert.equal((await stack.call(job(), { payment })).status, 200);
    await stack.assertBooks("0.20", 2);
  });

  it("the same payment gets the stored answer, for the same request alone, until it expires", async (t) => {
    const [stack, wallet] = await setUp(t, { flags: ["--keep-results", "5s"] });
    const [payment, request] = [await stack.sign(wallet), job()];
    const first = await stack.call(request, { payment });
    await stack.facilitator.stop();
    const again = await stack.call(request, { payment });
    for (const name of ["tollbox-receipt", "payment-response"])
      assert.equal(again.headers.get(name), first.headers.get(name));
    assert.equal(again.text, first.text);
    for (const other of [job(), `${JSON.stringify(request)} `, ""]) {
      assertError(await stack.call(other, { payment }), 409, "payment_reused", /another request/);
    }
    const forged = await stack.sign(newWallet(), payment.payload.authorization);
    assertError(await stack.call(request, { payment: forged }), 409, "payment_reused");
    await until("the result expires", async () => (await stack.call(request, { payment })).status !== 200);
    assertError(await stack.call(request, { payment }), 409, "payment_reused", /no longer kept/);
    await stack.assertBooks("0.10", 1);
  });

  it("a fresh signature gets a pending or undelivered result, and is not settled", async (t) => {
    const stack = await startStack(t);
    for (const settledFirst of [false, true]) {
      // The wallet is empty once the first payment has settled.
      const [wallet, request] = [await chain.fundedWallet("0.10"), job("time.sleep(3)")];
      const [first, fresh] = await times(2, () => stack.sign(wallet));
      await leaveMidRun(stack, request, first);
      if (settledFirst) await until("it settles", async () => (await chain.balance(wallet.address)) === 0n);
      const forged = await stack.sign(newWallet(), { from: wallet.address });
      assertError(await stack.call(request, { payment: forged }), 402, "payment_required");
      const answer = await stack.call(request, { payment: fresh });
      assert.equal(answer.status, 200);
      for (const payment of [first, fresh]) assert.equal((await stack.call(request, { payment })).text, answer.text);
      assertError(await stack.call(job(), { payment: fresh }), 409, "payment_reused");
    }
    await stack.assertBooks("0.20", 2);
    assert.deepEqual(await stack.states(), ["settled", "waived", "settled", "waived"]);
  });

  it("a download cut short is undelivered", async (t) => {
    const [stack, wallet] = await setUp(t);
    const request = { ...job("print('x' * 20_000_000)"), limits: { outputBytes: 30e6, timeoutMs: 30_000 } };
    const call = httpRequest(stack.server.url + EXECUTE, {
      method: "POST",
      headers: { "payment-signature": encode(await stack.sign(wallet)) },
    });
    const [response] = await once(call.end(JSON.stringify(request)), "response");
    response.destroy();
    assert.equal((await stack.buy(wallet, request)).body.stdout.length, 20_000_018);
    await stack.assertBooks("0.10", 1);
  });

  it("an idempotency key or a payment identifier does the same on demand, for its payer alone", async (t) => {
    const [stack, wallet] = await setUp(t);
    const stranger = await chain.fundedWallet("1.00");
    const extensions = { "payment-identifier": { info: { required: false, id: "pay_0123456789abcdef" } } };
    for (const buy of [
      (payer, request) => stack.buy(payer, request, { headers: { "idempotency-key": "order-1" } }),
      async (payer, request) => stack.call(request, { payment: await stack.sign(payer, { extensions }) }),
    ]) {
      const request = job();
      const first = await buy(wallet, request);
      assert.equal((await buy(wallet, request)).text, first.text);
      assertError(await buy(wallet, job()), 409, "payment_reused", /idempotency key/);
      assert.notEqual((await buy(stranger, request)).body.stdout, first.body.stdout);
    }
    await stack.assertBooks("0.40", 4);
  });
});

describe("no result for nothing", { concurrency: 3 }, () => {
  it("a 200 with success: false from the facilitator withholds the output", async (t) => {
    const [stack, wallet] = await setUp(t);
    const [payment, request] = [await stack.sign(wallet), job()];
    stack.fault("settle", refuse("insufficient_funds"));
    for (let attempt = 0; attempt < 2; attempt++) {
      const answer = await stack.call(request, { payment });
      assertError(answer, 402, "payment_required", /insufficient_funds/);
      assert.equal(decode(answer.headers.get("payment-response")).success, false);
    }
    await stack.assertBooks("0", 1);
  });

  it("a program that crashes or times out is a charged 200", async (t) => {
    const [stack, wallet] = await setUp(t);
    assert.equal((await stack.buy(wallet, job("1 / 0"))).body.status, "runtime_error");
    assert.equal(
      (await stack.buy(wallet, { ...job("time.sleep(9)"), limits: { timeoutMs: 100 } })).body.status,
      "timeout",
    );
    await stack.assertBooks("0.20", 2);
  });

  it("a job is finished and settled though its caller leaves and the server is told to stop", async (t) => {
    const [stack, wallet] = await setUp(t);
    await leaveMidRun(stack, job("time.sleep(3)"), await stack.sign(wallet));
    await stack.server.stop();
    await stack.assertBooks("0.10", 1);
  });
});

describe("unknown is not unpaid", { concurrency: 3 }, () => {
  const shortTimeout = ["--facilitator-timeout", "2s"];

  it("a slow facilitator is waited for", async (t) => {
    const [stack, wallet] = await setUp(t);
    stack.fault("settle", ({ proceed }) => sleep(6000).then(proceed));
    assert.equal((await stack.buy(wallet)).status, 200);
    assert.equal(settles(stack), 1);
  });

  it("a settlement that lands after timing out is a 503, and then the result", async (t) => {
    const [stack, wallet] = await setUp(t, { flags: shortTimeout });
    const [payment, request, held] = [await stack.sign(wallet), job(), []];
    stack.fault("settle", ({ proceed }) => never(held.push(proceed)), Infinity);
    await until("the payment is verified in time", async () => (await stack.call(request, { payment })) && held.length);
    assertError(await stack.call(request, { payment }), 503, "settlement_pending");
    assertError(await stack.buy(wallet, request), 503, "settlement_pending");
    assert.deepEqual(
      (await stack.json("ledger", "unsettled")).map(({ state }) => state),
      ["pending"],
    );
    const { transaction } = await held[0]();
    await until("it is followed up with no caller", async () => (await stack.states()).includes("settled"));
    assert.equal(decode((await stack.buy(wallet, request)).headers.get("payment-response")).transaction, transaction);
    await stack.assertBooks("0.10", 1);
  });

  it("a facilitator that is down or says pending is asked until it knows", async (t) => {
    const [stack, wallet] = await setUp(t, { rpc: false });
    const down = async ({ response }) => never(response.destroy());
    for (const fault of [down, refuse("settlement_pending"), () => Promise.reject(new Error("a 500"))]) {
      const [payment, request] = [await stack.sign(wallet), job()];
      // A refusal after an attempt in doubt proves nothing.
      stack.fault("settle", refuse("invalid_exact_evm_transaction_failed"));
      stack.fault("settle", fault);
      assertError(await stack.call(request, { payment }), 503, "settlement_pending");
      assert.equal((await stack.retry(request, { payment })).status, 200);
    }
    await stack.assertBooks("0.30", 3);
  });

  it("with no node to ask, a used nonce stays unknown and the buyer gets the result", async (t) => {
    const [stack, wallet] = await setUp(t, { rpc: false });
    stack.fault("settle", settleAndHangUp);
    const [payment, request] = [await stack.sign(wallet), job()];
    assertError(await stack.call(request, { payment }), 503, "settlement_pending");
    assert.equal((await stack.retry(request, { payment })).status, 200);
    assert.match(
      await stack.cli("ledger", "unsettled"),
      new RegExp(`unknown .*${payment.payload.authorization.nonce}`),
    );
    assert.equal((await stack.json("ledger")).total.received, "0.00");
    await stack.start({ more: ["--rpc-url", chain.url] });
    await until("a server with a node finds it paid", async () => (await stack.states()).includes("settled"));
    await stack.assertBooks("0.10", 1);
  });

  it("a nonce that was cancelled or spent on something else did not pay us", async (t) => {
    const stack = await startStack(t);
    for (const useNonce of [
      (_, { from, nonce }) => chain.token("cancel", from, nonce),
      async (wallet, { nonce }) => {
        const { authorization, signature } = (await stack.sign(wallet, { nonce, to: wallet.address })).payload;
        await chain.token("transferWithAuthorization", ...Object.values(authorization), signature);
      },
    ]) {
      const wallet = await chain.fundedWallet("1.00");
      stack.fault("settle", ({ body, proceed }) =>
        useNonce(wallet, body.paymentPayload.payload.authorization).then(proceed),
      );
      assertError(await stack.buy(wallet), 402, "payment_required", /the payer (cancelled|spent)/);
    }
    await stack.assertBooks("0", 2);
  });

  it("a refused payment that lands all the same is found, and gets its result", async (t) => {
    const [stack, wallet] = await setUp(t);
    const [payment, request, held] = [await stack.sign(wallet), job(), []];
    stack.fault("settle", ({ proceed }) => refuse("insufficient_funds")(held.push(proceed)));
    assertError(await stack.call(request, { payment }), 402, "payment_required");
    await held[0]();
    await until("it is found", async () => (await stack.states()).includes("settled"));
    assert.equal((await stack.buy(wallet, request)).status, 200);
    await stack.assertBooks("0.10", 1);
  });
});

describe("free work is bounded", { concurrency: 3 }, () => {
  it("a wallet that signs more than it holds gets few unsettled runs, and then settles first", async (t) => {
    const [stack, wallet] = [await startStack(t), await chain.fundedWallet("0.10")];
    // No settlement starts until all have been verified.
    const verified = [];
    stack.fault("verify", ({ proceed }) => proceed().finally(() => verified.push(true)), 15);
    stack.fault("settle", ({ proceed }) => until("all are verified", () => verified.length === 15).then(proceed), 15);
    const answers = await times(15, () => stack.buy(wallet));
    assert.equal(answers.filter(({ status }) => status === 200).length, 1);
    const runs = await stack.runs();
    assert.ok(runs <= 4, `${runs} runs`);

    await chain.token("mint", wallet.address, units("0.10"));
    stack.fault("settle", ({ proceed }) => chain.token("burn", wallet.address).then(proceed));
    assertError(await stack.buy(wallet), 402, "payment_required");
    await chain.token("mint", wallet.address, units("0.10"));
    assert.equal((await stack.buy(wallet)).status, 200);
    await stack.assertBooks("0.20", runs + 1);
  });

  it("past the server's cap, wallets with no record settle first", async (t) => {
    const [stack, regular] = await setUp(t);
    await stack.buy(regular);
    const emptied = ({ body, proceed }) =>
      chain.token("burn", body.paymentPayload.payload.authorization.from).then(proceed);
    stack.fault("settle", emptied, 26);
    for (const wallet of await times(25, () => chain.fundedWallet("0.10"))) {
      assertError(await stack.buy(wallet), 402, "payment_required", /insufficient/);
    }
    assert.equal(await stack.runs(), 1 + 20);
    await stack.buy(regular);
    assert.equal(await stack.runs(), 1 + 20 + 1);
    assert.equal((await stack.buy(await chain.fundedWallet("0.10"))).status, 200);
  });

  it("a payment taken in advance stays good if the job then cannot run", async (t) => {
    const [stack, wallet] = await setUp(t, { flags: ["--slots", "1", "--queue", "0"] });
    stack.fault("settle", refuse("insufficient_funds"));
    await stack.buy(wallet);
    const [payment, request, other] = [await stack.sign(wallet), job(), await chain.fundedWallet("1.00")];
    let slow;
    stack.fault("settle", async ({ proceed }) => {
      const settled = await proceed();
      slow = stack.buy(other, job("time.sleep(5)"));
      await until("the only slot is taken", async () => (await stack.runs()) === 2);
      return settled;
    });
    assertError(await stack.call(request, { payment }), 503, "settlement_pending", /is settled, but/);
    await slow;
    assert.equal((await stack.call(request, { payment })).status, 200);
    await stack.assertBooks("0.20", 3);
  });

  it("a payment that would expire before the job could settle is refused up front", async (t) => {
    const [stack, wallet] = await setUp(t);
    const payment = await stack.sign(wallet, { validBefore: String(seconds() + 75) });
    const long = { ...job(), limits: { timeoutMs: 60_000 } };
    assertError(await stack.call(long, { payment }), 402, "payment_required", /stay valid for 8\d s/);
    assert.equal(await stack.runs(), 0);
    assert.equal((await stack.call(job(), { payment })).status, 200);
  });
});
