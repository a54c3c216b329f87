// The seventh promise of docs/payments.md: 500 purchases through a failing facilitator and two crashes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { formatUnits, parseAbiItem } from "viem";
import { USDC } from "../src/chain.js";
import { chain, job, never, refuse, settleAndHangUp, sleep, startStack, times, units, until } from "./support.js";

test("the books balance", async (t) => {
  const stack = await startStack(t, { flags: ["--facilitator-timeout", "2s"] });
  const late = [];
  const faults = {
    verify: [({ response }) => never(response.destroy()), () => Promise.reject(new Error("a 500"))],
    settle: [
      ({ proceed }) => sleep(500).then(proceed),
      ({ response }) => never(response.destroy()),
      ({ proceed }) => never(late.push(sleep(2500).then(proceed))),
      ({ proceed }) => proceed().then(refuse("settlement_pending")),
      ({ proceed }) => proceed().then(refuse("invalid_transaction_state")),
      refuse("insufficient_funds"),
      settleAndHangUp,
    ],
  };
  // About one settlement in four, and one verification in fifteen, goes wrong.
  let seed = 402;
  stack.facilitator.handle = (call) => {
    seed = (seed * 48271) % 2147483647;
    return (faults[call.endpoint]?.[seed % 30] ?? call.proceed)(call);
  };

  const [wallets, purchases] = [await times(10, () => chain.fundedWallet("10.00")), []];
  const buying = times(10, async (buyer) => {
    for (let count = 0; count < 50; count++) {
      const [payment, request] = [await stack.sign(wallets[buyer]), job()];
      const { status } = await until("the call has an outcome", () =>
        stack.retry(request, { payment }).catch(() => false),
      );
      purchases.push({ nonce: payment.payload.authorization.nonce, status });
    }
  });
  for (const count of [150, 350]) {
    while (purchases.length < count) await Promise.race([buying, sleep(20)]);
    await stack.server.stop("SIGKILL");
    await until("the server starts again", () => stack.start().catch(() => false));
  }
  await buying;
  await Promise.all(late);

  const event = parseAbiItem("event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce)");
  const args = { authorizer: wallets.map(({ address }) => address) };
  const paid = (await chain.client.getLogs({ address: USDC, event, args, fromBlock: 0n })).map((log) => log.args.nonce);
  const noncesOf = (wanted) => purchases.filter(({ status }) => status === wanted).map(({ nonce }) => nonce);
  assert.deepEqual(noncesOf(200).sort(), paid.sort(), "those who paid, and no others, got their results");
  assert.equal(noncesOf(200).length + noncesOf(402).length, 500);
  assert.ok(paid.length > 400 && paid.length < 500, `${paid.length} were paid`);
  await stack.assertBooks(formatUnits(BigInt(paid.length) * units("0.10"), 6));
  t.diagnostic(`${paid.length} of 500 settled, in ${await stack.runs()} runs`);
});
