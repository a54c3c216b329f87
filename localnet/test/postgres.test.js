// What is particular to a ledger in PostgreSQL. on-postgres/ runs other files on it too.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { startPostgres } from "../src/services.js";
import { makeCertificates } from "./certificates.js";
import { dataOf, openSession } from "./session-support.js";
import { assertError, chain, job, startStack, run, until } from "./support.js";

test("a database that crashes mid-call and comes back loses no payment", async (t) => {
  const [stack, wallet] = [await startStack(t, { store: "postgres" }), await chain.fundedWallet("1.00")];
  const order = async (request) => [request, { payment: await stack.sign(wallet) }];
  const [earlier, later, caught] = await Promise.all([job(), job(), job("time.sleep(1)")].map(order));
  const bought = await stack.call(...earlier);
  const midRun = stack.retry(...caught);
  await until("the job starts", async () => (await stack.runs()) === 2);
  await stack.database.stop("SIGQUIT");
  await until("its result cannot be stored", () => stack.server.output().includes("sales are paused"));
  assertError(await stack.call(...later), 503, "payment_unavailable", /cannot be reached/);
  assertError(await stack.get("/ready"), 503, "payment_unavailable");

  await stack.database.start();
  assert.equal((await midRun).status, 200);
  assert.equal((await stack.retry(...later)).status, 200);
  assert.equal((await stack.call(...earlier)).text, bought.text);
  await stack.assertBooks("0.30");
  assert.ok(!stack.server.output().includes(new URL(stack.database.url).password));
});

test("a SQLite store moves over whole, once, and only while nothing uses either", async (t) => {
  const [stack, database] = [await startStack(t, { store: "sqlite", start: false }), await startPostgres()];
  t.after(database.remove);
  const stored = (name) => readFileSync(new URL(`stored/${name}`, import.meta.url), "utf8");
  const script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
  const restore = () => run("python3", ["-c", script, join(stack.dataDir, "ledger.sqlite"), stored("format-1.sql")]);
  const more = ["--database-url", database.url];
  const move = () => stack.json("ledger", "move", ...more);
  await restore();
  await assert.rejects(stack.cli("ledger", ...more), /there is no ledger in that database/);
  await stack.start();
  const submit = async (source_code, key) => {
    const { token } = (await stack.call({ language_id: 71, source_code }, { key, path: "/submissions?wait=true" }))
      .body;
    return async () => (await stack.get(`/submissions/${token}`, { key })).body.stdout;
  };
  const grader = (await stack.cli("keys", "create")).trim();
  const earlier = await submit("print(1)", grader);
  const session = await openSession(stack, { files: [{ name: "a", content: "moved" }] }, { key: grader });
  const snapshot = dataOf(await session.post("snapshot", {})).id;
  dataOf(await session.post("pause", { keepMemory: false }));
  await assert.rejects(move(), /stop the server that uses it/);
  await stack.server.stop();
  await stack.start({ more });
  await assert.rejects(move(), /a server is using the database/);
  await stack.server.stop();

  const books = (...more) =>
    Promise.all([["ledger"], ["ledger", "export"], ["keys", "list"]].map((words) => stack.json(...words, ...more)));
  const before = await books();
  assert.ok((await move()).moved.entries > 0);
  assert.deepEqual(await books(...more), before);
  await assert.rejects(stack.start(), /was moved to PostgreSQL/);
  await restore();
  await assert.rejects(move(), /two stores cannot be merged/);

  await stack.start({ more });
  const { request, payment, answer, receipt, key } = JSON.parse(stored("format-1.json"));
  const again = await stack.call(request, { payment });
  assert.deepEqual([again.text, again.headers.get("tollbox-receipt")], [answer, receipt]);
  assert.equal((await stack.call(job(), { key })).status, 200);
  assert.equal((await stack.get("/api/credits", { key })).body.data.balance, "0.30");
  const later = await submit("print(2)", grader);
  assert.deepEqual([await earlier(), await later()], ["1\n", "2\n"]);
  dataOf(await session.post("resume", {}));
  for (const restored of [session, await openSession(stack, { snapshot }, { key: grader })])
    assert.equal(await restored.shell("cat a"), "moved");
  await assert.rejects(stack.cli("ledger", "backup", join(stack.dataDir, "copy"), ...more), /pg_dump/);
  await run("psql", [database.url, "-c", "UPDATE tollbox.formats SET version = 1000"]);
  await assert.rejects(stack.start({ more }), /a newer tollbox wrote it/);
});

test("TLS to the database is verified", async (t) => {
  const [stack, { ca, cert, key }] = [await startStack(t, { store: "sqlite", start: false }), makeCertificates(t)];
  const database = await startPostgres(["ssl=on", `ssl_cert_file=${cert}`, `ssl_key_file=${key}`, `ssl_ca_file=${ca}`]);
  t.after(database.remove);
  const start = (url) => stack.start({ more: ["--database-url", url] });
  const secure = `${database.url}?sslmode=verify-full&sslrootcert=${ca}`;
  await assert.rejects(start(`${database.url}?sslmode=require`), /UnknownIssuer/);
  await assert.rejects(start(secure.replace("127.0.0.1", "localhost")), /not valid for name/);
  await assert.rejects(start(secure.replace(/:\w+@/, ":wrong@")), /password authentication failed/);
  await start(`${secure}&sslcert=${cert}&sslkey=${key}`);
  const ours =
    "SELECT DISTINCT ssl, client_dn FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name";
  assert.equal((await run("psql", [database.url, "-Atc", `${ours} = 'tollbox'`])).stdout, "t|/CN=tollbox\n");
});

test("a self-signed certificate and libpq's parameters work as they do in psql", async (t) => {
  const [stack, { ca, selfSigned }] = [await startStack(t, { store: "sqlite", start: false }), makeCertificates(t)];
  const database = await startPostgres([
    "ssl=on",
    `ssl_cert_file=${selfSigned.cert}`,
    `ssl_key_file=${selfSigned.key}`,
  ]);
  t.after(database.remove);
  const succeeds = (command) => command.then(Boolean, () => false);
  const trusted = `sslrootcert=${selfSigned.cert}`;
  for (const [host, query, works] of [
    ["localhost", `sslmode=verify-full&${trusted}`, true],
    ["127.0.0.1", `sslmode=verify-ca&${trusted}&ssl_min_protocol_version=TLSv1.3`, true],
    ["127.0.0.1", `sslmode=verify-full&${trusted}`, false],
    ["localhost", `sslmode=verify-ca&sslrootcert=${ca}`, false],
    ["localhost", `sslmode=verify-ca&sslrootcert=${makeCertificates(t).selfSigned.cert}`, false],
    ["127.0.0.1", "target_session_attrs=primary&keepalives_count=3&gssencmode=disable&client_encoding=UTF8", true],
    ["127.0.0.1", "target_session_attrs=standby", false],
  ]) {
    const url = `${database.url.replace("127.0.0.1", host)}?${query}`;
    const [ours, libpqs] = [stack.cli("keys", "create", "--database-url", url), run("psql", [url, "-c", "SELECT 1"])];
    assert.deepEqual(await Promise.all([ours, libpqs].map(succeeds)), [works, works], query);
  }
});
