// The tollbox binary under test: $TOLLBOX_BIN, else the workspace's debug build.
import { fileURLToPath } from "node:url";
import { startChild } from "./child.js";

export const BINARY = process.env.TOLLBOX_BIN ?? fileURLToPath(new URL("../../target/debug/tollbox", import.meta.url));

/** Our environment, less the settings of any real server on this machine. */
export const ENV = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(TOLLBOX|CDP|PAYAI)_/.test(name))),
  TOLLBOX_CONFIG: "/dev/null",
};

/**
 * The flags of a server that sells on the local chain.
 * @param {string} payTo
 * @param {{url: string}} facilitator
 */
export const sellingFlags = (payTo, facilitator) => [
  "--pay-to",
  payTo,
  "--network",
  "base-sepolia",
  "--facilitator",
  facilitator.url,
];

/**
 * Starts `tollbox serve` on a free port.
 * @param {string[]} flags
 * @param {{wrapper?: string[], env?: NodeJS.ProcessEnv}} [options] `wrapper` is a command that goes on to run it
 */
export async function startTollbox(flags, { wrapper = [], env = {} } = {}) {
  const command = [...wrapper, BINARY, "serve", "--listen", "127.0.0.1:0", ...flags];
  const server = await startChild(command, /listening on (http:\/\/[\d.:]+)\D.*Languages: /s, { ...ENV, ...env });
  return { ...server, url: String(server.match[1]) };
}

/**
 * Starts `tollbox worker`.
 * @param {string} queueUrl
 * @param {string[]} flags
 * @param {NodeJS.ProcessEnv} [env]
 */
export const startWorker = (queueUrl, flags, env = {}) =>
  startChild([BINARY, "worker", ...flags], /is taking jobs/, { ...ENV, ...env, TOLLBOX_QUEUE_URL: queueUrl });
