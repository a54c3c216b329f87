// A cluster of real processes for one test, on a NATS server of its own.
import { startNats } from "../src/services.js";
import { startWorker } from "../src/tollbox.js";
import { openShop, times, until } from "./world.js";

const METRICS = ["--metrics-listen", "127.0.0.1:0"];

export const python = (code, more) => ({ language: "python", code, ...more });
export const count = (child, words) => child.output().split(words).length - 1;

export async function metric(child, name) {
  const [, address] = await until("it serves metrics", () => child.output().match(/serving metrics address=(\S+)/));
  const text = await (await fetch(`http://${address}/metrics`)).text();
  return Number(text.match(new RegExp(`^${name} (\\S+)$`, "m"))?.[1] ?? 0);
}

/** A shop whose servers are gateways. Its calls are free unless it `sells`. */
export async function openFleet(t, { gateways = 1, workers = 1, sells = false, flags = [], settings } = {}) {
  const shop = await openShop(t, { sells, flags, store: sells ? "postgres" : "sqlite", start: false });
  const nats = await startNats(6, settings);
  const fleet = {
    shop,
    nats,
    workers: [],
    gateways: [],

    async addWorker(flags = [], env = {}) {
      const own = ["--data-dir", shop.dataDir, "--slots", "2", "--log-level", "debug", ...METRICS];
      const place = fleet.workers.push(undefined);
      return (fleet.workers[place - 1] = await startWorker(nats.url(`worker-${place}`), [...own, ...flags], env));
    },

    /** With no PATH, it could find no toolchain if it looked. */
    async addGateway(more = []) {
      const env = { TOLLBOX_QUEUE_URL: nats.url("gateway"), PATH: "" };
      const gateway = await shop.start({ more: [...METRICS, ...more], env });
      fleet.gateways.push(gateway);
      return gateway;
    },

    hasWorkers: (number, gateway = shop.server) =>
      until(`the gateway has ${number} workers`, async () => (await metric(gateway, "tollbox_workers")) === number),

    /** The jobs that its workers have started. */
    runs: () => fleet.workers.reduce((sum, worker) => sum + count(worker, "running a job tries"), 0),

    /** Makes a call, and returns the worker that takes it and the answer to come. */
    async watch(call) {
      const before = fleet.workers.map((worker) => count(worker, "running a job tries"));
      const answer = call();
      const took = (worker, index) => count(worker, "running a job tries") > before[index];
      return { answer, worker: await until("a worker takes the job", () => fleet.workers.find(took)) };
    },
  };
  t.after(() => Promise.all(fleet.workers.map((worker) => worker?.stop())).then(nats.remove));
  await times(workers, () => fleet.addWorker());
  await times(gateways, () => fleet.addGateway());
  for (const gateway of fleet.gateways) await fleet.hasWorkers(workers, gateway);
  return fleet;
}
