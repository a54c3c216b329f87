import type { LocalServer, LocalSettings } from "./local.js";
import { dollars, type Wallet } from "./payment.js";
import { Session } from "./session.js";
import { type Call, type CallOptions, type StreamOptions, Transport } from "./transport.js";
import type * as api from "./types.js";
import { encode, segment, unwrap } from "./wire.js";

export interface ClientOptions {
  /** By default TOLLBOX_SERVER, else this machine's port 8402. */
  url?: string;
  /** By default TOLLBOX_API_KEY. */
  apiKey?: string;
  /** Pays over x402 when the server asks. */
  wallet?: Wallet;
  /** The most that the wallet pays for one call, in dollars; 1 by default. */
  maxPrice?: string | number;
  /** 5 by default. */
  maxRetries?: number;
  fetch?: typeof fetch;
}

interface Results {
  verify: api.Verification;
  test: api.TestReport;
  project: api.ProjectReport;
}

/** What the method of a job's `type` returns. */
export type ResultOf<J> = J extends { type: keyof Results } ? Results[J["type"]] : api.Outcome;

/** Calls a tollbox server. It retries what is safe to retry, and no retry is charged for a second time. */
export class Client {
  readonly url: string;
  readonly #transport: Transport;
  #server?: LocalServer;

  constructor(options: ClientOptions = {}) {
    const env = typeof process === "undefined" ? {} : process.env;
    const url = (options.url || env.TOLLBOX_SERVER || "127.0.0.1:8402").trim();
    this.url = new URL(url.includes("://") ? url : `http://${url}`).href.replace(/\/+$/, "");
    const { wallet, maxPrice = 1, maxRetries = 5, fetch = globalThis.fetch } = options;
    const apiKey = (options.apiKey ?? env.TOLLBOX_API_KEY ?? "").trim();
    this.#transport = new Transport({ url: this.url, apiKey, wallet, maxPrice, maxRetries, fetch });
  }

  /** Starts a server for this client alone. `settings` are those of `tollbox serve`, as in `{ slots: 8 }`. */
  static async local(settings: LocalSettings = {}): Promise<Client> {
    const server = await (await import("./local.js")).startLocalServer(settings);
    const client = new Client({ url: server.url, apiKey: "local" });
    client.#server = server;
    client.#transport.onFailure = () => server.check();
    return client;
  }

  /** Stops a local server. Any other client holds nothing. */
  async close(): Promise<void> {
    await this.#server?.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Runs a program. */
  execute(job: api.ExecuteRequest, options?: StreamOptions): Promise<api.Outcome> {
    return this.#post("api/code/execute", job, options);
  }

  /** Runs a program of several files. */
  multi(job: api.MultiRequest, options?: StreamOptions): Promise<api.Outcome> {
    return this.#post("api/multi", job, options);
  }

  /** Runs tests against code. */
  verify(job: api.VerifyRequest, options?: CallOptions): Promise<api.Verification> {
    return this.#post("verify", job, options);
  }

  /** Checks code against cases, or against a stored problem. */
  test(job: api.TestRequest, options?: CallOptions): Promise<api.TestReport> {
    return this.#post("api/test", job, options);
  }

  /** Compiles or parses code, and runs nothing. */
  check(job: api.CheckRequest, options?: CallOptions): Promise<api.Outcome> {
    return this.#post("api/check", job, options);
  }

  /** Runs a project's own tests. */
  project(job: api.ProjectRequest, options?: CallOptions): Promise<api.ProjectReport> {
    return this.#post("api/project", job, options);
  }

  /** Runs up to 1,000 jobs in one call. */
  async batch<const Jobs extends readonly api.Job[]>(
    jobs: Jobs,
    options?: CallOptions,
  ): Promise<{ -readonly [Index in keyof Jobs]: ResultOf<Jobs[Index]> }> {
    const results = jobs.length
      ? (await this.#post<{ results: object[] }>("api/batch", { jobs }, options)).results
      : [];
    return results.map(unwrap) as never;
  }

  /** Stores tests once, for `test({ problem: id })`. */
  storeProblem(problem: api.ProblemRequest, options?: CallOptions): Promise<api.StoredProblem> {
    return this.#post("api/problems", problem, options);
  }

  problems(): Promise<api.Problem[]> {
    return this.#list("problems");
  }

  problem(id: string): Promise<api.Problem> {
    return this.#transport.data("GET", `api/problems/${segment(id)}`);
  }

  /** `submitters` are the ids of other keys, or `*` for anyone who knows the problem's id. */
  shareProblem(id: string, submitters: readonly string[]): Promise<api.Problem> {
    return this.#transport.data("PATCH", `api/problems/${segment(id)}`, { body: encode({ submitters }) });
  }

  async deleteProblem(id: string): Promise<void> {
    await this.#transport.data("DELETE", `api/problems/${segment(id)}`);
  }

  /** Opens a sandbox that keeps its files and variables. */
  async session(fields: api.SessionRequest = {}, options?: CallOptions): Promise<Session> {
    return this.attach((await this.#post<api.SessionTime>("api/sessions", fields, options)).id);
  }

  /** A session that is open already. */
  attach(id: string): Session {
    return new Session(this.#transport, id);
  }

  sessions(): Promise<api.SessionInfo[]> {
    return this.#list("sessions");
  }

  snapshots(): Promise<api.Snapshot[]> {
    return this.#list("snapshots");
  }

  async deleteSnapshot(id: string): Promise<void> {
    await this.#transport.data("DELETE", `api/snapshots/${segment(id)}`);
  }

  /** What can be run, and the server's limits. */
  languages(): Promise<api.Languages> {
    return this.#transport.data("GET", "api/languages");
  }

  environments(): Promise<api.Environment[]> {
    return this.#list("environments");
  }

  /** The API key's balance. */
  credits(): Promise<api.Credit> {
    return this.#transport.data("GET", "api/credits");
  }

  /** Funds the API key from the wallet. `amount`, in dollars, takes the place of `maxPrice`. */
  buyCredits(amount: string | number, options?: CallOptions): Promise<api.Credit> {
    return this.#post("api/credits", { amount: dollars(amount) }, { ...options, maxPrice: amount });
  }

  /** The API key's calls and their cost, by day in UTC. A day is written `2026-01-31`. */
  usage(firstDay = "", lastDay = ""): Promise<api.Usage> {
    return this.#transport.data("GET", `api/usage?${new URLSearchParams({ from: firstDay, to: lastDay })}`);
  }

  async #list<T>(name: string): Promise<T[]> {
    return (await this.#transport.data<Record<string, T[]>>("GET", `api/${name}`))[name] ?? [];
  }

  async #post<T>(path: string, fields: object, call?: Call): Promise<T> {
    return this.#transport.data("POST", path, { ...call, body: encode(fields) });
  }
}
