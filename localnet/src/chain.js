// A private chain on loopback that poses as Base Sepolia, with play money at USDC's address.
// Stock x402 clients therefore need no configuration for it.
import { createRequire } from "node:module";
import { createTestClient, http, pad, parseEther, parseUnits, publicActions, walletActions } from "viem";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";
import { startChild } from "./child.js";
import { compileContracts } from "./contracts.js";

/** @typedef {import("viem").Address} Address */
/** @typedef {Awaited<ReturnType<typeof startChain>>} Chain */

export const NETWORK = "eip155:84532";
export const CHAIN_ID = 84532;
export const USDC = "0x036CbD53842c5426634e7929541eC2318f3dCF7e";
const MULTICALL = "0xcA11bde05977b3631167028862bE2a173976CA11";

/** @param {string} dollars */
export const units = (dollars) => parseUnits(dollars, 6);

/** A wallet that holds nothing. */
export function newWallet() {
  const privateKey = generatePrivateKey();
  return { ...privateKeyToAccount(privateKey), privateKey };
}

export async function startChain() {
  const platform = `${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;
  const anvil = createRequire(import.meta.url).resolve(`@foundry-rs/anvil-${platform}/bin/anvil`);
  // A transaction is mined at once, and an empty block each second keeps the chain's clock running.
  const flags = `--host 127.0.0.1 --port 0 --chain-id ${CHAIN_ID} --block-time 1 --mixed-mining --accounts 0`;
  const node = await startChild([anvil, ...flags.split(" ")], /Listening on (\S+)\s/);
  const url = `http://${node.match[1]}`;

  const chain = {
    id: CHAIN_ID,
    name: "localnet",
    nativeCurrency: { name: "Ether", symbol: "ETH", decimals: 18 },
    rpcUrls: { default: { http: [url] } },
  };
  const account = newWallet();
  const transport = http(url, { timeout: 60_000 });
  const client = createTestClient({ mode: "anvil", chain, account, transport, pollingInterval: 25 })
    .extend(publicActions)
    .extend(walletActions);
  const { Token, SmartWallet, Multicall } = await compileContracts();
  await client.setCode({ address: USDC, bytecode: Token.code });
  await client.setCode({ address: MULTICALL, bytecode: Multicall.code });
  await client.setBalance({ address: account.address, value: parseEther("1000") });

  /** @type {Promise<unknown>} */
  let queue = Promise.resolve();
  /**
   * Sends a transaction. One account pays for them all, so they take turns for its nonce.
   * @param {Parameters<typeof client.writeContract>[0]} call
   */
  function submit(call) {
    const hash = queue.then(() => client.writeContract(call));
    queue = hash.catch(() => {});
    return hash;
  }

  /**
   * Calls the token, and waits for the block.
   * @param {string} functionName
   * @param {unknown[]} args
   */
  async function token(functionName, ...args) {
    const hash = await submit({ address: USDC, abi: Token.abi, functionName, args });
    return client.waitForTransactionReceipt({ hash });
  }

  return {
    url,
    client,
    submit,
    token,
    stop: node.stop,

    /** @param {Address} address */
    async balance(address) {
      const balance = client.readContract({
        address: USDC,
        abi: Token.abi,
        functionName: "balanceOf",
        args: [address],
      });
      return /** @type {bigint} */ (await balance);
    },

    /** @param {string} dollars */
    async fundedWallet(dollars) {
      const wallet = newWallet();
      await token("mint", wallet.address, units(dollars));
      return wallet;
    },

    /**
     * A contract wallet, whose signatures do not recover to its address and are longer than a plain one.
     * @param {string} dollars
     */
    async fundedSmartWallet(dollars) {
      const [owner, { address }] = [newWallet(), newWallet()];
      await client.setCode({ address, bytecode: SmartWallet.code });
      await client.setStorageAt({ address, index: 0, value: pad(owner.address) });
      await token("mint", address, units(dollars));
      /** @param {Parameters<typeof owner.signTypedData>[0]} message */
      const signTypedData = async (message) => `${await owner.signTypedData(message)}00`;
      return { address, signTypedData };
    },
  };
}
