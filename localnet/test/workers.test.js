// Workers that come, go and die, and what NATS lets them see.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { symlinkSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import { startNats } from "../src/services.js";
import { TOOLCHAIN_CACHE } from "../src/toolchains.js";
import { startWorker } from "../src/tollbox.js";
import { makeCertificates } from "./certificates.js";
import { newNkey, newOperator } from "./credentials.js";
import { count, metric, startCluster, python } from "./cluster-support.js";
import { assertError, chain, hidePerl, startStack, sleep, times, until } from "./support.js";

const sleepJob = (seconds) =>
  python(`import time; time.sleep(${seconds}); print("woke")`, { limits: { timeoutMs: 60000 } });
const WOKE = "woke\n";
// The data folder in which scripts/test creates the environments.
const INSTALLED = process.env.TEST_DATA_DIR ?? fileURLToPath(new URL("../../target/tmp/data", import.meta.url));

/** Signs in to NATS as `url`'s user, sends `lines` of its protocol, and keeps all that comes back. */
async function sendToNats(t, url, lines) {
  const { username: user, password: pass, port } = new URL(url);
  const socket = connect(port, "127.0.0.1");
  t.after(() => socket.destroy());
  let received = "";
  socket.setEncoding("latin1").on("data", (text) => (received += text));
  await once(socket, "data");
  socket.write([`CONNECT ${JSON.stringify({ user, pass, verbose: false })}`, ...lines, "PING", ""].join("\r\n"));
  await until("NATS has read it all", () => received.includes("PONG"));
  return () => received;
}

