// A server of the client's own. It ends when its standard input does, so even a parent that is killed leaves none behind.
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { TollboxError } from "./error.js";

export type LocalSettings = Record<string, string | number | boolean | undefined>;

export interface LocalServer {
  url: string;
  /** Throws with the server's own words if it has ended. */
  check(): void;
  stop(): Promise<void>;
}

const LOG_KEPT = 4000;

export async function startLocalServer(settings: LocalSettings): Promise<LocalServer> {
  if (process.platform !== "linux") {
    throw failure("the sandbox needs Linux; run a server in WSL 2 or a virtual machine, and give Client its URL");
  }
  const flags = Object.entries(settings)
    .filter(([, value]) => value !== undefined && value !== false)
    .map(([name, value]) => `--${name.replace(/[A-Z]/g, "-$&").toLowerCase()}${value === true ? "" : `=${value}`}`);
  const child = spawn(process.env.TOLLBOX_BIN || "tollbox", ["embedded", "--log-level=warn", ...flags], {
    detached: true,
  });
  let log = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => (log = (log + text).slice(-LOG_KEPT)));
  const ended = once(child, "close").then(
    () => failure(log.trim() || "the local server has ended"),
    (error: Error) => failure(`cannot start tollbox, which must be on PATH or at TOLLBOX_BIN: ${error.message}`),
  );
  const started = await Promise.race([once(createInterface(child.stdout), "line"), ended]);
  if (started instanceof TollboxError) throw started;
  // A program that forgets to close its client can still exit.
  const handles = [child, ...([child.stdin, child.stdout, child.stderr] as Socket[])];
  handles.forEach((handle) => handle.unref());
  return {
    url: String(started[0]),
    check() {
      if (child.exitCode !== null || child.signalCode !== null)
        throw failure(log.trim() || "the local server has ended");
    },
    async stop() {
      handles.forEach((handle) => handle.ref());
      child.stdin.destroy();
      await ended;
    },
  };
}

const failure = (message: string): TollboxError => new TollboxError(message, "local_server");
