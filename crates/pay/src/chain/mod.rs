//! Asks the chain itself what became of a payment, when the facilitator cannot say.

mod node;

use node::{Block, LOG_RANGES, Node, NodeError};
use reqwest::{Client, Url};
use serde_json::{Value, json};

use crate::Network;
use crate::clock::{Millis, SECOND};
use crate::evm::{Word, from_hex, keccak, saturate, to_hex};
use crate::x402::Transfer;

/// Covers a facilitator's node that lags, and our own clock.
const SKEW: Millis = 120 * SECOND;
/// Bounds one search. At 5 of Base's blocks a call, it covers an hour from the payment's arrival.
const MOST_LOG_CALLS: usize = 400;

const USED: &str = "AuthorizationUsed(address,bytes32)";
const CANCELED: &str = "AuthorizationCanceled(address,bytes32)";
const TRANSFER: &str = "Transfer(address,address,uint256)";

pub(crate) struct Chain {
    node: Node,
    network: Network,
    /// How many blocks the node searched in one call at start-up.
    log_range: u64,
}

#[derive(Clone, Debug)]
pub(crate) enum Fate {
    Paid {
        transaction: String,
    },
    /// The transfer did not happen and never can.
    Void(&'static str),
    /// The transfer has not happened, and still could.
    Open,
}

impl Chain {
    /// Fails unless the node answers and is on our network.
    pub async fn connect(client: Client, url: Url, network: Network) -> Result<Self, NodeError> {
        let mut chain = Self { node: Node { client, url }, network, log_range: LOG_RANGES[0] };
        let found = chain.node.chain_id().await?;
        if found != network.chain_id() {
            return Err(NodeError::OtherChain { found, network });
        }
        match chain.probe_log_range().await {
            Ok(blocks) => {
                tracing::info!(blocks, "the node searches this many blocks of logs in one call");
                chain.log_range = blocks;
            }
            Err(error) => tracing::warn!(
                %error,
                "the node at --rpc-url does not search logs, so a payment whose transaction hash is lost stays unknown"
            ),
        }
        Ok(chain)
    }

    /// The fate of a transfer that was still unused at `since`. `hash` is a transaction that may hold it.
    pub async fn fate(&self, transfer: &Transfer, hash: Option<&str>, since: Millis) -> Result<Fate, NodeError> {
        let head = self.node.head().await?;
        if !self.is_used(transfer, head).await? {
            let expired = head.time >= transfer.expires_at();
            return Ok(if expired { Fate::Void("the payment expired unsettled") } else { Fate::Open });
        }
        // That transaction may have been replaced, or have lost a race with another.
        if let Some(hash) = hash
            && let Some(fate) = self.read_receipt(transfer, hash).await?
        {
            return Ok(fate);
        }
        let event = self.find_use(transfer, since, head).await?;
        if event["topics"][0] != topic(USED) {
            return Ok(Fate::Void("the payer cancelled the payment"));
        }
        let hash = event["transactionHash"].as_str().ok_or(NodeError::Missing("transaction for a log"))?;
        self.read_receipt(transfer, hash).await?.ok_or(NodeError::Missing("receipt for the transaction"))
    }

    async fn probe_log_range(&self) -> Result<u64, NodeError> {
        let (head, mut range) = (self.node.head().await?, LOG_RANGES[0]);
        let filter = self.use_filter([0; 32], [0; 32]);
        self.node.logs(filter, head.number.saturating_sub(range - 1), &mut range, head).await?;
        Ok(range)
    }

    async fn is_used(&self, transfer: &Transfer, block: Block) -> Result<bool, NodeError> {
        let selector = &keccak("authorizationState(address,bytes32)")[..4];
        let data = to_hex([selector, &transfer.from.word(), &transfer.nonce].concat());
        let call = json!([{"to": self.network.asset(), "data": data}, format!("{:#x}", block.number)]);
        let state = self.node.call("eth_call", call).await?;
        Ok(saturate(&state.as_str().and_then(from_hex::<Word>).ok_or(NodeError::Missing("answer from the token"))?)
            != 0)
    }

    /// `None` unless the transaction is mined and used the transfer's nonce.
    async fn read_receipt(&self, transfer: &Transfer, hash: &str) -> Result<Option<Fate>, NodeError> {
        let receipt = self.node.call("eth_getTransactionReceipt", json!([hash])).await?;
        let is_tokens = |log: &&Value| log["address"].as_str().is_some_and(|address| self.network.is_asset(address));
        let mut logs = receipt["logs"].as_array().into_iter().flatten().filter(is_tokens);
        let (from, to) = (to_hex(transfer.from.word()), to_hex(transfer.to.word()));
        let used = json!([topic(USED), from, transfer.nonce()]);
        if !logs.any(|log| log["topics"] == used) {
            return Ok(None);
        }
        // The token logs a transfer straight after the authorization behind it. One transaction may hold many.
        let moved = logs.next().ok_or(NodeError::Missing("log of the transfer"))?;
        let is_ours = moved["topics"] == json!([topic(TRANSFER), from, to]) && moved["data"] == to_hex(transfer.value);
        Ok(Some(if is_ours {
            Fate::Paid { transaction: hash.to_owned() }
        } else {
            Fate::Void("the payer spent the payment's nonce on another transfer")
        }))
    }

    /// The log entry of the nonce being used or cancelled.
    async fn find_use(&self, transfer: &Transfer, since: Millis, head: Block) -> Result<Value, NodeError> {
        // Each search starts from the probed range, so that a passing fault does not narrow all later ones.
        let (filter, mut range) = (self.use_filter(transfer.from.word(), transfer.nonce), self.log_range);
        let mut first = self.node.block_before(since - SKEW, head, range).await?;
        for _ in 0..MOST_LOG_CALLS {
            if let Some(event) = self.node.logs(filter.clone(), first, &mut range, head).await?.get(0) {
                return Ok(event.clone());
            }
            first += range;
            if first > head.number {
                break;
            }
        }
        Err(NodeError::Missing("log of the nonce's use"))
    }

    fn use_filter(&self, payer: Word, nonce: Word) -> Value {
        json!({"address": self.network.asset(), "topics": [[topic(USED), topic(CANCELED)], to_hex(payer), to_hex(nonce)]})
    }
}

fn topic(event: &str) -> String {
    to_hex(keccak(event))
}
