// Sends jobs so that none is charged twice, or at a price that the page did not show.

import { loadPrices, Refusal, send } from "./api.js";

export class Purchases {
  /** @type {Record<string, string>} the prices that the page shows, by path */
  prices = {};
  /** @type {Map<string, string>} the idempotency key of each call that may have been charged and got no answer */
  #unanswered = new Map();

  /** @param {string} path */
  charges(path) {
    return Number(this.prices[path]) > 0;
  }

  /**
   * @param {import("./api.js").Job} job
   * @param {{key: string, signal: AbortSignal, listen: import("./api.js").Listener}} options
   */
  async send(job, options) {
    const shown = this.prices[job.path];
    this.prices = await loadPrices().catch((error) => {
      throw new Refusal("unreachable", `The server cannot be reached. ${error.message}`);
    });
    if (!this.charges(job.path)) return send(job, options);
    const call = [options.key, job.path, job.body].join("\n");
    const isRetry = this.#unanswered.has(call);
    if (this.prices[job.path] !== shown && !isRetry) {
      throw new Refusal("price_changed", `The price is now $${this.prices[job.path]}. Run again to pay it.`);
    }
    // `crypto.randomUUID` is missing on a page that came over plain HTTP.
    const idempotencyKey = this.#unanswered.get(call) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.#unanswered.set(call, idempotencyKey);
    try {
      const answer = await send(job, { ...options, idempotencyKey });
      this.#unanswered.delete(call);
      return answer;
    } catch (error) {
      // A refused retry says nothing of the first try, unless that one's result has expired.
      if (error instanceof Refusal && (!isRetry || error.code === "payment_reused")) this.#unanswered.delete(call);
      throw error;
    }
  }
}
