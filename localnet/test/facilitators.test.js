// Facilitators and nodes that answer as the hosted ones do.
import assert from "node:assert/strict";
import { generateKeyPairSync, randomBytes, verify } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { answerWith, assertError, chain, decode, job, startStack, refuse, settleAndHangUp, until } from "./support.js";

const CREDITS = "/api/credits";
const newKey = () => randomBytes(16).toString("hex");
const balance = async (stack, key) => (await stack.get(CREDITS, { key })).body.data?.balance;
const setUp = (t, options) => Promise.all([startStack(t, options), chain.fundedWallet("10.00")]);
const becomesReady = (stack) => until("it is ready", async () => (await stack.get("/ready")).status === 200);

/** A node on a free plan: `eth_getLogs` covers at most `maxBlocks`. */
async function startLimitedNode(t, maxBlocks) {
  const server = createServer(async (request, response) => {
    const call = await json(request);
    const { fromBlock, toBlock } = call.params[0] ?? {};
    if (call.method === "eth_getLogs" && toBlock - fromBlock >= maxBlocks) {
      const error = { code: -32600, message: `up to a ${maxBlocks} block range` };
      return response.writeHead(400).end(JSON.stringify({ jsonrpc: "2.0", id: call.id, error }));
    }
    const headers = { "content-type": "application/json" };
    return response.end(await (await fetch(chain.url, { method: "POST", headers, body: JSON.stringify(call) })).text());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test("an unknown payment buys no credit, until the operator finds it paid", async (t) => {
  const [[stack, wallet], key] = [await setUp(t, { rpc: false }), newKey()];
  const order = [{ amount: "5.00" }, { path: CREDITS, key, payment: await stack.sign(wallet, { price: "5.00" }) }];
  stack.fault("settle", refuse("invalid_exact_evm_nonce_already_used"));
  stack.fault("settle", answerWith(502, {}));
  assertError(await stack.call(...order), 503, "settlement_pending");
  await until("it is unknown", async () => (await stack.states()).includes("unknown"));
  assert.equal(await balance(stack, key), undefined);
  assertError(await stack.call(...order), 503, "settlement_pending", /operator/);

  const [{ id, credit }] = await stack.json("ledger", "unsettled");
  assert.equal(credit.granted, "0.00");
  await stack.cli("ledger", "resolve", id, "--paid", `0x${"12".repeat(32)}`);
  assert.equal((await stack.call(...order)).body.data.balance, "5.00");
});

test("a facilitator that refuses the operator stops sales, until it serves again", async (t) => {
  const [stack, wallet] = await setUp(t, { rpc: false });
  const key = (await stack.cli("keys", "create")).trim();
  for (const [endpoint, status, body, words] of [
    ["settle", 402, { errorType: "payment_method_required", errorMessage: "Add a card." }, /required: Add a card/],
    ["settle", 403, { success: false, errorReason: "free_tier_exhausted", transaction: "" }, /free_tier_exhausted/],
    ["settle", 429, "", /429 Too Many Requests/],
    ["verify", 401, { errorType: "unauthorized", errorMessage: "Bad token." }, /unauthorized: Bad token/],
  ]) {
    const usual = stack.facilitator.handle;
    stack.fault(endpoint, answerWith(status, body), Infinity);
    const [payment, request, runs] = [await stack.sign(wallet), job(), await stack.runs()];
    const first = await stack.call(request, { payment });
    assertError(first, 503, endpoint === "settle" ? "settlement_pending" : "payment_unavailable", words);
    await until("it is not ready", async () => (await stack.get("/ready")).status === 503);
    assertError(await stack.buy(wallet), 503, "payment_unavailable", words);
    assert.equal(await stack.runs(), runs + Number(endpoint === "settle"));
    assert.match(
      stack.server
        .output()
        .match(/.*x402 sales stop.*/g)
        .at(-1),
      words,
    );
    assert.equal((await stack.call(job(), { key })).status, 200);

    stack.facilitator.handle = usual;
    await becomesReady(stack);
    assert.equal((await stack.retry(request, { payment })).status, 200);
  }
  await stack.assertBooks("0.40");
});

test("a failure that may follow the broadcast never invites a second payment", async (t) => {
  const [stack, wallet] = await setUp(t, { rpc: false });
  for (const [status, errorReason, transaction] of [
    [400, "invalid_exact_evm_failed_to_get_receipt", `0x${"ab".repeat(32)}`],
    [400, "settle_exact_node_failure", ""],
    [409, "duplicate_settlement", ""],
  ]) {
    const [payment, request] = [await stack.sign(wallet), job()];
    stack.fault("settle", answerWith(status, { success: false, errorReason, transaction }));
    assertError(await stack.call(request, { payment }), 503, "settlement_pending", new RegExp(errorReason));
    assert.equal((await stack.retry(request, { payment: await stack.sign(wallet) })).status, 200);
  }
  await stack.assertBooks("0.30", 3);
});

test("a node that searches few blocks, or none, still finds a payment", async (t) => {
  await chain.client.mine({ blocks: 20, interval: 0 });
  const withHash = async ({ proceed }) => ({ ...(await proceed()), success: false, errorReason: "settlement_pending" });
  for (const [maxBlocks, fault, logged] of [
    [5, settleAndHangUp, /logs in one call blocks=5\b/],
    [0, withHash, /does not search logs/],
  ]) {
    const [stack, wallet] = await setUp(t, { rpc: false, flags: ["--rpc-url", await startLimitedNode(t, maxBlocks)] });
    stack.fault("settle", fault);
    assert.equal((await stack.buy(wallet)).status, 200);
    await stack.assertBooks("0.10", 1);
    assert.match(stack.server.output(), logged);
  }
});

test("a facilitator like PayAI's gets its token, and its messages are passed on", async (t) => {
  const [[stack, wallet], { publicKey, privateKey }] = [
    await setUp(t, { start: false }),
    generateKeyPairSync("ed25519"),
  ];
  stack.facilitator.handle = (call) => {
    const [header, claims, signature] = call.request.headers.authorization?.replace("Bearer ", "").split(".") ?? [];
    if (!header) return answerWith(401, {})(call);
    assert.ok(verify(null, Buffer.from(`${header}.${claims}`), publicKey, Buffer.from(signature, "base64url")));
    const [{ alg, kid }, { sub, iss, iat, exp }] = [decode(header), decode(claims)];
    assert.deepEqual([alg, kid, sub, iss, exp - iat], ["EdDSA", "key-id", "key-id", "payai-merchant", 120]);
    return call.proceed();
  };
  const secret = `payai_sk_${privateKey.export({ format: "der", type: "pkcs8" }).toString("base64")}`;
  await stack.start({ env: { PAYAI_API_KEY_ID: "key-id", PAYAI_API_KEY_SECRET: secret } });
  assert.equal((await stack.buy(wallet)).status, 200);

  stack.fault("verify", answerWith(400, { isValid: false, invalidReason: "invalid_payload", invalidMessage: "Odd." }));
  assertError(await stack.buy(wallet), 402, "payment_required", /invalid_payload: Odd/);
  stack.fault("settle", answerWith(400, { success: false, errorReason: "insufficient_funds", errorMessage: "Empty." }));
  const { errorReason, errorMessage } = decode((await stack.buy(wallet)).headers.get("payment-response"));
  assert.deepEqual([errorReason, errorMessage], ["insufficient_funds", "Empty."]);
});

test("JSON in a string under serde_json's private key is not parsed, in a payment or an answer", async (t) => {
  const [stack, wallet] = await setUp(t);
  const wrapped = (value) => ({ "$serde_json::private::RawValue": JSON.stringify(value) });
  assertError(await stack.call(job(), { payment: wrapped(await stack.sign(wallet)) }), 400, "invalid_payment");
  stack.fault("verify", ({ proceed }) => proceed().then(wrapped));
  assertError(await stack.buy(wallet), 503, "payment_unavailable");
  assert.equal((await stack.buy(wallet)).status, 200);
});
