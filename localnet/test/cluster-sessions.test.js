// Sessions in a cluster of two gateways, and sessions whose host is killed.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { startCluster } from "./cluster-support.js";
import { balanceOf, dataOf, newKey, openSession, send, SESSIONS } from "./session-support.js";
import { assertError, chain, startStack, until } from "./support.js";

/** Opens a session on a new key and one from a wallet, each for five minutes. */
async function openDoomed(stack) {
  const [key, wallet] = await Promise.all([newKey(stack, "1.00"), chain.fundedWallet("1.00")]);
  const payment = await stack.sign(wallet, { price: "0.05" });
  return {
    stack,
    key,
    keyed: await openSession(stack, {}, { key }),
    bought: await openSession(stack, {}, { payment }),
  };
}

test("a session", async (t) => {
  const [cluster, alone] = await Promise.all([
    startCluster(t, { gateways: 2, sells: true }),
    startStack(t, { store: "sqlite" }),
  ]);
  const { stack, gateways, workers } = cluster;
  const [near, far] = gateways.map((server) => ({ server }));

  // A host is taken for dead only after 20 s, so these die first, and the other tests run meanwhile.
  const doomed = await Promise.all([stack, alone].map(openDoomed));
  const cutShort = doomed[0].keyed.post("exec", { command: "touch started; sleep 50" }, near);
  await until("the command runs", async () => (await doomed[0].keyed.shell("ls")).includes("started"));
  await Promise.all([workers[0].stop("SIGKILL"), alone.server.stop("SIGKILL")]);
  await Promise.all([alone.start(), cluster.addWorker()]);

  await t.test("whose worker dies breaks off its call with the reason", async () => {
    // The gateway may not yet know that the worker is gone for good.
    assert.match((await cutShort).body.error, /was lost|did not answer/);
  });

  for (const gateway of gateways) await cluster.hasWorkers(1, gateway);
  const key = await newKey(stack, "1.00");
  const session = await openSession(stack, {}, { key, ...near });
  const fetchFar = (path, { headers, ...options } = {}) =>
    fetch(far.server.url + path, { ...options, headers: { ...headers, authorization: `Bearer ${key}` } });

  await t.test("keeps its variables between gateways, and streams through either", async () => {
    dataOf(await session.post("run", { code: "x = 6" }, near));
    assert.equal(dataOf(await session.post("run", { code: "x * 7" }, far)).value, "42");

    // The cell cannot end until its first line has arrived.
    const code = "import os, time\nprint('early')\nwhile not os.path.exists('go'): time.sleep(0.02)\nx + 1";
    const request = { method: "POST", headers: { accept: "text/event-stream" }, body: JSON.stringify({ code }) };
    let events = "";
    for await (const text of (await fetchFar(`${session.path}/run`, request)).body.pipeThrough(
      new TextDecoderStream(),
    )) {
      events += text;
      if (events.includes("early")) await session.shell("touch go", near);
    }
    assert.match(events, /event: stdout\ndata: .*early[^]*"value":"7"/);
  });

  await t.test("takes and gives a large file, which a snapshot keeps", async () => {
    const content = randomBytes(3 << 20);
    assert.equal((await fetchFar(`${session.path}/files/large`, { method: "PUT", body: content })).status, 200);
    const snapshot = dataOf(await session.post("snapshot", {}, near)).id;
    const restored = await openSession(stack, { snapshot }, { key, ...far });
    const copy = await (await fetchFar(`${restored.path}/files/large`)).arrayBuffer();
    assert.ok(content.equals(Buffer.from(copy)));

    const stranger = { key: doomed[0].key };
    for (const gateway of [near, far]) {
      const listed = dataOf(await stack.get(SESSIONS, { key, ...gateway })).sessions.map(({ id }) => id);
      assert.deepEqual(listed, [session.id, restored.id]);
      assertError(await session.get({ ...stranger, ...gateway }), 404, "session_not_found");
    }
    assertError(await stack.call({ snapshot }, { path: SESSIONS, ...stranger }), 404, "snapshot_not_found");
    dataOf(await restored.delete(near));
  });

  await t.test("serves a port to its owner alone", async () => {
    const command = "echo served >page; python3 -m http.server 8000 --bind 127.0.0.1";
    dataOf(await session.post("exec", { command, background: true }, near));
    const visit = (headers) =>
      send(`${far.server.url}/page`, { headers: { host: `8000-${session.id}.localhost`, ...headers } });
    const token = { "x-access-token": dataOf(await session.get()).accessToken };
    await until("it listens", async () => (await visit(token)).status !== 502);
    assert.deepEqual(await visit(token), { status: 200, text: "served\n" });
    assert.equal((await visit({})).status, 404);
  });

  await t.test("whose worker or server was killed is refunded to a key, and resumed for a wallet", async () => {
    for (const { stack, key, keyed, bought } of doomed) {
      for (const lost of [keyed, bought]) assertError(await lost.post("run", { code: "1" }), 410, "session_lost");
      await until("the key has its time back", async () => (await balanceOf(stack, key)) !== "0.95");
      const resumed = await until("it can be resumed", async () => (await bought.post("resume", {})).body.data);
      assert.equal(Math.round((Date.parse(resumed.expiresAt) - Date.now()) / 60_000), 5);
      assert.equal(await bought.shell("echo again"), "again\n");
      assert.equal(await balanceOf(stack, key), "1.00");
      await stack.assertBooks("0.05");
    }
    assert.equal(dataOf(await session.post("run", { code: "x" })).value, "6");
  });
});
