// API keys, credit and receipts.
import assert from "node:assert/strict";
import { createHash, createPublicKey, randomBytes, verify } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { payingFetch } from "../src/buyer.js";
import { assertError, chain, decode, EXECUTE, job, startStack, settleAndHangUp, times, until } from "./support.js";

const CREDITS = "/api/credits";
const newKey = () => randomBytes(16).toString("hex");
const balance = async (stack, key) => (await stack.get(CREDITS, { key })).body.data?.balance;
const create = async (stack, ...flags) => (await stack.cli("keys", "create", ...flags)).trim();

test("a buyer funds a made-up key, spends it, and carries on by wallet", async (t) => {
  const [stack, wallet, key] = [await startStack(t), await chain.fundedWallet("1.00"), newKey()];
  const post = (path, body) =>
    payingFetch(wallet)(stack.server.url + path, {
      method: "POST",
      headers: { authorization: `bearer ${key}` },
      body: JSON.stringify(body),
    });
  assertError(await stack.call(job(), { key }), 401, "unauthorized");
  assert.deepEqual(await (await post(CREDITS, { amount: "0.15" })).json(), {
    success: true,
    data: { balance: "0.15" },
  });
  assert.deepEqual((await (await post(CREDITS, { amount: 0.1 })).json()).data, { balance: "0.25" });

  assertError(await stack.call({ language: "klingon", code: "" }, { key }), 400, "unknown_language");
  for (const left of ["0.15", "0.05"]) {
    assert.equal((await post(EXECUTE, job())).status, 200);
    assert.equal(await balance(stack, key), left);
  }
  assertError(await stack.call(job(), { key }), 402, "insufficient_credit", /costs \$0\.10 .* holds \$0\.05/);
  assert.equal((await post(EXECUTE, job())).status, 200);
  await stack.assertBooks("0.35");
  const { total } = await stack.json("ledger");
  assert.deepEqual([total.keyCalls, total.creditSpent], [2, "0.20"]);
});

test("a payment for credit funds one key, once", async (t) => {
  const [stack, wallet, key] = [await startStack(t), await chain.fundedWallet("5.00"), newKey()];
  const [payment, request] = [await stack.sign(wallet, { price: "1.00" }), { amount: "1.00" }];
  const fund = (key, body = request) => stack.call(body, { path: CREDITS, payment, key });
  assertError(await fund(undefined), 401, "unauthorized");
  assertError(await fund("hunter2"), 400, "invalid_request", /128 random bits/);
  for (const amount of ["-1", "0", "1,00", null])
    assertError(await fund(key, { amount }), 400, "invalid_request", /amount/);
  assertError(await fund(key, { amount: "2.00" }), 402, "payment_required", /value_mismatch/);

  stack.fault("settle", settleAndHangUp);
  const answers = await times(20, () => fund(key));
  assert.deepEqual(new Set(answers.map(({ text }) => text)), new Set(['{"success":true,"data":{"balance":"1.00"}}']));
  assertError(await fund(newKey()), 409, "payment_reused");
  assert.equal(await balance(stack, key), "1.00");
  await stack.assertBooks("1.00");
});

test("a key that no longer works takes no money, and its successor does", async (t) => {
  const [stack, wallet] = [await startStack(t), await chain.fundedWallet("5.00")];
  const fund = async (key) =>
    stack.call({ amount: "1.00" }, { path: CREDITS, payment: await stack.sign(wallet, { price: "1.00" }), key });
  const old = await create(stack, "--name", "ada", "--balance", "2");
  const next = (await stack.cli("keys", "rotate", "ada")).trim();
  assertError(await fund(old), 401, "unauthorized");
  assert.equal((await fund(next)).body.data.balance, "3.00");
  await stack.cli("keys", "edit", "ada", "--expires", "2020-01-01");
  assertError(await fund(next), 401, "unauthorized", /expired/);
  await stack.assertBooks("1.00");
});

test("a nonce spent before we tried it buys no credit, until the operator says that it paid", async (t) => {
  const [stack, wallet, key] = [await startStack(t, { rpc: false }), await chain.fundedWallet("5.00"), newKey()];
  const order = [{ amount: "1.00" }, { path: CREDITS, key, payment: await stack.sign(wallet, { price: "1.00" }) }];
  let transaction;
  stack.fault("settle", async ({ proceed }) => {
    ({ transaction } = await proceed());
    return proceed();
  });
  assertError(await stack.call(...order), 503, "settlement_pending", /operator/);
  assert.equal(await balance(stack, key), undefined);
  const [{ id, state }] = await stack.json("ledger", "unsettled");
  assert.equal(state, "contested");
  await assert.rejects(stack.cli("ledger", "resolve", id, "--paid", "0x12"), /transaction/);
  await stack.cli("ledger", "resolve", id, "--paid", transaction);
  await assert.rejects(stack.cli("ledger", "resolve", id, "--unpaid"), /is settled/);
  assert.equal((await stack.call(...order)).body.data.balance, "1.00");
  await stack.assertBooks("1.00");
});

