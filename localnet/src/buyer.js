// The stock TypeScript client, set up as docs/buying.md shows.
import { registerExactEvmScheme } from "@x402/evm/exact/client";
import { wrapFetchWithPayment, x402Client } from "@x402/fetch";

/** @typedef {import("@x402/evm").ClientEvmSigner} Signer */

/** @param {Signer} signer */
export const stockClient = (signer) => registerExactEvmScheme(new x402Client(), { signer });

/**
 * A `fetch` that pays when it is asked to.
 * @param {Signer} signer
 * @param {typeof fetch} [transport]
 */
export const payingFetch = (signer, transport = fetch) => wrapFetchWithPayment(transport, stockClient(signer));
