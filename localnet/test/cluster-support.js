// A cluster of real processes for one test, on a NATS server of its own.
import { startNats } from "../src/services.js";
import { startWorker } from "../src/tollbox.js";
import { startStack, times, until } from "./support.js";

const METRICS = ["--metrics-listen", "127.0.0.1:0"];

export const python = (code, more) => ({ language: "python", code, ...more });
export const count = (child, words) => child.output().split(words).length - 1;

export async function metric(child, name) {
  const [, address] = await until("it serves metrics", () => child.output().match(/serving metrics address=(\S+)/));
  const text = await (await fetch(`http://${address}/metrics`)).text();
  return Number(text.match(new RegExp(`^${name} (\\S+)$`, "m"))?.[1] ?? 0);
}

/** A stack (see support.js) whose servers are gateways. Its calls are free unless it `sells`. */
export async function startCluster(t, { gateways = 1, workers = 1, sells = false, flags = [], settings } = {}) {
  const stack = await startStack(t, { sells, flags, store: sells ? "postgres" : "sqlite", start: false });
  const nats = await startNats(6, settings);
  const cluster = {
    stack,
    nats,
    workers: [],
    gateways: [],

    async addWorker(flags = [], env = {}) {
      const own = ["--data-dir", stack.dataDir, "--slots", "2", "--log-level", "debug", ...METRICS];
      const place = cluster.workers.push(undefined);
      return (cluster.workers[place - 1] = await startWorker(nats.url(`worker-${place}`), [...own, ...flags], env));
    },

    /** With no PATH, it could find no toolchain if it looked. */
    async addGateway(more = []) {
      const env = { TOLLBOX_QUEUE_URL: nats.url("gateway"), PATH: "" };
      const gateway = await stack.start({ more: [...METRICS, ...more], env });
      cluster.gateways.push(gateway);
      return gateway;
    },

    hasWorkers: (number, gateway = stack.server) =>
      until(`the gateway has ${number} workers`, async () => (await metric(gateway, "tollbox_workers")) === number),

    /** The jobs that its workers have started. */
    runs: () => cluster.workers.reduce((sum, worker) => sum + count(worker, "running a job tries"), 0),

    /** Makes a call, and returns the worker that takes it and the answer to come. */
    async watch(call) {
      const before = cluster.workers.map((worker) => count(worker, "running a job tries"));
      const answer = call();
      const took = (worker, index) => count(worker, "running a job tries") > before[index];
      return { answer, worker: await until("a worker takes the job", () => cluster.workers.find(took)) };
    },
  };
  t.after(() => Promise.all(cluster.workers.map((worker) => worker?.stop())).then(nats.remove));
  await times(workers, () => cluster.addWorker());
  await times(gateways, () => cluster.addGateway());
  for (const gateway of cluster.gateways) await cluster.hasWorkers(workers, gateway);
  return cluster;
}
