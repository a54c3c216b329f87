// Start-up checks, facilitators of other kinds, and the books.
import assert from "node:assert/strict";
import { generateKeyPairSync, verify } from "node:crypto";
import { mkdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { USDC } from "../src/chain.js";
import { BINARY, ENV, startTollbox } from "../src/tollbox.js";
import { chain, decode, job, newWallet, startStack, refuse, run, times } from "./support.js";

test("start-up says what is wrong", async (t) => {
  const stack = await startStack(t, { store: "sqlite" });
  const { facilitator, payTo, dataDir } = stack;
  function start(changes) {
    const settings = {
      "pay-to": payTo,
      network: "base-sepolia",
      facilitator: facilitator.url,
      "data-dir": join(dataDir, "new"),
      ...changes,
    };
    return startTollbox(
      Object.entries(settings).flatMap(([name, value]) =>
        value === true ? [`--${name}`] : value ? [`--${name}`, value] : [],
      ),
    );
  }
  const { privateKey } = newWallet();
  await assert.rejects(
    start({ "pay-to": privateKey }),
    ({ message }) => /private key/.test(message) && !message.includes(privateKey),
  );
  await stack.buy(await chain.fundedWallet("1.00"));
  for (const [changes, fault] of [
    [{ "pay-to": USDC.replace("7e", "7E") }, /checksum/],
    [{ "pay-to": payTo.slice(0, -1) }, /40 hexadecimal digits/],
    [{ "pay-to": USDC }, /is lost/],
    [{ "pay-to": null }, /--facilitator needs --pay-to/],
    [{ network: "base" }, /does not settle the exact scheme on base \(eip155:8453\)/],
    [{ network: "base", "data-dir": dataDir }, /holds payments on base-sepolia/],
    [{ network: "solana" }, /neither base nor base-sepolia/],
    [{ facilitator: stack.server.url }, /\/supported answers 404/],
    [{ "rpc-url": facilitator.url }, /--rpc-url cannot be used/],
    [{ price: "verify=0.0001" }, /at least 0\.001/],
    [{ price: "run=1" }, /not one of execute, multi/],
    [{ "keep-results": "24" }, /has a unit/],
    [{ "cdp-api-key-id": "id" }, /needs both/],
    [{ "allow-weak-limits": true }, /--allow-weak-limits/],
  ]) {
    await assert.rejects(start(changes), fault);
  }
  await facilitator.stop();
  await assert.rejects(start({}), /facilitator at http:\/\/127\.0\.0\.1:\d+ cannot be used: Connection refused/);
});

test("each request to a facilitator like Coinbase's has its own token", async (t) => {
  const [ed25519, p256] = [generateKeyPairSync("ed25519"), generateKeyPairSync("ec", { namedCurve: "P-256" })];
  const { d, x } = ed25519.privateKey.export({ format: "jwk" });
  for (const [algorithm, key, secret] of [
    [
      "EdDSA",
      ed25519.publicKey,
      Buffer.concat([d, x].map((part) => Buffer.from(part, "base64url"))).toString("base64"),
    ],
    ["ES256", p256.publicKey, p256.privateKey.export({ format: "pem", type: "sec1" }).replaceAll("\n", "\\n")],
    ["ES256", p256.publicKey, p256.privateKey.export({ format: "pem", type: "pkcs8" })],
  ]) {
    const [stack, nonces] = [await startStack(t, { start: false }), new Set()];
    stack.facilitator.url += "/platform/v2/x402";
    stack.facilitator.handle = async ({ request, response, proceed }) => {
      const [header, claims, signature] = request.headers.authorization?.replace("Bearer ", "").split(".") ?? [];
      response.statusCode = header ? 200 : 401;
      if (!header) return {};
      const signed = [
        Buffer.from(`${header}.${claims}`),
        { key, dsaEncoding: "ieee-p1363" },
        Buffer.from(signature, "base64url"),
      ];
      assert.ok(verify(algorithm === "ES256" ? "sha256" : null, ...signed));
      const [{ alg, kid, nonce }, { sub, iss, uris, nbf, exp }] = [decode(header), decode(claims)];
      assert.deepEqual([alg, kid, sub, iss, exp - nbf], [algorithm, "key-id", "key-id", "cdp", 120]);
      assert.deepEqual(uris, [`${request.method} ${request.headers.host}${request.url}`]);
      nonces.add(nonce);
      return proceed();
    };
    await assert.rejects(stack.start(), /401 Unauthorized.*; Coinbase's needs a valid CDP_API_KEY_ID/);
    await stack.start({ env: { CDP_API_KEY_ID: "key-id", CDP_API_KEY_SECRET: secret } });
    assert.equal((await stack.buy(await chain.fundedWallet("1.00"))).status, 200);
    assert.equal(nonces.size, 3);
  }
});

test("a facilitator hears its own version, and our terms and listing", async (t) => {
  const wallet = await chain.fundedWallet("1.00");
  for (const version of [1, 2]) {
    const [stack, received] = [await startStack(t, { start: false }), []];
    stack.fault("supported", async ({ proceed }) => ({
      kinds: (await proceed()).kinds.filter((kind) => kind.x402Version === version),
    }));
    stack.fault("settle", ({ body, proceed }) => proceed(received.push(body)));
    await stack.start();
    assert.equal(
      (await stack.call(job(), { payment: await stack.sign(wallet, { version: 3 - version }) })).status,
      200,
    );
    const [{ x402Version, paymentPayload, paymentRequirements }] = received;
    assert.deepEqual(
      [x402Version, paymentRequirements.payTo, Boolean(paymentPayload.extensions?.bazaar)],
      [version, stack.payTo, version === 2],
    );
  }
});

test("the ledger sums, exports and backs up beside a running server", async (t) => {
  const [stack, [alice, bob]] = await Promise.all([
    startStack(t, { store: "sqlite", rpc: false }),
    times(2, () => chain.fundedWallet("1.00")),
  ]);
  const [payment, request] = [await stack.sign(alice), job()];
  const bought = await stack.call(request, { payment });
  await stack.buy(bob);
  await stack.call(
    { ...job(), tests: "assert 1" },
    { path: "/verify", payment: await stack.sign(bob, { price: "0.03" }) },
  );
  // The ledger keeps a used nonce's reason just as the facilitator wrote it.
  stack.fault("settle", refuse('=HYPERLINK("x"),already used'));
  await stack.buy(bob);

  const sums = async (by) =>
    Object.fromEntries((await stack.json("ledger", "--by", by)).rows.map((row) => [row.group, row.received]));
  assert.deepEqual(await sums("route"), { "/api/code/execute": "0.20", "/verify": "0.03" });
  assert.deepEqual(await sums("payer"), { [alice.address]: "0.10", [bob.address]: "0.13" });
  assert.match(await stack.cli("ledger"), /^\d{4}-\d\d-\d\d .*^total +3 +\$0\.23 /ms);
  const lines = (await stack.cli("ledger", "export")).trimEnd().split("\n");
  assert.deepEqual([lines.length, lines[0]], [5, "id,time,state,route,payer,amount,network,nonce,transaction,reason"]);
  assert.ok(lines[4].endsWith(`,"'=HYPERLINK(""x""),already used"`), lines[4]);

  const restored = await startStack(t, { store: "sqlite", start: false });
  const copy = join(restored.dataDir, "ledger.sqlite");
  await stack.cli("ledger", "backup", copy);
  await assert.rejects(stack.cli("ledger", "backup", copy), /exists/);
  assert.deepEqual(
    [copy, join(stack.dataDir, "ledger.sqlite")].map((file) => statSync(file).mode & 0o777),
    [0o600, 0o600],
  );
  await restored.start();
  const again = await restored.call(request, { payment });
  assert.deepEqual(
    [again.text, again.headers.get("tollbox-receipt")],
    [bought.text, bought.headers.get("tollbox-receipt")],
  );

  const empty = join(stack.dataDir, "empty");
  mkdirSync(empty);
  await assert.rejects(run(BINARY, ["ledger", "--data-dir", empty], { env: ENV }), /there is no ledger at/);
});

test("a restored backup is reconciled with the chain", async (t) => {
  const [stack, wallet] = [await startStack(t, { store: "sqlite" }), await chain.fundedWallet("1.00")];
  const restored = await startStack(t, { store: "sqlite", start: false });
  await stack.buy(wallet);
  await stack.cli("ledger", "backup", join(restored.dataDir, "ledger.sqlite"));
  const [payment, request] = [await stack.sign(wallet), job()];
  await stack.call(request, { payment });

  const where = ["--pay-to", stack.payTo, "--network", "base-sepolia", "--rpc-url", chain.url];
  const reconcile = (store, ...flags) => store.json("ledger", "reconcile", "--since", "2020-01-01", ...where, ...flags);
  assert.deepEqual(await reconcile(stack), { agreed: 2, recorded: [], unrecorded: [], unconfirmed: [] });
  const { code, stdout } = await reconcile(restored).catch((error) => error);
  const [lost] = JSON.parse(stdout).unrecorded;
  assert.deepEqual([code, lost.payer, lost.nonce], [1, wallet.address, payment.payload.authorization.nonce]);
  assert.equal((await reconcile(restored, "--record")).recorded.length, 1);
  assert.equal((await reconcile(restored, "--record")).agreed, 2);
  assert.equal((await restored.json("ledger")).total.received, "0.20");

  // Its signature is public now, so it buys nothing.
  restored.payTo = stack.payTo;
  await restored.start();
  assert.deepEqual([(await restored.call(request, { payment })).status, await restored.runs()], [409, 0]);
});

test("a ledger of format 1 opens whole, and one from a later release is refused", async (t) => {
  const stack = await startStack(t, { store: "sqlite", start: false });
  const stored = (name) => readFileSync(new URL(`stored/${name}`, import.meta.url), "utf8");
  const script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
  const sql = (text) => run("python3", ["-c", script, join(stack.dataDir, "ledger.sqlite"), text]);
  await sql(stored("format-1.sql"));
  await stack.start();
  // The payment expired long ago, and was made to another wallet.
  const { request, payment, answer, receipt, key, total } = JSON.parse(stored("format-1.json"));
  const again = await stack.call(request, { payment });
  assert.deepEqual([again.text, again.headers.get("tollbox-receipt")], [answer, receipt]);
  assert.equal((await stack.get("/api/credits", { key })).body.data.balance, "0.40");
  assert.deepEqual((await stack.json("ledger")).total, total);
  await stack.server.stop();
  await sql("PRAGMA user_version = 1000");
  await assert.rejects(stack.start(), /a newer tollbox wrote it/);
});
