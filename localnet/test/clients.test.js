// Unmodified x402 clients and indexers against the real server.
import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { decodePaymentResponseHeader } from "@x402/fetch";
import { payingFetch } from "../src/buyer.js";
import { ENV } from "../src/tollbox.js";
import "./mcp.js";
import { assertError, chain, decode, EXECUTE, job, startStack, run, units, until } from "./support.js";

const local = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const PRICES = { [EXECUTE]: "0.10", "/api/multi": "0.15", "/verify": "0.03", "/api/test": "0.15" };

/** An answer, less what differs between runs and machines. */
const withoutVarying = (answer) =>
  JSON.parse(JSON.stringify(answer, (name, value) => (/Ms$|Kb$|^version$/.test(name) ? undefined : value)));

/** Buys each route's own advertised example, and expects the advertised answer. */
async function buysEveryRoute(t, buy) {
  const [stack, wallet] = await Promise.all([startStack(t), chain.fundedWallet("1.00")]);
  for (const [path, price] of Object.entries(PRICES)) {
    const { info } = decode((await stack.call("", { path })).headers.get("payment-required")).extensions.bazaar;
    const before = await stack.received();
    const answer = await buy(wallet, stack.server.url + path, JSON.stringify(info.input.body));
    assert.deepEqual(withoutVarying(answer), withoutVarying(info.output.example));
    assert.equal((await stack.received()) - before, units(price));
  }
  assert.equal(await chain.balance(wallet.address), units("0.57"));
  await stack.assertBooks("0.43", 4);
}

const withFetch = (transport, header, network) => async (wallet, url, body) => {
  const response = await payingFetch(wallet, transport)(url, { method: "POST", body });
  const settlement = decodePaymentResponseHeader(response.headers.get(header));
  assert.deepEqual([settlement.success, settlement.network, settlement.payer], [true, network, wallet.address]);
  assert.equal((await chain.client.getTransactionReceipt({ hash: settlement.transaction })).status, "success");
  return response.json();
};

test("@x402/fetch pays for every route as v2", (t) =>
  buysEveryRoute(t, withFetch(fetch, "payment-response", "eip155:84532")));

test("@x402/fetch pays for every route as v1", (t) => {
  // The client speaks v1 when it sees no v2 header.
  async function hidingV2(request) {
    const response = await fetch(request);
    const headers = [...response.headers].filter(([name]) => name !== "payment-required");
    return new Response(response.body, { status: response.status, headers });
  }
  return buysEveryRoute(t, withFetch(hidingV2, "x-payment-response", "base-sepolia"));
});

test("PyPI's x402 pays for every route", (t) =>
  buysEveryRoute(t, async (wallet, url, body) => {
    const env = { ...ENV, PRIVATE_KEY: wallet.privateKey };
    return JSON.parse((await run(local(".venv/bin/python"), [local("buy.py"), url, body], { env })).stdout);
  }));

test("a smart wallet's signature is left to the facilitator", async (t) => {
  const [stack, wallet, other] = [
    await startStack(t),
    await chain.fundedSmartWallet("1.00"),
    await chain.fundedSmartWallet("1.00"),
  ];
  assertError(
    await stack.call(job(), { payment: await stack.sign(other, { from: wallet.address }) }),
    402,
    "payment_required",
  );
  const response = await payingFetch(wallet)(stack.server.url + EXECUTE, {
    method: "POST",
    body: JSON.stringify(job()),
  });
  assert.equal(response.status, 200);
  await stack.assertBooks("0.10", 1);
});

test("a large request gets its 402, and then its answer", async (t) => {
  const [stack, wallet] = await Promise.all([startStack(t), chain.fundedWallet("1.00")]);
  const body = JSON.stringify({ language: "python", code: "print(len(input()))", stdin: "x".repeat(8e6) });
  const response = await payingFetch(wallet)(stack.server.url + EXECUTE, { method: "POST", body });
  assert.equal((await response.json()).stdout, "8000000\n");
});

test("a call that cannot start or finish within a client's 60 s is refused unpaid, and then settles first", async (t) => {
  const [stack, wallet] = await Promise.all([startStack(t, { flags: ["--slots", "1"] }), chain.fundedWallet("1.00")]);
  const post = (path, body) =>
    payingFetch(wallet)(stack.server.url + path, { method: "POST", body: JSON.stringify(body) });
  const fiftySeconds = {
    language: "python",
    code: "import time; time.sleep(5)",
    tests: Array(10).fill({ stdin: "", expected: "" }),
  };
  const long = post("/api/test", fiftySeconds);
  await until("the only slot is taken", () => stack.runs());
  assert.equal((await (await post(EXECUTE, job())).json()).code, "overloaded");
  assert.match((await (await long).json()).error, /did not finish .* not charged/);
  assert.deepEqual(await stack.states(), ["failed"]);

  const isDone = async () => {
    const answer = await (await post("/api/test", fiftySeconds)).json();
    assert.ok(answer.success || answer.code === "settlement_pending", JSON.stringify(answer));
    return answer.success;
  };
  await until("the cases have run to their end", isDone);
  await stack.assertBooks("0.15", 2);
});

test("the demo buys a run", async () => {
  const { stdout } = await run(process.execPath, [local("demo.js")]);
  assert.match(
    stdout,
    /402 payment required.*200 \{"stdout":"42\\n".*The buyer holds 4\.9 USDC, and the seller 0\.1\./s,
  );
});
