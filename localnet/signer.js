// For the benchmark: starts a chain and a facilitator, and prints the flags of a server that sells there.
// Then answers each PAYMENT-REQUIRED value on its input with the stock client's PAYMENT-SIGNATURE.
import { createInterface } from "node:readline";
import { decodePaymentRequiredHeader, encodePaymentSignatureHeader } from "@x402/core/http";
import { stockClient } from "./src/buyer.js";
import { newWallet, startChain } from "./src/chain.js";
import { startFacilitator } from "./src/facilitator.js";
import { sellingFlags } from "./src/tollbox.js";

const chain = await startChain();
const facilitator = await startFacilitator(chain);
const client = stockClient(await chain.fundedWallet("1000"));
console.log(sellingFlags(newWallet().address, facilitator).join(" "));
for await (const challenge of createInterface({ input: process.stdin })) {
  console.log(encodePaymentSignatureHeader(await client.createPaymentPayload(decodePaymentRequiredHeader(challenge))));
}
await Promise.all([facilitator.stop(), chain.stop()]);
