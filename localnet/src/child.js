// Child processes that announce themselves, and never outlive us.
import { spawn } from "node:child_process";
import { once } from "node:events";

/** @type {Set<import("node:child_process").ChildProcess>} */
const running = new Set();
process.on("exit", () => {
  for (const child of running) child.kill();
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/**
 * Starts a program, and waits until it prints something that matches `ready`.
 * @param {string[]} command
 * @param {RegExp} ready
 * @param {NodeJS.ProcessEnv} [env]
 */
export async function startChild([program = "", ...args], ready, env = process.env) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"], env });
  running.add(child);
  const ended = once(child, "close").finally(() => running.delete(child));
  let output = "";
  /** @type {RegExpMatchArray} */
  const match = await new Promise((resolve, reject) => {
    let found = false;
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => {
        output += text;
        const match = found ? null : output.match(ready);
        if (match) resolve(match);
        found ||= Boolean(match);
      });
    }
    ended.then(() => reject(new Error(`${program} did not start:\n${output}`)), reject);
  });
  return {
    match,
    pid: child.pid,
    output: () => output,
    /** @param {NodeJS.Signals} [signal] */
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      await ended;
    },
  };
}
