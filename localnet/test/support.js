// What the tests share: one chain for each file, and a facilitator, a seller and a real server for each test.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { authorizationTypes } from "@x402/evm";
import { toHex } from "viem";
import { CHAIN_ID, NETWORK, newWallet, startChain, USDC, units } from "../src/chain.js";
import { startFacilitator } from "../src/facilitator.js";
import { startPostgres } from "../src/services.js";
import { TOOLCHAIN_CACHE } from "../src/toolchains.js";
import { BINARY, ENV, sellingFlags, startTollbox } from "../src/tollbox.js";

export { newWallet, sleep, units };

export const EXECUTE = "/api/code/execute";
const STORE = process.env.TEST_STORE ?? "sqlite";
export function run(...command) {
  const running = promisify(execFile)(...command);
  running.child.stdin.end();
  return running;
}

export const chain = await startChain();
// The tests of a file share this server, each with a database of its own.
const sharedPostgres = STORE === "postgres" && (await startPostgres(["max_connections=300", "fsync=off"]));
after(() => Promise.all([chain.stop(), sharedPostgres && sharedPostgres.remove()]));

/** A test that asks for PostgreSQL by name gets a server of its own, which it may stop. */
async function startDatabase(store) {
  if (store === "postgres") return startPostgres();
  if (store || !sharedPostgres) return undefined;
  const name = `test_${randomBytes(8).toString("hex")}`;
  await run("psql", [sharedPostgres.url, "-c", `CREATE DATABASE ${name}`]);
  return { url: sharedPostgres.url.replace(/postgres$/, name) };
}

export const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64");
export const decode = (header) => JSON.parse(Buffer.from(header, "base64").toString());
export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
export const seconds = () => Math.floor(Date.now() / 1000);

/** A request unlike any other, whose output differs each time that it runs. */
export const job = (before = "") => ({
  language: "python",
  code: `# ${randomBytes(8).toString("hex")}\nimport os, time\n${before}\nprint(os.urandom(8).hex())`,
});

/** Waits for `look` to give something true, and returns that. */
export async function until(what, look) {
  // Some looks start a process, so a long wait must not make many.
  for (let deadline = Date.now() + 90_000, pause = 20; Date.now() < deadline; pause = Math.min(pause * 1.25, 200)) {
    const found = await look();
    if (found) return found;
    await sleep(pause);
  }
  assert.fail(`waited in vain until ${what}`);
}

/** In this data directory's catalogue, Perl becomes a program that no machine has. Returns the file that says so. */
export function hidePerl(dataDir) {
  const file = join(dataDir, "catalogue/perl.toml");
  mkdirSync(join(dataDir, "catalogue"), { recursive: true });
  writeFileSync(file, "title='Perl'\nextensions=['pl']\nmain=['a.pl']\nexample=''\nprogram='no'\nrun.command=['no']");
  return file;
}

export function assertError(answer, status, code, words = /./) {
  assert.deepEqual([answer.status, answer.body.code], [status, code], answer.text);
  assert.match(answer.body.error, words);
  assert.equal(answer.body.stdout, undefined);
  assert.equal(answer.headers.has("retry-after"), [429, 503].includes(status));
}

/**
 * Starts a facilitator and a tollbox server, with a ledger and a wallet of their own, and stops them after the test.
 * `store` is sqlite or postgres; a test that does not care takes $TEST_STORE.
 */
