import { TollboxError } from "./error.js";
import { type Call, type CallOptions, type StreamOptions, text, type Transport } from "./transport.js";
import type { Cell, CellOptions, CommandOptions, FileInfo, Outcome, SessionInfo, SessionTime } from "./types.js";
import { decode, encode, segment } from "./wire.js";

const ENDED = ["session_not_found", "session_ended", "session_lost"];

/** A sandbox that keeps its files and variables. A cell or a command whose answer is lost is never run again. */
export class Session {
  readonly id: string;
  readonly #transport: Transport;
  readonly #path: string;

  constructor(transport: Transport, id: string) {
    this.id = id;
    this.#transport = transport;
    this.#path = `api/sessions/${segment(id)}`;
  }

  /** Runs a cell, as a notebook does; in Python by default. */
  run(code: string, options: CellOptions & StreamOptions = {}): Promise<Cell> {
    return this.#once("run", { code, ...options });
  }

  /** Runs a line of Bash. */
  exec(command: string, options: CommandOptions & StreamOptions = {}): Promise<Outcome> {
    return this.#once("exec", { command, ...options });
  }

  /** Starts a line of Bash in the background, and returns its process id. */
  async start(command: string, options: CommandOptions & CallOptions = {}): Promise<number> {
    return (await this.#once<{ pid: number }>("exec", { command, background: true, ...options })).pid;
  }

  async read(path: string): Promise<Uint8Array> {
    const { headers, body } = await this.#transport.send("GET", this.#file(path));
    if (!headers.has("content-disposition")) throw new TollboxError(`${path} is a folder`, "invalid_request");
    return body as Uint8Array;
  }

  write(path: string, content: string | Uint8Array): Promise<FileInfo> {
    return this.#transport.data("PUT", this.#file(path), { body: content });
  }

  async listdir(path = "."): Promise<FileInfo[]> {
    const { headers, body } = await this.#transport.send("GET", this.#file(path));
    if (headers.has("content-disposition")) throw new TollboxError(`${path} is not a folder`, "invalid_request");
    return decode<{ entries: FileInfo[] }>(text(body)).entries;
  }

  /** Deletes a file or a folder. */
  async remove(path: string): Promise<void> {
    await this.#transport.data("DELETE", this.#file(path));
  }

  /** Stores its files, and returns an id from which new sessions can start. */
  async snapshot(): Promise<string> {
    return (await this.#once<{ id: string }>("snapshot", {})).id;
  }

  extend(seconds: number, options?: CallOptions): Promise<SessionTime> {
    return this.#post("extend", { ttlSeconds: seconds }, options);
  }

  pause(fields: { keepMemory?: boolean } = {}): Promise<SessionInfo> {
    return this.#post("pause", fields);
  }

  resume(seconds?: number, options?: CallOptions): Promise<SessionTime> {
    return this.#post("resume", { ttlSeconds: seconds }, options);
  }

  info(): Promise<SessionInfo> {
    return this.#transport.data("GET", this.#path);
  }

  /** Ends it, unless it has ended already. */
  async delete(): Promise<void> {
    try {
      await this.#transport.data("DELETE", this.#path);
    } catch (error) {
      if (!(error instanceof TollboxError && ENDED.includes(error.code))) throw error;
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.delete();
  }

  #file(path: string): string {
    return `${this.#path}/files/${segment(path)}`;
  }

  async #post<T>(action: string, fields: object, call?: Call): Promise<T> {
    return this.#transport.data("POST", `${this.#path}/${action}`, { ...call, body: encode(fields) });
  }

  #once<T>(action: string, all: StreamOptions & Record<string, unknown>): Promise<T> {
    const { signal, onOutput, idempotencyKey, ...fields } = all;
    return this.#post(action, fields, { signal, onOutput, idempotencyKey, isRepeatable: false });
  }
}
