// Compiles contracts/Localnet.sol, once for each version of it.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";

/** @typedef {{abi: import("viem").Abi, code: import("viem").Hex}} Contract */

/** @returns {Promise<Record<"Token" | "SmartWallet" | "Multicall", Contract>>} */
export async function compileContracts() {
  const content = readFileSync(new URL("../contracts/Localnet.sol", import.meta.url), "utf8");
  const directory = new URL("../node_modules/.cache/", import.meta.url);
  const cache = new URL(`${createHash("sha256").update(content).digest("hex")}.json`, directory);
  if (!existsSync(cache)) {
    const draft = new URL(`${process.pid}.tmp`, directory);
    mkdirSync(directory, { recursive: true });
    writeFileSync(draft, JSON.stringify(await compile(content)));
    renameSync(draft, cache);
  }
  return JSON.parse(readFileSync(cache, "utf8"));
}

/** @param {string} content */
async function compile(content) {
  const { default: solc } = await import("solc");
  const outputSelection = { "*": { "*": ["abi", "evm.deployedBytecode.object"] } };
  const settings = { optimizer: { enabled: true }, viaIR: true, evmVersion: "cancun", outputSelection };
  const input = { language: "Solidity", sources: { localnet: { content } }, settings };
  const { contracts, errors } = JSON.parse(solc.compile(JSON.stringify(input)));
  if (errors) throw new Error(`the contracts have errors or warnings: ${JSON.stringify(errors, null, 2)}`);
  return Object.fromEntries(
    Object.entries(contracts.localnet).map(([name, { abi, evm }]) => [
      name,
      { abi, code: `0x${evm.deployedBytecode.object}` },
    ]),
  );
}