export async function startStack(t, { flags = [], rpc = true, sells = true, start = true, store } = {}) {
  const dataDir = mkdtempSync(join(tmpdir(), "tollbox-test-"));
  symlinkSync(TOOLCHAIN_CACHE, join(dataDir, "cache"));
  const facilitator = await startFacilitator(chain);
  const database = await startDatabase(store);
  const storage = database && { TOLLBOX_DATABASE_URL: database.url };
  const servers = [];
  t.after(async () => {
    await Promise.all([facilitator.stop(), ...servers.map((server) => server.stop())]);
    await database?.remove?.();
    rmSync(dataDir, { recursive: true });
  });

  const stack = {
    dataDir,
    database,
    facilitator,
    payTo: newWallet().address,

    /** Starts a server on the stack's ledger. Calls go to the newest, unless they name another. */
    async start({ more = [], ...options } = {}) {
      const money = sells ? [...sellingFlags(stack.payTo, facilitator), ...(rpc ? ["--rpc-url", chain.url] : [])] : [];
      stack.server = await startTollbox([...money, "--data-dir", dataDir, ...flags, ...more], {
        ...options,
        env: { ...storage, ...options.env },
      });
      servers.push(stack.server);
      return stack.server;
    },

    /** Signs a payment by hand, so that any part of it can be wrong. */
    async sign(wallet, { price = "0.10", version = 2, extensions, ...changes } = {}) {
      const authorization = {
        from: wallet.address,
        to: stack.payTo,
        value: String(units(price)),
        validAfter: "0",
        validBefore: String(seconds() + 300),
        nonce: toHex(randomBytes(32)),
        ...changes,
      };
      const domain = { name: "USDC", version: "2", chainId: CHAIN_ID, verifyingContract: USDC };
      const typed = { domain, types: authorizationTypes, primaryType: "TransferWithAuthorization" };
      const payload = { authorization, signature: await wallet.signTypedData({ ...typed, message: authorization }) };
      return version === 1
        ? { x402Version: 1, scheme: "exact", network: "base-sepolia", payload }
        : { x402Version: 2, accepted: { scheme: "exact", network: NETWORK, asset: USDC }, payload, extensions };
    },

    async call(body, { payment, key, path = EXECUTE, method, headers = {}, server = stack.server, signal } = {}) {
      const sent = { ...headers, ...(key && { authorization: `Bearer ${key}` }) };
      if (payment) sent[payment.x402Version === 1 ? "x-payment" : "payment-signature"] = encode(payment);
      const request =
        body === undefined
          ? { method }
          : { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body) };
      const response = await fetch(server.url + path, { ...request, headers: sent, signal });
      const text = await response.text();
      return { status: response.status, headers: response.headers, text, body: JSON.parse(text) };
    },

    get: (path, options) => stack.call(undefined, { path, ...options }),
    buy: async (wallet, body = job(), options = {}) =>
      stack.call(body, { payment: await stack.sign(wallet), ...options }),

    /** Calls as a careful buyer does: again, unchanged, after each 503. */
    retry: (body, options) =>
      until("the server stops answering 503", async () => {
        const answer = await stack.call(body, options);
        return answer.status !== 503 && answer;
      }),

    /** Has the facilitator's next `count` calls to `endpoint` go to `fault`. */
    fault(endpoint, fault, count = 1) {
      const usual = facilitator.handle;
      let left = count;
      facilitator.handle = (call) => (call.endpoint === endpoint && left-- > 0 ? fault(call) : usual(call));
    },

    /** The x402 jobs that its servers have started. */
    async runs() {
      // A log line and the answer after it reach us by different pipes.
      await sleep(100);
      return servers.reduce((sum, server) => sum + server.output().split("running a paid job").length - 1, 0);
    },

    received: () => chain.balance(stack.payTo),
    cli: async (...args) =>
      (await run(BINARY, [...args, "--data-dir", dataDir], { env: { ...ENV, ...storage } })).stdout,
    json: async (...args) => JSON.parse(await stack.cli(...args, "--json")),
    states: async () => (await stack.json("ledger", "export")).map((entry) => entry.state),

    /** Checks the chain, the ledger and, if given, the number of runs. */
    async assertBooks(dollars, runs) {
      const { total, unsettled } = await stack.json("ledger");
      assert.deepEqual(
        [await stack.received(), units(total.received), unsettled.payments],
        [units(dollars), units(dollars), 0],
      );
      if (runs !== undefined) assert.equal(await stack.runs(), runs);
    },
  };
  if (start) await stack.start();
  return stack;
}

export const never = () => new Promise(() => {});
export const refuse = (errorReason) => async () => ({ success: false, errorReason, transaction: "", network: "" });

/** A fault that answers with this status and body. */
export const answerWith = (status, body) => async (call) => {
  call.response.statusCode = status;
  return body;
};

/** The transfer lands, and the answer is lost. */
export async function settleAndHangUp({ proceed, response }) {
  await proceed();
  response.destroy();
  return never();
}
