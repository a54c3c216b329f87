import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { Client } from "tollbox";
import { chain, job, settleAndHangUp, startStack } from "../../../localnet/test/support.js";
import { lossy } from "./network.js";

const faults = () => [new TypeError("fetch failed"), new Response("<html>Bad Gateway</html>", { status: 502 })];

test("a wallet pays once for a call, whatever is lost, and never above its cap", async (t) => {
  const [stack, wallet] = [await startStack(t), await chain.fundedWallet("5.00")];
  const client = (options) => new Client({ url: stack.server.url, wallet, ...options });
  await assert.rejects(client({ wallet: undefined }).execute(job()), { code: "payment_required" });
  await assert.rejects(client({ maxPrice: 0.09 }).execute(job()), { code: "payment_refused" });
  await stack.assertBooks("0", 0);

  await client({ fetch: lossy(faults()) }).execute(job());
  await stack.assertBooks("0.10", 1);

  stack.fault("settle", settleAndHangUp);
  assert.equal((await client().execute(job(), { onOutput() {} })).status, "ok");
  await stack.assertBooks("0.20", 2);

  const lost = job();
  const { idempotencyKey } = await client({ fetch: lossy(faults()), maxRetries: 0 })
    .execute(lost)
    .catch((error) => error);
  assert.equal((await client().execute(lost, { idempotencyKey })).status, "ok");
  await stack.assertBooks("0.30", 3);
});

test("a key is funded once and debited once", async (t) => {
  const [stack, wallet] = [await startStack(t), await chain.fundedWallet("5.00")];
  const [url, apiKey] = [stack.server.url, randomUUID()];
  assert.equal((await new Client({ url, apiKey, wallet, fetch: lossy(faults()) }).buyCredits("1.50")).balance, "1.50");
  const box = new Client({ url, apiKey, fetch: lossy(faults()) });
  await box.execute(job());
  assert.deepEqual([(await box.credits()).balance, (await box.usage()).rows[0].calls], ["1.40", 1]);
  await stack.assertBooks("1.50");
});
