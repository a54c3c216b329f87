// Money in a cluster: two gateways and three workers, on NATS and PostgreSQL.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { formatUnits, parseAbiItem } from "viem";
import { USDC } from "../src/chain.js";
import { startCluster, python } from "./cluster-support.js";
import { chain, job, sleep, times, units, until } from "./support.js";

test("a cluster", async (t) => {
  const cluster = await startCluster(t, { gateways: 2, workers: 3, sells: true });
  const { stack, nats, gateways } = cluster;
  const newKey = async (balance) => (await stack.cli("keys", "create", "--balance", balance)).trim();
  const balance = async (key) => (await stack.get("/api/credits", { key })).body.data.balance;

  await t.test("makes one run and one transfer of a payment sent to both gateways at once", async () => {
    const [payment, request] = [await stack.sign(await chain.fundedWallet("1.00")), job("time.sleep(0.3)")];
    const answers = await times(10, (index) => stack.call(request, { payment, server: gateways[index % 2] }));
    assert.equal(answers[0].body.status, "ok", answers[0].text);
    assert.equal(new Set(answers.map(({ text, headers }) => text + headers.get("tollbox-receipt"))).size, 1);
    await stack.assertBooks("0.10");
    assert.equal(cluster.runs(), 1);
  });

  await t.test("never lets a balance spent from both go below zero", async () => {
    const key = await newKey("1.05");
    const answers = await times(40, (index) => stack.call(job(), { key, server: gateways[index % 2] }));
    assert.equal(answers.filter(({ status }) => status === 200).length, 10);
    assert.equal(answers.filter(({ body }) => body.code === "insufficient_credit").length, 30);
    assert.equal(await balance(key), "0.05");
  });

  await t.test("loses a worker, a gateway, NATS and PostgreSQL under paid load, and no money", async (t) => {
    const [wallets, key] = [await times(6, () => chain.fundedWallet("100.00")), await newKey("100.00")];
    const [nonces, errors] = [[], {}];
    let [buying, keyCalls, turn] = [true, 0, 0];

    /** Sends one request and one payment to each gateway in turn, dead ones too, until the right result comes. */
    async function buy(options) {
      const word = randomUUID();
      const request = python(`import time; time.sleep(0.3); print("${word}")`);
      const { body } = await until("a retry cures the error", async () => {
        const server = gateways[turn++ % gateways.length];
        const answer = await stack.call(request, { ...options, server }).catch(() => undefined);
        if (answer?.status === 200) return answer;
        assert.ok(!answer || answer.status === 503, answer?.text);
        const code = answer?.body.code ?? "no answer";
        errors[code] = (errors[code] ?? 0) + 1;
        return sleep(100);
      });
      assert.equal(body.stdout, `${word}\n`);
    }
    const buyOnKey = () => buy({ key, headers: { "idempotency-key": randomUUID() } }).then(() => keyCalls++);
    async function buyFrom(wallet) {
      const payment = await stack.sign(wallet);
      await buy({ payment });
      nonces.push(payment.payload.authorization.nonce);
    }
    const load = times(8, async (buyer) => {
      while (buying) await (wallets[buyer] ? buyFrom(wallets[buyer]) : buyOnKey());
    });
    const callsSucceed = () => {
      const goal = nonces.length + 12;
      return Promise.race([load, until("calls succeed", () => nonces.length >= goal)]);
    };
    /** Keeps a service down until a new call has met its absence. */
    async function crash(service, signal, code) {
      await service.stop(signal);
      await sleep(500);
      const [errorsBefore, bought] = [errors[code], buyOnKey()];
      await until(`a call gets ${code}`, () => errors[code] !== errorsBefore);
      await Promise.all([service.start(), bought]);
    }
    try {
      await callsSucceed();
      await (await cluster.watch(() => {})).worker.stop("SIGKILL");
      await callsSucceed();
      await gateways[0].stop("SIGKILL");
      await cluster.addGateway();
      await callsSucceed();
      await crash(nats, "SIGKILL", "overloaded");
      await callsSucceed();
      await crash(stack.database, "SIGQUIT", "payment_unavailable");
      await callsSucceed();
    } finally {
      buying = false;
    }
    await load;

    const event = parseAbiItem("event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce)");
    const args = { authorizer: wallets.map(({ address }) => address) };
    const transfers = await chain.client.getLogs({ address: USDC, event, args, fromBlock: 0n });
    assert.deepEqual(transfers.map((log) => log.args.nonce).sort(), nonces.sort());
    await stack.assertBooks(formatUnits(BigInt(nonces.length + 1) * units("0.10"), 6));
    const left = units("100.00") - BigInt(keyCalls) * units("0.10");
    await until("the key has paid once for each result", async () => units(await balance(key)) === left);
    t.diagnostic(`${nonces.length} payments and ${keyCalls} key calls, after ${JSON.stringify(errors)}`);
  });

  await t.test("finishes at one gateway a submission that another took in before it died", async () => {
    const [key, [, first, second]] = [await newKey("1.00"), gateways];
    const submission = { language_id: 71, source_code: "import time; time.sleep(1); print(42)" };
    const { token } = (await stack.call(submission, { key, path: "/submissions", server: first })).body;
    await first.stop("SIGKILL");
    const read = async () => (await stack.get(`/submissions/${token}`, { key, server: second })).body.stdout;
    assert.deepEqual([await until("it is finished", read), await balance(key)], ["42\n", "0.90"]);
  });
});
