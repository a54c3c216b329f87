// PostgreSQL and NATS from Debian's packages, each in a directory of its own and on a free loopback port.
import { createHash, createHmac, pbkdf2Sync, randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startChild } from "./child.js";

const POSTGRES = fileURLToPath(new URL("../../scripts/postgres", import.meta.url));

/** What each role may do on NATS. docs/cluster.md explains it. */
const PERMISSIONS = {
  gateway: { publish: ["tollbox.>", "$JS.API.>"], subscribe: ["tollbox.gateway.>", "tollbox.announce"] },
  /** @param {string} name */
  worker: (name) => ({
    publish: ["tollbox.announce", "tollbox.gateway.*.job.*", "$JS.API.CONSUMER.MSG.NEXT.TOLLBOX.*", "$JS.ACK.>"],
    subscribe: [`tollbox.worker.${name}.>`],
  }),
};

/** Below the ports that the kernel gives out, one of which could be taken before a slow service binds it. */
export async function freePort() {
  for (;;) {
    const port = randomInt(10_000, 32_768);
    const server = createServer().listen(port, "127.0.0.1");
    if (!(await once(server, "listening").catch(() => undefined))) continue;
    await once(server.close(), "close");
    return port;
  }
}

/**
 * A server that can be stopped, and started again on the same directory and port.
 * @param {(directory: string) => ReturnType<typeof startChild>} launch
 * @param {NodeJS.Signals} stopSignal the signal that ends it without waiting for its clients
 */
async function startService(launch, stopSignal) {
  const directory = mkdtempSync(join(tmpdir(), "tollbox-service-"));
  // PostgreSQL runs as a user of its own when we are root.
  chmodSync(directory, 0o711);
  let child = await launch(directory);
  return {
    pid: () => child.pid,
    stop: (signal = stopSignal) => child.stop(signal),
    async start() {
      child = await launch(directory);
    },
    async remove() {
      await child.stop(stopSignal);
      rmSync(directory, { recursive: true });
    },
  };
}

/**
 * The password as PostgreSQL stores it, hashed in one round. A random one needs no more, and the usual 4,096 hold a
 * debug build up for so long, on each new connection, that its leases lapse.
 * @param {string} password
 */
function verifierOf(password) {
  const salt = randomBytes(16);
  const salted = pbkdf2Sync(password, salt, 1, 32, "sha256");
  /** @param {string} side */
  const key = (side) => createHmac("sha256", salted).update(`${side} Key`).digest();
  const stored = createHash("sha256").update(key("Client")).digest("base64");
  return `SCRAM-SHA-256$1:${salt.toString("base64")}$${stored}:${key("Server").toString("base64")}`;
}

/** @param {string[]} [settings] each as `name=value` */
export async function startPostgres(settings = []) {
  const [port, password] = [await freePort(), randomBytes(16).toString("hex")];
  const flags = ["listen_addresses=127.0.0.1", `port=${port}`, ...settings].flatMap((setting) => ["-c", setting]);
  const env = { PATH: process.env.PATH, PGPASSWORD: verifierOf(password) };
  const service = await startService(
    (directory) => startChild([POSTGRES, join(directory, "data"), ...flags], /ready to accept connections/, env),
    "SIGINT",
  );
  return { ...service, url: `postgres://tollbox:${password}@127.0.0.1:${port}/postgres` };
}

/**
 * Starts NATS, with a user `gateway`, and users `worker-1` and up.
 * @param {number} workers
 * @param {Record<string, unknown>} [settings] more of the server's configuration. `accountLimits` are JetStream's, for the users' account
 */
export async function startNats(workers, { accountLimits, ...settings } = {}) {
  const port = await freePort();
  const names = Array.from({ length: workers }, (_, index) => `worker-${index + 1}`);
  const users = [
    { user: "gateway", permissions: PERMISSIONS.gateway },
    ...names.map((user) => ({ user, permissions: PERMISSIONS.worker(user) })),
  ].map((user) => ({ ...user, password: randomBytes(16).toString("hex") }));
  const service = await startService((directory) => {
    const access = accountLimits
      ? { accounts: { limited: { jetstream: accountLimits, users } } }
      : { authorization: { users } };
    const config = { host: "127.0.0.1", port, jetstream: { store_dir: directory }, ...access, ...settings };
    writeFileSync(join(directory, "nats.conf"), JSON.stringify(config, null, 2), { mode: 0o600 });
    const env = { PATH: `${process.env.PATH}:/usr/sbin` };
    return startChild(["nats-server", "--config", join(directory, "nats.conf")], /Server is ready/, env);
  }, "SIGINT");
  /** @param {string} name */
  const url = (name) => `nats://${name}:${users.find(({ user }) => user === name)?.password}@127.0.0.1:${port}`;
  return { ...service, url };
}