test("a key never overdraws, on two servers at once", async (t) => {
  const stack = await startStack(t);
  const [key, servers, request] = [
    await create(stack, "--balance", "1.05"),
    [stack.server, await stack.start()],
    job(),
  ];
  const answers = await times(40, (i) => stack.call(request, { key, server: servers[i % 2] }));
  assert.equal(new Set(answers.filter(({ status }) => status === 200).map(({ text }) => text)).size, 10);
  const refusals = answers.filter(({ status }) => status !== 200);
  for (const refusal of refusals) assertError(refusal, 402, "insufficient_credit");
  assert.equal(refusals.length, 30);
  assert.equal(await balance(stack, key), "0.05");
});

test("a key pays once for a retried call, and not for one that a crash lost", async (t) => {
  const stack = await startStack(t);
  const key = await create(stack, "--balance", "1.00");
  const held = (left) => until("the price is held", async () => (await balance(stack, key)) === left);

  const [named, headers] = [job(), { "idempotency-key": '"order-1"' }];
  const answers = await times(10, () => stack.call(named, { key, headers }));
  assert.equal(new Set([...answers, await stack.call(named, { key, headers })].map(({ text }) => text)).size, 1);
  assertError(await stack.call(job(), { key, headers }), 409, "payment_reused");

  const [left, caller] = [job("time.sleep(4)"), new AbortController()];
  const call = assert.rejects(stack.call(left, { key, signal: caller.signal }));
  await held("0.80");
  caller.abort();
  await call;
  await until("it is charged", async () => (await stack.json("ledger")).total.keyCalls === 2);
  assert.equal((await stack.call(left, { key })).headers.get("tollbox-replayed"), "true");

  const lost = assert.rejects(stack.call(job("time.sleep(9)"), { key }));
  await held("0.70");
  await Promise.all([stack.server.stop("SIGKILL"), lost]);
  await stack.start();
  await until("the price is given back", async () => (await balance(stack, key)) === "0.80");
});

test("a server can take keys alone, which are stored hashed, limited and revoked", async (t) => {
  const stack = await startStack(t, { sells: false, flags: ["--require-key"] });
  const key = await create(stack, "--name", "grader", "--rate", "2");
  const refused = await stack.call(job());
  assertError(refused, 401, "unauthorized", /Bearer/);
  assert.equal(refused.headers.get("www-authenticate"), "Bearer");
  assert.deepEqual(
    (await times(2, () => stack.call(job(), { key }))).map(({ status }) => status),
    [200, 200],
  );
  const limited = await stack.call(job(), { key });
  assertError(limited, 429, "rate_limited", /2 calls a minute/);
  assert.ok(Number(limited.headers.get("retry-after")) > 5);

  const other = await create(stack);
  writeFileSync(join(stack.dataDir, "a.py"), "print('hello')");
  assert.equal(
    await stack.cli("run", join(stack.dataDir, "a.py"), "--server", stack.server.url, "--api-key", other),
    "hello\n",
  );
  for (const file of readdirSync(stack.dataDir).filter((name) => name.startsWith("ledger"))) {
    assert.ok(!readFileSync(join(stack.dataDir, file)).includes(key.slice(4)), file);
  }
  assert.ok(!stack.server.output().includes(key));

  await stack.cli("keys", "revoke", "grader");
  await stack.cli("keys", "revoke", other);
  assertError(await stack.call(job(), { key: other }), 401, "unauthorized");
  assert.deepEqual(
    (await stack.json("keys", "list")).map(({ name, revoked }) => [name, Boolean(revoked)]),
    [
      ["grader", true],
      [null, true],
    ],
  );
});

test("a receipt proves this answer to this request, offline", async (t) => {
  const [stack, wallet, request] = [await startStack(t), await chain.fundedWallet("1.00"), JSON.stringify(job())];
  const answer = await stack.buy(wallet, request);
  const [receipt, jwks] = [answer.headers.get("tollbox-receipt"), await stack.get("/.well-known/jwks.json")];
  await stack.server.stop();

  const [header, claims, signature] = receipt.split(".");
  const key = createPublicKey({ format: "jwk", key: jwks.body.keys.find(({ kid }) => kid === decode(header).kid) });
  assert.ok(verify(null, Buffer.from(`${header}.${claims}`), key, Buffer.from(signature, "base64url")));
  const sha256 = (text) => createHash("sha256").update(text).digest("hex");
  const { route, requestSha256, responseSha256, transaction } = decode(claims);
  assert.deepEqual([route, requestSha256, responseSha256], [EXECUTE, sha256(request), sha256(answer.text)]);
  assert.equal(transaction, decode(answer.headers.get("payment-response")).transaction);

  function check(receipt, files) {
    const flags = Object.entries({ jwks: jwks.text, ...files }).flatMap(([name, content]) => {
      writeFileSync(join(stack.dataDir, name), content);
      return [`--${name}`, join(stack.dataDir, name)];
    });
    return stack.cli("ledger", "verify-receipt", receipt, ...flags);
  }
  assert.match(
    await check(receipt, { request, response: answer.text }),
    /Valid; checked the signature, request, response/,
  );
  await assert.rejects(check(receipt, { response: `${answer.text} ` }), {
    code: 1,
    stdout: /not, byte for byte, the response/,
  });
  const altered = Buffer.from(JSON.stringify({ ...decode(claims), route: "/verify" })).toString("base64url");
  await assert.rejects(check(`${header}.${altered}.${signature}`), { code: 1, stdout: /altered/ });
});
