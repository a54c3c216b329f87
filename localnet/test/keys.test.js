// API keys, credit and receipts.
import assert from "node:assert/strict";
import { createHash, createPublicKey, randomBytes, verify } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { payingFetch } from "../src/buyer.js";
import { assertError, chain, decode, EXECUTE, job, openShop, settleAndHangUp, times, until } from "./world.js";

const CREDITS = "/api/credits";
const newKey = () => randomBytes(16).toString("hex");
const balance = async (shop, key) => (await shop.get(CREDITS, { key })).body.data?.balance;
const create = async (shop, ...flags) => (await shop.cli("keys", "create", ...flags)).trim();

test("a buyer funds a made-up key, spends it, and carries on by wallet", async (t) => {
  const [shop, wallet, key] = [await openShop(t), await chain.fundedWallet("1.00"), newKey()];
  const post = (path, body) =>
    payingFetch(wallet)(shop.server.url + path, {
      method: "POST",
      headers: { authorization: `bearer ${key}` },
      body: JSON.stringify(body),
    });
  assertError(await shop.call(job(), { key }), 401, "unauthorized");
  assert.deepEqual(await (await post(CREDITS, { amount: "0.15" })).json(), {
    success: true,
    data: { balance: "0.15" },
  });
  assert.deepEqual((await (await post(CREDITS, { amount: 0.1 })).json()).data, { balance: "0.25" });

  assertError(await shop.call({ language: "klingon", code: "" }, { key }), 400, "unknown_language");
  for (const left of ["0.15", "0.05"]) {
    assert.equal((await post(EXECUTE, job())).status, 200);
    assert.equal(await balance(shop, key), left);
  }
  assertError(await shop.call(job(), { key }), 402, "insufficient_credit", /costs \$0\.10 .* holds \$0\.05/);
  assert.equal((await post(EXECUTE, job())).status, 200);
  await shop.assertBooks("0.35");
  const { total } = await shop.json("ledger");
  assert.deepEqual([total.keyCalls, total.creditSpent], [2, "0.20"]);
});

test("a payment for credit funds one key, once", async (t) => {
  const [shop, wallet, key] = [await openShop(t), await chain.fundedWallet("5.00"), newKey()];
  const [payment, request] = [await shop.sign(wallet, { price: "1.00" }), { amount: "1.00" }];
  const fund = (key, body = request) => shop.call(body, { path: CREDITS, payment, key });
  assertError(await fund(undefined), 401, "unauthorized");
  assertError(await fund("hunter2"), 400, "invalid_request", /128 random bits/);
  for (const amount of ["-1", "0", "1,00", null])
    assertError(await fund(key, { amount }), 400, "invalid_request", /amount/);
  assertError(await fund(key, { amount: "2.00" }), 402, "payment_required", /value_mismatch/);

  shop.fault("settle", settleAndHangUp);
  const answers = await times(20, () => fund(key));
  assert.deepEqual(new Set(answers.map(({ text }) => text)), new Set(['{"success":true,"data":{"balance":"1.00"}}']));
  assertError(await fund(newKey()), 409, "payment_reused");
  assert.equal(await balance(shop, key), "1.00");
  await shop.assertBooks("1.00");
});

test("a nonce spent before we tried it buys no credit, until the operator says that it paid", async (t) => {
  const [shop, wallet, key] = [await openShop(t, { rpc: false }), await chain.fundedWallet("5.00"), newKey()];
  const order = [{ amount: "1.00" }, { path: CREDITS, key, payment: await shop.sign(wallet, { price: "1.00" }) }];
  let transaction;
  shop.fault("settle", async ({ proceed }) => {
    ({ transaction } = await proceed());
    return proceed();
  });
  assertError(await shop.call(...order), 503, "settlement_pending", /operator/);
  assert.equal(await balance(shop, key), undefined);
  const [{ id, state }] = await shop.json("ledger", "unsettled");
  assert.equal(state, "contested");
  await assert.rejects(shop.cli("ledger", "resolve", id, "--paid", "0x12"), /transaction/);
  await shop.cli("ledger", "resolve", id, "--paid", transaction);
  await assert.rejects(shop.cli("ledger", "resolve", id, "--unpaid"), /is settled/);
  assert.equal((await shop.call(...order)).body.data.balance, "1.00");
  await shop.assertBooks("1.00");
});

