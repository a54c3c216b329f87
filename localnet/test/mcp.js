// x402's MCP transport. These run with clients.test.js, to share its chain.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { validateDiscoveryExtension, validateDiscoveryExtensionSpec } from "@x402/extensions/bazaar";
import { BINARY, ENV } from "../src/tollbox.js";
import { chain, job, startStack, refuse, run, times, until } from "./support.js";

const local = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

async function runCode(stack, args, payment, options) {
  const params = { name: "run_code", arguments: args, _meta: { "x402/payment": payment } };
  const message = { jsonrpc: "2.0", id: 1, method: "tools/call", params };
  return (await stack.call(message, { path: "/mcp", ...options })).body.result;
}

test("the stock MCP client pays at /mcp, and through `tollbox mcp --server`", async (t) => {
  const [stack, wallet] = await Promise.all([startStack(t), chain.fundedWallet("1.00")]);
  const args = JSON.stringify({ language: "python", code: "n = 1", tests: "assert n == 1" });
  const relay = [BINARY, "mcp", "--config", "/dev/null", "--server", stack.server.url];
  for (const server of [[`${stack.server.url}/mcp`], relay]) {
    const env = { ...ENV, PRIVATE_KEY: wallet.privateKey };
    const { stdout } = await run(local(".venv/bin/python"), [local("buy_tool.py"), "verify_code", args, ...server], {
      env,
    });
    const { structuredContent, _meta } = JSON.parse(stdout);
    const { success, payer, transaction } = _meta["x402/payment-response"];
    assert.deepEqual([structuredContent.verdict, success, payer], ["pass", true, wallet.address]);
    assert.equal((await chain.client.getTransactionReceipt({ hash: transaction })).status, "success");

    const receipt = _meta["tollbox/receipt"];
    const files = ["request", "response"].flatMap((name) => {
      writeFileSync(join(stack.dataDir, name), receipt[name]);
      return [`--${name}`, join(stack.dataDir, name)];
    });
    assert.ok((await stack.json("ledger", "verify-receipt", receipt.jws, ...files)).valid);
  }
  await stack.assertBooks("0.06", 2);
});

test("an unpaid tool call gets the challenge, and one payment buys one result", async (t) => {
  const [stack, wallet] = await Promise.all([startStack(t), chain.fundedWallet("1.00")]);
  const unpaid = await runCode(stack, {});
  const { x402Version, resource, accepts, extensions } = unpaid.structuredContent;
  assert.deepEqual(
    [unpaid.isError, x402Version, resource.url, accepts[0].amount],
    [true, 2, "mcp://tool/run_code", "100000"],
  );
  assert.deepEqual(JSON.parse(unpaid.content[0].text), unpaid.structuredContent);
  assert.match(resource.description, /^Run a program/);
  const { type, toolName, inputSchema } = extensions.bazaar.info.input;
  assert.deepEqual([type, toolName, inputSchema.required.toSorted()], ["mcp", "run_code", ["code", "language"]]);
  for (const validate of [validateDiscoveryExtension, validateDiscoveryExtensionSpec]) {
    assert.deepEqual(validate(extensions.bazaar), { valid: true });
  }

  const underpaid = await runCode(stack, job(), await stack.sign(wallet, { price: "0.03" }));
  assert.match(underpaid.structuredContent.error, /value_mismatch/);
  assert.match((await runCode(stack, job(), "junk")).content[0].text, /^invalid_payment: /);
  const [request, payment] = [job(), await stack.sign(wallet)];
  assert.match((await runCode(stack, { ...request, language: "?" }, payment)).content[0].text, /^unknown_language: /);
  await stack.assertBooks("0", 0);

  const copies = await times(5, () => runCode(stack, request, payment));
  assert.equal(new Set(copies.map((copy) => copy.structuredContent.stdout.trim())).size, 1);
  assert.match((await runCode(stack, job(), payment)).content[0].text, /^payment_reused: /);
  await stack.assertBooks("0.10", 1);

  // The result was delivered, so the same request with a new payment is a new purchase.
  const again = await runCode(stack, request, await stack.sign(wallet));
  assert.notEqual(again.structuredContent.stdout, copies[0].structuredContent.stdout);
  await stack.assertBooks("0.20", 2);
});

test("a tool's output is withheld if settling fails, and kept for a buyer who hangs up", async (t) => {
  const [stack, wallet, other] = await Promise.all([
    startStack(t),
    chain.fundedWallet("1.00"),
    chain.fundedWallet("1.00"),
  ]);
  stack.fault("settle", refuse("insufficient_funds"));
  const withheld = await runCode(stack, job(), await stack.sign(other));
  assert.deepEqual([withheld.isError, withheld._meta["x402/payment-response"].success], [true, false]);
  assert.doesNotMatch(JSON.stringify(withheld), /stdout/);

  const [request, caller, before] = [job("time.sleep(1)"), new AbortController(), await stack.runs()];
  const lost = assert.rejects(runCode(stack, request, await stack.sign(wallet), { signal: caller.signal }));
  await until("it runs", async () => (await stack.runs()) > before);
  caller.abort();
  await lost;
  assert.match((await runCode(stack, request, await stack.sign(wallet))).structuredContent.stdout, /^\w{16}\n$/);
  await stack.assertBooks("0.10", before + 1);
});
