// A server that is killed at each step of a paid call.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { chain, job, never, refuse, startStack, units, until } from "./support.js";

// Each of these resolves when a call has reached its step.
const at = (endpoint, before) => (stack) =>
  new Promise((reached) => stack.fault(endpoint, (call) => Promise.resolve(before?.(call)).then(reached).then(never)));
const inRun = (number) => (stack) => until("the job starts", async () => (await stack.runs()) === number);
const settled = (stack) => until("it settles", async () => (await stack.states()).includes("settled"));

// A careful buyer retries with the same payment, and a stock client with a new one. Where only one is listed,
// crates/pay tries both, on a clock that it can move past the lease.
const STEPS = [
  { step: "reserved and being verified", reach: at("verify"), runs: 1, retries: ["the same"] },
  { step: "running", reach: inRun(1), runs: 2, retries: ["a new"] },
  { step: "stored, with the settlement not yet on the chain", reach: at("settle"), runs: 1, retries: ["the same"] },
  { step: "on the chain, with the answer not yet received", reach: at("settle", (call) => call.proceed()), runs: 1 },
  { step: "settled, with its caller gone", reach: settled, runs: 1, leaves: true },
  { step: "paid in advance and running", reach: inRun(2), runs: 3, isDistrusted: true, retries: ["a new"] },
];

describe("a server killed with SIGKILL charges once and delivers, after a restart", { concurrency: true }, () => {
  for (const { step, reach, runs, leaves, isDistrusted, retries = ["the same", "a new"] } of STEPS) {
    for (const retry of retries) {
      it(`${step}, and retried with ${retry} payment`, async (t) => {
        const [stack, wallet] = await Promise.all([startStack(t), chain.fundedWallet("1.00")]);
        if (isDistrusted) {
          stack.fault("settle", refuse("insufficient_funds"));
          await stack.buy(wallet);
        }
        const [payment, request, caller] = [await stack.sign(wallet), job("time.sleep(4)"), new AbortController()];
        const reached = reach(stack);
        const call = assert.rejects(stack.call(request, { payment, signal: caller.signal }));
        if (leaves) await inRun(1)(stack).then(() => caller.abort());
        await reached;
        await stack.server.stop("SIGKILL");
        await call;
        await stack.start();
        const answer = await stack.retry(request, { payment: retry === "a new" ? await stack.sign(wallet) : payment });
        assert.equal(answer.body.status, "ok", answer.text);
        assert.equal(await chain.balance(wallet.address), units("0.90"));
        await stack.assertBooks("0.10", runs);
      });
    }
  }
});