describe("workers", { concurrency: 3 }, () => {
  it("that a job keeps killing are spared after three tries", async (t) => {
    const cluster = await startCluster(t, { workers: 4 });
    let { answer, worker } = await cluster.watch(() => cluster.stack.call(sleepJob(50)));
    for (const again of [true, true, false]) {
      const killed = worker.stop("SIGKILL");
      if (again) ({ worker } = await cluster.watch(() => killed));
    }
    assertError(await answer, 500, "internal");
    assert.equal(cluster.runs(), 3);
    assert.equal((await cluster.stack.call(sleepJob(0))).body.stdout, WOKE);
  });

  it("keep a long job through a restart of NATS, and a job that waited is queued again", async (t) => {
    const cluster = await startCluster(t, { gateways: 2 });
    const call = (seconds, index) => cluster.stack.call(sleepJob(seconds), { server: cluster.gateways[index] });
    const running = times(2, () => call(9, 0));
    await until("both slots are taken", () => cluster.runs() === 2);
    const waiting = call(0, 1);
    await until("the depth shows it", async () => (await metric(cluster.gateways[0], "tollbox_queue_depth")) === 1);
    await cluster.nats.stop("SIGKILL");
    await until("the gateway knows", async () => (await cluster.stack.get("/ready")).status === 503);
    assertError(await call(0, 1), 503, "overloaded", /queue cannot be reached/);
    await cluster.nats.start();
    for (const { body } of [...(await running), await waiting]) assert.equal(body.stdout, WOKE);
    assert.equal(cluster.runs(), 3);
  });

  it("get the jobs of the environments that they have, and a faulty project costs nothing", async (t) => {
    const { stack, nats, hasWorkers, runs } = await startCluster(t, { sells: true });
    const wallet = await chain.fundedWallet("1.00");
    const files = [{ name: "test_a.py", content: "def test_a(): assert 1" }];
    const buy = async (body) =>
      stack.call(body, { path: "/api/project", payment: await stack.sign(wallet, { price: "0.15" }) });
    assertError(await buy({ files }), 400, "unknown_environment");

    const equipped = await startWorker(nats.url("worker-6"), ["--data-dir", INSTALLED, "--slots", "1"]);
    t.after(() => equipped.stop());
    await hasWorkers(2);
    const { environments } = (await stack.get("/api/environments")).body.data;
    assert.ok(environments.find(({ name }) => name === "dev").packages.npm.jest);
    assertError(
      await buy({ files, patch: "--- a/b\n+++ b/b\n@@ -1 +1 @@\n-1\n+2\n" }),
      400,
      "invalid_request",
      /patch/,
    );
    const patch = "--- a/test_a.py\n+++ b/test_a.py\n@@ -0,0 +1 @@\n+import sklearn\n";
    const { data } = (await buy({ files, patch })).body;
    assert.deepEqual([data.failed, data.reason.split("The environment `data` has").length], [1, 2]);
    assert.equal(runs(), 0);
    await stack.assertBooks("0.15");
  });

  it("join, drain and leave, and the languages on offer follow", async (t) => {
    const cluster = await startCluster(t, { workers: 0 });
    const { stack } = cluster;
    const offered = async () => (await stack.get("/api/languages")).body.data.languages.map(({ name }) => name);
    assert.deepEqual(await offered(), []);
    assertError(await stack.call(sleepJob(0)), 503, "overloaded", /no worker is connected/);
    assertError(await stack.call({ language: "klingon", code: "" }), 400, "unknown_language");

    const dataDir = join(stack.dataDir, "no-perl");
    hidePerl(dataDir);
    symlinkSync(TOOLCHAIN_CACHE, join(dataDir, "cache"));
    const narrow = await startWorker(cluster.nats.url("worker-6"), ["--data-dir", dataDir, "--slots", "2"]);
    t.after(() => narrow.stop());
    await cluster.hasWorkers(1);
    const perl = (code) => stack.call({ language: "perl", code });
    assertError(await perl("print 1"), 400, "language_not_installed");

    const wide = await cluster.addWorker();
    await cluster.hasWorkers(2);
    assert.ok((await offered()).includes("perl"));
    for (const { body } of await times(8, () => perl("print 1"))) assert.equal(body.stdout, "1");

    const { answer } = await cluster.watch(() => perl("sleep 4; print 'finished'"));
    const drained = wide.stop();
    await cluster.hasWorkers(1);
    assert.ok(!(await offered()).includes("perl"));
    assert.equal((await stack.call(sleepJob(0))).body.stdout, WOKE);
    assert.equal((await answer).body.stdout, "finished");
    await drained;
    assert.equal(cluster.runs(), 9);

    // Its lane dies with it, so the gateway moves the job to the other.
    await narrow.stop();
    await cluster.addWorker();
    await cluster.hasWorkers(1);
    const moved = await cluster.watch(() => stack.call(sleepJob(2)));
    await moved.worker.stop("SIGKILL");
    const replacement = await startWorker(cluster.nats.url("worker-6"), ["--data-dir", dataDir]);
    t.after(() => replacement.stop());
    assert.equal((await stack.retry(sleepJob(0))).body.stdout, WOKE);
    assert.equal((await moved.answer).body.stdout, WOKE);
  });

  it("stop a job whose caller or gateway has gone, and end a stream when they die", async (t) => {
    const cluster = await startCluster(t, { gateways: 2 });
    const [[worker], caller] = [cluster.workers, new AbortController()];
    const running = (number) =>
      until(`${number} run`, async () => (await metric(worker, "tollbox_jobs_running")) === number);
    const stopped = (number) => until("it is stopped", () => count(worker, "no longer wants") === number);
    const left = assert.rejects(cluster.stack.call(sleepJob(59), { signal: caller.signal }));
    await running(1);
    caller.abort();
    await Promise.all([left, stopped(1), running(0)]);

    const orphan = assert.rejects(cluster.stack.call(sleepJob(59), { server: cluster.gateways[0] }));
    await running(1);
    await Promise.all([cluster.gateways[0].stop("SIGKILL"), orphan, stopped(2), running(0)]);

    const request = { method: "POST", headers: { accept: "text/event-stream" }, body: JSON.stringify(sleepJob(59)) };
    const streamed = fetch(`${cluster.gateways[1].url}/api/code/execute`, request).then((response) => response.text());
    await running(1);
    await worker.stop("SIGKILL");
    assert.match(await streamed, /event: error\ndata: .*worker was lost/);
  });

  it("cannot read another's results or jobs", async (t) => {
    const [{ stack, nats }, secret] = [await startCluster(t), randomUUID()];
    const subjects = [">", "tollbox.>", "tollbox.gateway.>", "tollbox.*.*.job.*", "tollbox.jobs.*", "_INBOX.>"];
    subjects.push("tollbox.worker.worker-1.>", "tollbox.worker.*.>", "tollbox.announce", "$JS.>");
    const requests = [
      "STREAM.MSG.GET.TOLLBOX",
      "CONSUMER.CREATE.TOLLBOX",
      "STREAM.CREATE.COPY",
      "STREAM.UPDATE.TOLLBOX",
    ];
    const received = await sendToNats(t, nats.url("worker-2"), [
      "SUB tollbox.worker.worker-2.> own",
      ...subjects.map((subject, index) => `SUB ${subject} ${index}`),
      ...requests.map((request) => `PUB $JS.API.${request} tollbox.worker.worker-2.reply 2\r\n{}`),
      "PUB tollbox.jobs.any 0\r\n",
    ]);
    const receivedByGateway = await sendToNats(t, nats.url("gateway"), ["SUB tollbox.gateway.> 1"]);
    assert.equal((await stack.call(python(`print("${secret}")`))).body.stdout, `${secret}\n`);
    await until("a user with the right hears the result", () => receivedByGateway().includes(secret));
    await sleep(200);
    assert.equal(received().split("Permissions Violation").length - 1, subjects.length + requests.length + 1);
    assert.doesNotMatch(received(), /^H?MSG /m);
  });

  it("get jobs within a NATS account's limits", async (t) => {
    const accountLimits = { max_ack_pending: 1000, max_mem: 20 << 20, max_bytes_required: true };
    const { stack, nats } = await startCluster(t, { settings: { accountLimits } });
    assert.equal((await stack.call(sleepJob(0), { signal: AbortSignal.timeout(30_000) })).body.stdout, WOKE);
    const ask = (api) => `PUB $JS.API.${api}.TOLLBOX tollbox.gateway.test 0\r\n`;
    const lines = ["SUB tollbox.gateway.test 1", ask("STREAM.INFO"), ask("CONSUMER.LIST")];
    const received = await sendToNats(t, nats.url("gateway"), lines);
    await until("NATS answers both", () => received().match(/^MSG /gm)?.length === 2);
    assert.match(received(), /"max_bytes":16777216\b/);
    assert.match(received(), /"max_ack_pending":1000\b/);
  });

  it("whose consumer NATS refuses make the gateway unready, and no job hangs", async (t) => {
    const cluster = await startCluster(t, { workers: 0, settings: { accountLimits: { max_consumers: 1 } } });
    const ask = async (api, body) => {
      const lines = ["SUB tollbox.gateway.test 1", `PUB $JS.API.${api} tollbox.gateway.test ${body.length}\r\n${body}`];
      const received = await sendToNats(t, cluster.nats.url("gateway"), lines);
      await until("NATS answers", () => received().includes("_response"));
      assert.doesNotMatch(received(), /"error"/);
    };
    const config = { durable_name: "other", ack_policy: "explicit", filter_subject: "tollbox.jobs.other" };
    await ask("CONSUMER.DURABLE.CREATE.TOLLBOX.other", JSON.stringify({ stream_name: "TOLLBOX", config }));
    await cluster.addWorker();
    await cluster.hasWorkers(1);
    const call = () => cluster.stack.call(sleepJob(0), { signal: AbortSignal.timeout(30_000) });
    assertError(await call(), 503, "overloaded", /cannot be set up/);
    assertError(await cluster.stack.get("/ready"), 503, "overloaded");
    assert.match(cluster.stack.server.output(), /maximum consumers/);
    await ask("CONSUMER.DELETE.TOLLBOX.other", "");
    await until("it is ready", async () => (await cluster.stack.get("/ready")).status === 200);
    assert.equal((await call()).body.stdout, WOKE);
  });

  it("sign in with a token, an NKey or a .creds file", async (t) => {
    const { dataDir } = await startStack(t, { start: false });
    const [user, operator, file] = [newNkey("user"), newOperator(), join(dataDir, "secret")];
    for (const [settings, token, text] of [
      [{ authorization: { token: "a/b@c" } }, "a%2Fb%40c@"],
      [{ authorization: { users: [{ nkey: user.id }] } }, "", `${user.seed}\n`],
      [{ ...operator.settings, authorization: undefined, jetstream: undefined }, "", operator.creds],
    ]) {
      const nats = await startNats(0, settings);
      t.after(nats.remove);
      const start = (token, ...more) =>
        startWorker(`nats://${token}${new URL(nats.url("gateway")).host}`, ["--data-dir", dataDir, "--cold", ...more]);
      await assert.rejects(start(""), /authorization violation/i);
      // As an editor on Windows saves it.
      if (text) writeFileSync(file, `\ufeff${text.replaceAll("\n", "\r\n")}`);
      await (await start(token, ...(text ? ["--queue-credentials", file] : []))).stop();
    }
  });

  it("and gateways reach NATS over verified TLS, and say what is wrong if they cannot", async (t) => {
    const { ca, cert, key } = makeCertificates(t);
    const settings = { tls: { cert_file: cert, key_file: key, ca_file: ca, verify: true } };
    const cluster = await startCluster(t, { gateways: 0, workers: 0, settings });
    const [url, identity] = [cluster.nats.url("worker-1"), ["--queue-cert", cert, "--queue-key", key]];
    const secure = ["--queue-ca", ca, ...identity];
    const refused = (url, flags, words) =>
      assert.rejects(
        startWorker(url, ["--data-dir", cluster.stack.dataDir, ...flags]),
        ({ message }) => assert.match(message, words) ?? !message.includes("hunter2"),
      );
    await refused(url, identity, /UnknownIssuer/);
    await refused(url.replace(/:\w+@/, ":hunter2@"), secure, /authorization violation/i);
    await refused("nats://me:hunter2@127.0.0.1:port", [], /must look like/);
    await refused(url, ["--allow-weak-limits"], /for your own code/);
    await Promise.all([cluster.addWorker(secure), cluster.addGateway(secure)]);
    assert.equal((await cluster.stack.retry(sleepJob(0))).body.stdout, WOKE);
  });
});
