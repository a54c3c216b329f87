// Starts a chain, a facilitator and tollbox, all on loopback, and buys a run with play money.
// With --stay they keep running, to be tried by hand.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { decodePaymentResponseHeader } from "@x402/fetch";
import { formatUnits } from "viem";
import { payingFetch } from "./src/buyer.js";
import { newWallet, startChain } from "./src/chain.js";
import { startFacilitator } from "./src/facilitator.js";
import { TOOLCHAIN_CACHE } from "./src/toolchains.js";
import { BINARY, ENV, sellingFlags, startTollbox } from "./src/tollbox.js";

const dataDir = mkdtempSync(join(tmpdir(), "tollbox-demo-"));
process.on("exit", () => rmSync(dataDir, { recursive: true, force: true }));
symlinkSync(TOOLCHAIN_CACHE, join(dataDir, "cache"));

const chain = await startChain();
const facilitator = await startFacilitator(chain);
const [seller, buyer] = [newWallet(), await chain.fundedWallet("5.00")];
const server = await startTollbox([
  ...sellingFlags(seller.address, facilitator),
  "--rpc-url",
  chain.url,
  "--data-dir",
  dataDir,
]);
console.log(`chain        ${chain.url}\nfacilitator  ${facilitator.url}\ntollbox      ${server.url}\n`);

async function showBalances() {
  const [bought, sold] = await Promise.all([buyer, seller].map(({ address }) => chain.balance(address)));
  console.log(`The buyer holds ${formatUnits(bought ?? 0n, 6)} USDC, and the seller ${formatUnits(sold ?? 0n, 6)}.\n`);
}

const url = `${server.url}/api/code/execute`;
const request = { method: "POST", body: JSON.stringify({ language: "python", code: "print(6 * 7)" }) };
await showBalances();

const unpaid = await fetch(url, request);
const { error } = /** @type {{error: string}} */ (await unpaid.json());
console.log(`POST /api/code/execute ${request.body}\n  ${unpaid.status} ${error}\n`);

const paid = await payingFetch(buyer)(url, request);
console.log(`The same, through @x402/fetch\n  ${paid.status} ${await paid.text()}`);
if (!paid.ok) process.exit(1);
console.log(`  settled in ${decodePaymentResponseHeader(paid.headers.get("payment-response") ?? "").transaction}\n`);
await showBalances();

console.log(`tollbox ledger --data-dir ${dataDir}`);
execFileSync(BINARY, ["ledger", "--data-dir", dataDir], { stdio: "inherit", env: ENV });

if (process.argv.includes("--stay")) {
  console.log(`\nRunning until Ctrl-C. The buyer's throwaway key:\n  PRIVATE_KEY=${buyer.privateKey}`);
} else {
  await Promise.all([server.stop(), facilitator.stop(), chain.stop()]);
}