test("a key never overdraws, on two servers at once", async (t) => {
  const shop = await openShop(t);
  const [key, servers, request] = [await create(shop, "--balance", "1.05"), [shop.server, await shop.start()], job()];
  const answers = await times(40, (i) => shop.call(request, { key, server: servers[i % 2] }));
  assert.equal(new Set(answers.filter(({ status }) => status === 200).map(({ text }) => text)).size, 10);
  const refusals = answers.filter(({ status }) => status !== 200);
  for (const refusal of refusals) assertError(refusal, 402, "insufficient_credit");
  assert.equal(refusals.length, 30);
  assert.equal(await balance(shop, key), "0.05");
});

test("a key pays once for a retried call, and not for one that a crash lost", async (t) => {
  const shop = await openShop(t);
  const key = await create(shop, "--balance", "1.00");
  const held = (left) => until("the price is held", async () => (await balance(shop, key)) === left);

  const [named, headers] = [job(), { "idempotency-key": '"order-1"' }];
  const answers = await times(10, () => shop.call(named, { key, headers }));
  assert.equal(new Set([...answers, await shop.call(named, { key, headers })].map(({ text }) => text)).size, 1);
  assertError(await shop.call(job(), { key, headers }), 409, "payment_reused");

  const [left, caller] = [job("time.sleep(4)"), new AbortController()];
  const call = assert.rejects(shop.call(left, { key, signal: caller.signal }));
  await held("0.80");
  caller.abort();
  await call;
  await until("it is charged", async () => (await shop.json("ledger")).total.keyCalls === 2);
  assert.equal((await shop.call(left, { key })).headers.get("tollbox-replayed"), "true");

  const lost = assert.rejects(shop.call(job("time.sleep(9)"), { key }));
  await held("0.70");
  await Promise.all([shop.server.stop("SIGKILL"), lost]);
  await shop.start();
  await until("the price is given back", async () => (await balance(shop, key)) === "0.80");
});

test("a server can take keys alone, which are stored hashed, limited and revoked", async (t) => {
  const shop = await openShop(t, { sells: false, flags: ["--require-key"] });
  const key = await create(shop, "--name", "grader", "--rate", "2");
  const refused = await shop.call(job());
  assertError(refused, 401, "unauthorized", /Bearer/);
  assert.equal(refused.headers.get("www-authenticate"), "Bearer");
  assert.deepEqual(
    (await times(2, () => shop.call(job(), { key }))).map(({ status }) => status),
    [200, 200],
  );
  const limited = await shop.call(job(), { key });
  assertError(limited, 429, "rate_limited", /2 calls a minute/);
  assert.ok(Number(limited.headers.get("retry-after")) > 5);

  const other = await create(shop);
  writeFileSync(join(shop.dataDir, "a.py"), "print('hello')");
  assert.equal(
    await shop.cli("run", join(shop.dataDir, "a.py"), "--server", shop.server.url, "--api-key", other),
    "hello\n",
  );
  for (const file of readdirSync(shop.dataDir).filter((name) => name.startsWith("ledger"))) {
    assert.ok(!readFileSync(join(shop.dataDir, file)).includes(key.slice(4)), file);
  }
  assert.ok(!shop.server.output().includes(key));

  await shop.cli("keys", "revoke", "grader");
  await shop.cli("keys", "revoke", other);
  assertError(await shop.call(job(), { key: other }), 401, "unauthorized");
  assert.deepEqual(
    (await shop.json("keys", "list")).map(({ name, revoked }) => [name, Boolean(revoked)]),
    [
      ["grader", true],
      [null, true],
    ],
  );
});

test("a receipt proves this answer to this request, offline", async (t) => {
  const [shop, wallet, request] = [await openShop(t), await chain.fundedWallet("1.00"), JSON.stringify(job())];
  const answer = await shop.buy(wallet, request);
  const [receipt, jwks] = [answer.headers.get("tollbox-receipt"), await shop.get("/.well-known/jwks.json")];
  await shop.server.stop();

  const [header, claims, signature] = receipt.split(".");
  const key = createPublicKey({ format: "jwk", key: jwks.body.keys.find(({ kid }) => kid === decode(header).kid) });
  assert.ok(verify(null, Buffer.from(`${header}.${claims}`), key, Buffer.from(signature, "base64url")));
  const sha256 = (text) => createHash("sha256").update(text).digest("hex");
  const { route, requestSha256, responseSha256, transaction } = decode(claims);
  assert.deepEqual([route, requestSha256, responseSha256], [EXECUTE, sha256(request), sha256(answer.text)]);
  assert.equal(transaction, decode(answer.headers.get("payment-response")).transaction);

  function check(receipt, files) {
    const flags = Object.entries({ jwks: jwks.text, ...files }).flatMap(([name, content]) => {
      writeFileSync(join(shop.dataDir, name), content);
      return [`--${name}`, join(shop.dataDir, name)];
    });
    return shop.cli("ledger", "verify-receipt", receipt, ...flags);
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
