// For the benchmark: starts NATS and PostgreSQL, prints where they are, and stops them when its input ends.
import { text } from "node:stream/consumers";
import { startNats, startPostgres } from "./src/services.js";

const WORKERS = 8;
const [nats, database] = [await startNats(WORKERS), await startPostgres()];
const workers = Array.from({ length: WORKERS }, (_, index) => nats.url(`worker-${index + 1}`));
const pids = { broker: nats.pid(), database: database.pid() };
console.log(JSON.stringify({ gateway: nats.url("gateway"), workers, database: database.url, pids }));
await text(process.stdin);
await Promise.all([nats.remove(), database.remove()]);
