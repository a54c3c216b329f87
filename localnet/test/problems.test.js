// Stored problems in a cluster, and the surcharge for cases and limits.
import assert from "node:assert/strict";
import { test } from "node:test";
import { metric, python, startCluster } from "./cluster-support.js";
import { balanceOf, dataOf, newKey } from "./session-support.js";
import { assertError, chain, decode, units } from "./support.js";

const [PROBLEMS, TEST] = ["/api/problems", "/api/test"];
const ECHO = "import sys; print(sys.stdin.read())";
const cases = (count, more) => Array(count).fill({ stdin: "1", expected: "1", ...more });

test("a cluster that sells", async (t) => {
  const flags = ["--price", "case=0.0001,limits=0.01,check=0", "--included-cases", "2"];
  const { stack, gateways, workers, hasWorkers } = await startCluster(t, { gateways: 2, sells: true, flags });
  const [key, wallet] = await Promise.all([newKey(stack, "1.00"), chain.fundedWallet("1.00")]);
  for (const gateway of gateways) await hasWorkers(1, gateway);
  const long = "0123456\n".repeat(200_000);
  const tests = [{ stdin: long, expected: long, group: "a" }, ...cases(2, { group: "b", expected: "SECRET" })];
  const groups = { a: { score: 40 }, b: { score: 60 } };
  const stored = await stack.call({ tests, groups, submitters: ["*"] }, { path: PROBLEMS, key, server: gateways[0] });
  const submission = python(ECHO, { problem: dataOf(stored).id });

  await t.test("serves a problem through either gateway, and its worker fetches it once", async () => {
    const answers = await Promise.all(gateways.map((server) => stack.call(submission, { path: TEST, key, server })));
    for (const answer of answers) assert.deepEqual([dataOf(answer).score, dataOf(answer).maxScore], [40, 100]);
    assert.equal(await metric(workers[0], "tollbox_problem_fetches_total"), 1);
    assert.equal(await balanceOf(stack, key), "0.6998");
  });

  await t.test("runs an interactor on the worker", async () => {
    const interactor = python("print(1, flush=True); exit(int(input() != '2'))", { protocol: "testlib" });
    const answer = await stack.call(python("print(int(input()) + 1)", { interactor, tests: [{}] }), {
      path: TEST,
      key,
    });
    assert.equal(dataOf(answer).verdict, "pass");
  });

  await t.test("quotes the surcharge before anything runs, in every dialect", async () => {
    const job = { type: "test", ...submission };
    for (const [path, body, price] of [
      [TEST, python("", { tests: cases(2) }), "0.15"],
      [TEST, python("", { tests: cases(200) }), "0.1698"],
      [TEST, python("", { tests: cases(2, { limits: { timeoutMs: 10_001 } }) }), "0.17"],
      [TEST, python("", { tests: cases(1), timeMultipliers: { python: 3 } }), "0.17"],
      [TEST, "", "0.15"],
      ["/verify", python("", { tests: "", limits: { timeoutMs: 60_000, memoryMb: 1024 } }), "0.14"],
      ["/api/check", python("", { limits: { memoryMb: 513 } }), "0.01"],
      ["/api/batch", { jobs: [job, job] }, "0.3002"],
      ["/api/v2/execute", { language: "python", version: "*", files: [{ content: "" }], run_timeout: 20_000 }, "0.11"],
      ["/submissions", { language_id: 71, source_code: "1", number_of_runs: 3 }, "0.3001"],
      ["/run_code", python("", { run_timeout: 20 }), "0.11"],
    ]) {
      const challenge = (await stack.call(body, { path })).headers.get("payment-required");
      assert.equal(BigInt(decode(challenge).accepts[0].amount), units(price), `${path} ${JSON.stringify(body)}`);
    }
  });

  await t.test("takes just that from a wallet, which cannot read the problem or store one", async () => {
    const call = async (price) => stack.call(submission, { path: TEST, payment: await stack.sign(wallet, { price }) });
    assertError(await call("0.15"), 402, "payment_required");
    const answer = await call("0.1501");
    assert.equal(dataOf(answer).score, 40);
    assert.doesNotMatch(answer.text, /SECRET|0123456/);
    assert.equal(await stack.received(), units("0.1501"));
    assertError(await stack.call({ tests: cases(1) }, { path: PROBLEMS }), 401, "unauthorized");
  });
});
