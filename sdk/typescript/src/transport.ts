// Sends a call until it has an answer.
//
// A call keeps its body, its idempotency key and its payment through every attempt, and is signed for at most once. So
// the server can tell that the attempts are one call, and charges for it once.
import { TollboxError } from "./error.js";
import { pay, type Wallet } from "./payment.js";
import { decode, events } from "./wire.js";

export interface CallOptions {
  /** Aborting a paid job does not stop it, nor its charge. */
  signal?: AbortSignal;
  /** Makes this call a repeat of an earlier one. By default each call has its own. */
  idempotencyKey?: string;
}

export interface StreamOptions extends CallOptions {
  /** Is given each piece of output as it comes. */
  onOutput?: (stream: "stdout" | "stderr", text: string) => void;
}

export interface Call extends StreamOptions {
  body?: string | Uint8Array;
  /** False if a second run would do more than the first, as a cell's would. */
  isRepeatable?: boolean;
  /** In place of the client's. */
  maxPrice?: string | number;
}

export interface Settings {
  url: string;
  apiKey: string;
  wallet?: Wallet;
  maxPrice: string | number;
  maxRetries: number;
  fetch: typeof fetch;
}

interface Answer {
  headers: Headers;
  body: Uint8Array | string;
}

interface Failure {
  error: TollboxError;
  headers?: Headers;
}

/** The server has started nothing, or will answer a repeat from its ledger. */
const ASKS_FOR_RETRY = ["rate_limited", "overloaded", "payment_unavailable", "settlement_pending", "session_busy"];
const NEVER_SENT = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];
const LONGEST_PAUSE_MS = 60_000;
/** While money may have moved, a call is repeated for this long, however many retries that takes. */
const SETTLEMENT_MS = 120_000;

export class Transport {
  /** Throws if there is a better account of a failed connection. */
  onFailure?: () => void;
  readonly #settings: Settings;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  async data<T>(method: string, path: string, call: Call = {}): Promise<T> {
    return decode(text((await this.send(method, path, call)).body));
  }

  async send(method: string, path: string, call: Call = {}): Promise<Answer> {
    const { apiKey, wallet, maxPrice, maxRetries } = this.#settings;
    const headers = new Headers({ accept: call.onOutput ? "text/event-stream" : "application/json" });
    if (apiKey) headers.set("authorization", `Bearer ${apiKey}`);
    if (method === "POST") {
      headers.set("content-type", "application/json");
      headers.set("idempotency-key", call.idempotencyKey ?? crypto.randomUUID());
    }
    for (let retries = 0, pendingUntil = 0; ;) {
      const outcome = await this.#attempt(method, path, headers, call);
      if (!("error" in outcome)) return outcome;
      const challenge = outcome.headers?.get("payment-required");
      if (challenge && wallet && !headers.has("payment-signature")) {
        headers.set("payment-signature", await pay(wallet, challenge, call.maxPrice ?? maxPrice));
        continue;
      }
      const { error } = outcome;
      error.idempotencyKey = headers.get("idempotency-key") ?? undefined;
      if (error.code === "settlement_pending" && maxRetries > 0) pendingUntil ||= Date.now() + SETTLEMENT_MS;
      if (!mayRetry(error, call) || (retries >= maxRetries && Date.now() >= pendingUntil)) throw error;
      const backoff = 125 * 2 ** Math.min(++retries, 5) * (1 + Math.random());
      const asked = 1000 * Number(outcome.headers?.get("retry-after")) || 0;
      await sleep(Math.min(Math.max(backoff, asked), LONGEST_PAUSE_MS), call.signal);
    }
  }

  async #attempt(method: string, path: string, sent: Headers, call: Call): Promise<Answer | Failure> {
    const { url, fetch } = this.#settings;
    const { body, signal } = call;
    let isInCallback = false;
    try {
      // A redirect would take the payment to another host.
      const response = await fetch(`${url}/${path}`, { method, headers: sent, body, signal, redirect: "manual" });
      const { headers, status } = response;
      if (!response.body || !headers.get("content-type")?.startsWith("text/event-stream")) {
        const body = new Uint8Array(await response.arrayBuffer());
        return response.ok ? { headers, body } : { headers, error: refusal(text(body), status) };
      }
      let last: Answer | Failure | undefined;
      for await (const [name, data] of events(response.body)) {
        if (name === "result") last = { headers, body: data };
        else if (name === "error") last = { error: refusal(data) };
        else if (name === "stdout" || name === "stderr") {
          // Another attempt would show the same output again, so it asks only for the result.
          sent.set("accept", "application/json");
          isInCallback = true;
          call.onOutput?.(name, decode<{ text: string }>(data).text);
          isInCallback = false;
        }
      }
      if (last) return last;
      throw new Error("the stream ended before its result");
    } catch (cause) {
      if (isInCallback || signal?.aborted) throw cause;
      this.onFailure?.();
      const why = ((cause as Error).cause as Error | undefined)?.message || String(cause);
      return { error: new TollboxError(`no answer from ${new URL(url).host}: ${why}`, "connection", { cause }) };
    }
  }
}

export const text = (body: Uint8Array | string): string =>
  typeof body === "string" ? body : new TextDecoder().decode(body);

function refusal(body: string, status?: number): TollboxError {
  try {
    const { error, code } = JSON.parse(body) as Record<string, unknown>;
    if (typeof error === "string" && typeof code === "string") return new TollboxError(error, code, { status });
  } catch {
    // A proxy's page of errors is not JSON.
  }
  return new TollboxError(`the server answered ${status}, and not as tollbox does`, "bad_answer", { status });
}

function mayRetry({ code, status, cause }: TollboxError, { isRepeatable = true }: Call): boolean {
  if (code === "connection") {
    return isRepeatable || NEVER_SENT.includes((cause as { cause?: { code?: string } }).cause?.code ?? "");
  }
  if (!isRepeatable) return status !== undefined && ["rate_limited", "session_busy"].includes(code);
  const isPassing = [...ASKS_FOR_RETRY, "internal"].includes(code) || [429, 502, 503, 504].includes(status ?? 0);
  return isPassing && code !== "too_many_sessions";
}

function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  return new Promise((resolve) => {
    // After an abort, the next attempt fails with the signal's own reason.
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener("abort", wake);
  });
}
