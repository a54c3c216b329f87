// A whole cluster on loopback: NATS, PostgreSQL, two gateways and three workers. Arguments go to the workers.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { startNats, startPostgres } from "./src/services.js";
import { BINARY, ENV, startTollbox, startWorker } from "./src/tollbox.js";

const [nats, database] = [await startNats(4), await startPostgres()];
const parts = [];
for (const number of [1, 2, 3]) parts.push(await startWorker(nats.url(`worker-${number}`), process.argv.slice(2)));
const env = { TOLLBOX_QUEUE_URL: nats.url("gateway"), TOLLBOX_DATABASE_URL: database.url };
const gateways = await Promise.all([1, 2].map(() => startTollbox(["--require-key"], { env })));
const key = execFileSync(BINARY, ["keys", "create", "--balance", "100"], { env: { ...ENV, ...env }, stdio: "pipe" });

console.log(`Gateways: ${gateways.map(({ url, pid }) => `${url} (process ${pid})`).join(", ")}
Workers:  processes ${parts.map(({ pid }) => pid).join(", ")}

Run a job:
  curl ${gateways[0]?.url}/api/code/execute -H 'Authorization: Bearer ${String(key).trim()}' \\
    -d '{"language": "python", "code": "print(6 * 7)"}'
See the books:
  ${BINARY} ledger --database-url ${database.url}
Add a worker:
  ${BINARY} worker --queue-url ${nats.url("worker-4")}

Ctrl-C stops it all, and deletes its data.`);

await Promise.race(["SIGINT", "SIGTERM"].map((signal) => once(process.removeAllListeners(signal), signal)));
await Promise.all([...gateways, ...parts].map((part) => part.stop()));
await Promise.all([nats.remove(), database.remove()]);
