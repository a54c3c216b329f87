//! Asks the chain itself what became of a payment, when the facilitator cannot say.

use std::time::Duration;

use reqwest::{Client, Url};
use serde_json::{Value, json};

use crate::clock::{self, Millis, SECOND};
use crate::evm::{Word, from_hex, keccak, saturate, to_hex};
use crate::x402::Transfer;
use crate::{Network, http};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Public nodes refuse to search many more blocks than this in one call.
const BLOCKS_PER_SEARCH: u64 = 500;
/// Covers a facilitator's node that lags, and our own clock.
const SKEW: Millis = 120 * SECOND;

pub(crate) struct Chain {
    client: Client,
    url: Url,
    network: Network,
}

pub(crate) enum Fate {
    Paid {
        transaction: String,
    },
    /// The transfer did not happen and never can.
    Void(&'static str),
    /// The transfer has not happened, and still could.
    Open,
}

#[derive(Clone, Copy)]
struct Block {
    number: u64,
    time: Millis,
}

impl Chain {
    /// Fails unless the node answers and is on our network.
    pub async fn connect(client: Client, url: Url, network: Network) -> Result<Self, String> {
        let chain = Self { client, url, network };
        let id = chain.call("eth_chainId", json!([])).await.and_then(|id| quantity(&id));
        match id.map_err(|fault| format!("the node at --rpc-url cannot be used: {fault}"))? {
            id if id == network.chain_id() => Ok(chain),
            id => Err(format!("the node at --rpc-url is on chain {id}, and {network} is chain {}", network.chain_id())),
        }
    }

    /// The fate of a transfer that was still unused at `since`.
    pub async fn fate(&self, transfer: &Transfer, since: Millis) -> Result<Fate, String> {
        let head = self.block("latest".into()).await?;
        if !self.is_used(transfer, head).await? {
            let expired = head.time >= transfer.expires_at();
            return Ok(if expired { Fate::Void("the payment expired unsettled") } else { Fate::Open });
        }
        let event = self.find_use(transfer, since, head).await?;
        if event["topics"][0] != topic(USED) {
            return Ok(Fate::Void("the payer cancelled the payment"));
        }
        // The token logs a transfer straight after the authorization behind it. One transaction may hold many.
        let receipt = self.call("eth_getTransactionReceipt", json!([event["transactionHash"]])).await?;
        let logs = receipt["logs"].as_array().ok_or("the node has no receipt for the transaction")?;
        let mut from_use = logs.iter().skip_while(|log| log["logIndex"] != event["logIndex"]);
        let moved = from_use.nth(1).ok_or("the transaction logs no transfer")?;
        let parties = json!([topic(TRANSFER), to_hex(transfer.from.word()), to_hex(transfer.to.word())]);
        let ours = moved["address"] == event["address"]
            && moved["topics"] == parties
            && moved["data"] == to_hex(transfer.value);
        Ok(match event["transactionHash"].as_str() {
            Some(transaction) if ours => Fate::Paid { transaction: transaction.to_owned() },
            _ => Fate::Void("the payer spent the payment's nonce on another transfer"),
        })
    }

    async fn is_used(&self, transfer: &Transfer, block: Block) -> Result<bool, String> {
        let selector = &keccak("authorizationState(address,bytes32)")[..4];
        let data = to_hex([selector, &transfer.from.word(), &transfer.nonce].concat());
        let call = json!([{"to": self.network.asset(), "data": data}, format!("{:#x}", block.number)]);
        let state = self.call("eth_call", call).await?;
        Ok(saturate(&state.as_str().and_then(from_hex::<Word>).ok_or("the token did not answer")?) != 0)
    }

    /// The log entry of the nonce being used or cancelled.
    async fn find_use(&self, transfer: &Transfer, since: Millis, head: Block) -> Result<Value, String> {
        let topics = json!([[topic(USED), topic(CANCELED)], to_hex(transfer.from.word()), transfer.nonce()]);
        let start = self.block_before(since - SKEW, head).await?;
        for first in (start..=head.number).step_by(BLOCKS_PER_SEARCH as usize) {
            let last = head.number.min(first + BLOCKS_PER_SEARCH - 1);
            let filter = json!({
                "address": self.network.asset(), "topics": topics,
                "fromBlock": format!("{first:#x}"), "toBlock": format!("{last:#x}"),
            });
            if let Some(event) = self.call("eth_getLogs", json!([filter])).await?.get(0) {
                return Ok(event.clone());
            }
        }
        Err("the node has no log of the nonce's use".into())
    }

    /// The number of a block from before `time`, and at most twice as far back as need be.
    async fn block_before(&self, time: Millis, head: Block) -> Result<u64, String> {
        let mut step = 128;
        while let Some(number) = head.number.checked_sub(step) {
            if self.block(format!("{number:#x}")).await?.time < time {
                return Ok(number);
            }
            step = step.saturating_mul(2);
        }
        Ok(0)
    }

    async fn block(&self, tag: String) -> Result<Block, String> {
        let block = self.call("eth_getBlockByNumber", json!([tag, false])).await?;
        Ok(Block { number: quantity(&block["number"])?, time: clock::from_seconds(quantity(&block["timestamp"])?) })
    }

    async fn call(&self, method: &str, params: Value) -> Result<Value, String> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let (status, mut answer) =
            http::exchange(self.client.post(self.url.clone()).timeout(TIMEOUT).json(&request)).await?;
        let result = answer.get_mut("result").map(Value::take);
        result.ok_or_else(|| format!("{method} answered {status}: {:.200}", answer["error"].to_string()))
    }
}

const USED: &str = "AuthorizationUsed(address,bytes32)";
const CANCELED: &str = "AuthorizationCanceled(address,bytes32)";
const TRANSFER: &str = "Transfer(address,address,uint256)";

fn topic(event: &str) -> String {
    to_hex(keccak(event))
}

fn quantity(value: &Value) -> Result<u64, String> {
    let number = value.as_str().and_then(|text| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok());
    number.ok_or("the node gave no number where one was due".into())
}
