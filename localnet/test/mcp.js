// x402's MCP transport. These run with clients.test.js, to share its chain.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { validateDiscoveryExtension, validateDiscoveryExtensionSpec } from "@x402/extensions/bazaar";
import { BINARY, ENV } from "../src/tollbox.js";
import { chain, job, startStack, refuse, run, times, until } from "./support.js";

const local = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

const runCode = (stack, ...rest) => callTool(stack, "run_code", ...rest);

async function callTool(stack, name, args, payment, options) {
  const params = { name, arguments: args, _meta: { "x402/payment": payment } };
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
  // The challenge has a `stdout` too, in its example.
  assert.doesNotMatch(JSON.stringify(withheld), /stdout\W+[0-9a-f]{16}/);

  const [request, caller, before] = [job("time.sleep(1)"), new AbortController(), await stack.runs()];
  const lost = assert.rejects(runCode(stack, request, await stack.sign(wallet), { signal: caller.signal }));
  await until("it runs", async () => (await stack.runs()) > before);
  caller.abort();
  await lost;
  assert.match((await runCode(stack, request, await stack.sign(wallet))).structuredContent.stdout, /^\w{16}\n$/);
  await stack.assertBooks("0.10", before + 1);
});

/** As `callTool`, through `tollbox mcp --server`. */
async function startRelay(t, stack) {
  const child = spawn(BINARY, ["mcp", "--server", stack.server.url], { env: ENV, stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => child.kill());
  const lines = createInterface(child.stdout);
  let id = 0;
  async function ask(method, params) {
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: id++, method, params })}\n`);
    return JSON.parse((await once(lines, "line"))[0]).result;
  }
  const clientInfo = { name: "test", version: "1" };
  await ask("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
  child.stdin.write('{"jsonrpc":"2.0","method":"notifications/initialized"}\n');
  return (name, args, payment) => ask("tools/call", { name, arguments: args, _meta: { "x402/payment": payment } });
}

test("a wallet buys a session's time at /mcp and through `tollbox mcp --server`, and its calls are free", async (t) => {
  const [stack, wallet] = await Promise.all([startStack(t), chain.fundedWallet("1.00")]);
  const [direct, relay] = [(...call) => callTool(stack, ...call), await startRelay(t, stack)];
  assert.match((await relay("run_cell", { code: "1" })).content[0].text, /^payment_required: .*call start_session/);

  for (const call of [direct, relay]) {
    async function buy(name, args, price) {
      const { resource, accepts, extensions } = (await call(name, args)).structuredContent;
      assert.equal(Number(accepts[0].amount), price * 1e6);
      if (call === direct) {
        assert.equal(resource.url, `mcp://tool/${name}`);
        assert.deepEqual(validateDiscoveryExtension(extensions.bazaar), { valid: true });
      }
      const { structuredContent, _meta } = await call(name, args, await stack.sign(wallet, { price }));
      assert.equal(_meta["x402/payment-response"].success, true);
      const receipt = _meta["tollbox/receipt"];
      const request = join(stack.dataDir, "request");
      writeFileSync(request, receipt.request);
      assert.ok((await stack.json("ledger", "verify-receipt", receipt.jws, "--request", request)).valid);
      return structuredContent;
    }
    const { id: session } = await buy("start_session", { ttlSeconds: 120 }, "0.02");
    await buy("extend_session", { session, ttlSeconds: 60 }, "0.01");
    assert.equal((await call("run_command", { session, command: "echo 42" })).structuredContent.stdout, "42\n");
    assert.equal((await call("end_session", { session })).isError, false);
  }
  await stack.assertBooks("0.06");
});
