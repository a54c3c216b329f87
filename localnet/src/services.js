// PostgreSQL and NATS from Debian's packages, each in a folder of its own and on a free loopback port.
import { createHash, createHmac, pbkdf2Sync, randomBytes } from "node:crypto";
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

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return port;
}

/**
 * A server that can be stopped, and started again on the same folder and port.
 * @param {(folder: string) => ReturnType<typeof startChild>} launch
 * @param {NodeJS.Signals} ending the signal that ends it without waiting for its clients
 */
async function startService(launch, ending) {
  const folder = mkdtempSync(join(tmpdir(), "tollbox-service-"));
  // PostgreSQL runs as a user of its own when we are root.
  chmodSync(folder, 0o711);
  let child = await launch(folder);
  return {
    pid: () => child.pid,
    stop: (signal = ending) => child.stop(signal),
    async start() {
      child = await launch(folder);
    },
    async remove() {
      await child.stop(ending);
      rmSync(folder, { recursive: true });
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
    (folder) => startChild([POSTGRES, join(folder, "data"), ...flags], /ready to accept connections/, env),
    "SIGINT",
  );
  return { ...service, url: `postgres://tollbox:${password}@127.0.0.1:${port}/postgres` };
}

/**
 * Has a user `gateway`, and users `worker-1` and up.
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
  const service = await startService((folder) => {
    const access = accountLimits ? { accounts: { limited: { jetstream: accountLimits, users } } } : { authorization: { users } };
    const config = { host: "127.0.0.1", port, jetstream: { store_dir: folder }, ...access, ...settings };
    writeFileSync(join(folder, "nats.conf"), JSON.stringify(config, null, 2), { mode: 0o600 });
    const env = { PATH: `${process.env.PATH}:/usr/sbin` };
    return startChild(["nats-server", "--config", join(folder, "nats.conf")], /Server is ready/, env);
  }, "SIGINT");
  /** @param {string} name */
  const url = (name) => `nats://${name}:${users.find(({ user }) => user === name)?.password}@127.0.0.1:${port}`;
  return { ...service, url };
}
