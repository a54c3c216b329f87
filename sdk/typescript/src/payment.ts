// Signs x402 payments, with the protocol's own SDK.
import { TollboxError } from "./error.js";

/** An account of viem's, or anything else that signs EIP-712 data. */
export interface Wallet {
  readonly address: `0x${string}`;
  signTypedData(data: never): Promise<`0x${string}`>;
}

export const dollars = (amount: string | number): string => String(amount).trim().replace(/^\$/, "");

/** From the value of `Payment-Required` to that of `Payment-Signature`. Signing moves no money. */
export async function pay(wallet: Wallet, challenge: string, maxPrice: string | number): Promise<string> {
  try {
    const { x402Client } = await import("@x402/core/client");
    const { decodePaymentRequiredHeader, encodePaymentSignatureHeader } = await import("@x402/core/http");
    const { registerExactEvmScheme } = await import("@x402/evm/exact/client");
    const client = new x402Client().setSpendControls({ maxAmountPerPayment: `$${dollars(maxPrice)}` });
    registerExactEvmScheme(client, { signer: wallet });
    return encodePaymentSignatureHeader(await client.createPaymentPayload(decodePaymentRequiredHeader(challenge)));
  } catch (cause) {
    const isMissing = (cause as { code?: string }).code === "ERR_MODULE_NOT_FOUND";
    const why = isMissing ? "install @x402/core and @x402/evm" : `maxPrice is $${dollars(maxPrice)}: ${String(cause)}`;
    throw new TollboxError(`nothing was paid; ${why}`, "payment_refused", { status: 402, cause });
  }
}
