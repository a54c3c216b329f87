// The reference SDK's facilitator, served over HTTP on loopback.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { x402Facilitator } from "@x402/core/facilitator";
import { toFacilitatorEvmSigner } from "@x402/evm";
import { registerExactEvmScheme } from "@x402/evm/exact/facilitator";
import { NETWORK } from "./chain.js";

/**
 * @typedef {object} Call
 * @property {string} endpoint `verify`, `settle` or `supported`
 * @property {import("node:http").IncomingMessage} request
 * @property {import("node:http").ServerResponse} response for a fault to set a status on, or destroy
 * @property {any} body
 * @property {() => Promise<object>} proceed does what the real facilitator does
 */

/** @param {import("./chain.js").Chain} chain */
export async function startFacilitator({ client, submit }) {
  const wallet = /** @type {any} */ ({ ...client, address: client.account.address, writeContract: submit });
  const reference = new x402Facilitator();
  registerExactEvmScheme(reference, { signer: toFacilitatorEvmSigner(wallet), networks: NETWORK });

  /** @type {Record<string, (body: any) => Promise<object>>} */
  const endpoints = {
    verify: (body) => reference.verify(body.paymentPayload, body.paymentRequirements),
    settle: (body) => reference.settle(body.paymentPayload, body.paymentRequirements),
    supported: async () => reference.getSupported(),
  };

  const server = createServer(async (request, response) => {
    try {
      const endpoint = request.url?.split("/").at(-1) ?? "";
      const real = endpoints[endpoint];
      if (!real) return response.writeHead(404).end();
      const body = JSON.parse((await text(request)) || "null");
      facilitator.calls.push(endpoint);
      const answer = await facilitator.handle({ endpoint, request, response, body, proceed: () => real(body) });
      return response.setHeader("content-type", "application/json").end(JSON.stringify(answer));
    } catch (error) {
      return response.writeHead(500).end(JSON.stringify({ error: String(error) }));
    }
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());

  const facilitator = {
    url: `http://127.0.0.1:${port}`,
    /** The endpoints called so far. @type {string[]} */
    calls: [],
    /** Tests replace this to put in faults. @type {(call: Call) => Promise<object>} */
    handle: (call) => call.proceed(),
    async stop() {
      server.close().closeAllConnections();
    },
    async resume() {
      await once(server.listen(port, "127.0.0.1"), "listening");
    },
  };
  return facilitator;
}
