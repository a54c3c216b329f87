//! The JSON-RPC calls that we make to a node.

use std::time::Duration;

use alloy_primitives::{Address, B256, Bytes, U64};
use reqwest::{Client, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Network;
use crate::clock::{self, Millis};
use crate::http::{self, HttpError};

const TIMEOUT: Duration = Duration::from_secs(10);
/// The numbers of blocks that we ask one `eth_getLogs` for, in turn. Free plans allow as few as 5 or 10.
pub(super) const LOG_RANGES: [u64; 5] = [500, 100, 10, 5, 1];

#[derive(Debug, thiserror::Error)]
pub enum NodeError {
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error("{method} answered {status}: {error:.200}")]
    Refused { method: &'static str, status: StatusCode, error: String },
    #[error("its answer to {0} cannot be read")]
    Unreadable(&'static str),
    #[error("it is on chain {found}, and {network} is chain {}", network.chain_id())]
    OtherChain { found: u64, network: Network },
    #[error("the node gave no {0}")]
    Missing(&'static str),
}

#[derive(Clone, Copy)]
pub(super) struct Block {
    pub number: u64,
    pub time: Millis,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Log {
    pub address: Address,
    pub topics: Vec<B256>,
    pub data: Bytes,
    pub transaction_hash: Option<B256>,
    pub block_number: Option<U64>,
}

/// Matches the logs of a contract that have, at each position, one of the topics listed there, or any for `None`.
#[derive(Serialize)]
pub(super) struct LogFilter {
    pub address: Address,
    pub topics: [Option<Vec<B256>>; 3],
}

pub(super) struct Node {
    pub client: Client,
    pub url: Url,
}

impl Node {
    pub async fn chain_id(&self) -> Result<u64, NodeError> {
        Ok(self.request::<U64>("eth_chainId", json!([])).await?.to())
    }

    pub async fn head(&self) -> Result<Block, NodeError> {
        self.block("latest".into()).await
    }

    /// The number of a block from before `time`, and at most `slack` blocks further back than need be.
    pub async fn block_before(&self, time: Millis, head: Block, slack: u64) -> Result<u64, NodeError> {
        let is_before = async |number: u64| self.block(format!("{number:#x}")).await.map(|block| block.time < time);
        let (mut before, mut after) = (head.number.saturating_sub(128), head.number);
        while before > 0 && !is_before(before).await? {
            (before, after) = (before.saturating_sub((after - before).saturating_mul(2)), before);
        }
        while after - before > slack {
            let middle = before.midpoint(after);
            if is_before(middle).await? {
                before = middle;
            } else {
                after = middle;
            }
        }
        Ok(before)
    }

    /// Calls a contract's function as of `block`.
    pub async fn call(&self, contract: Address, data: Bytes, block: Block) -> Result<Bytes, NodeError> {
        self.request("eth_call", json!([{"to": contract, "data": data}, U64::from(block.number)])).await
    }

    /// Empty if the transaction is not mined.
    pub async fn transaction_logs(&self, hash: B256) -> Result<Vec<Log>, NodeError> {
        #[derive(Deserialize)]
        struct Receipt {
            logs: Vec<Log>,
        }
        let receipt: Option<Receipt> = self.request("eth_getTransactionReceipt", json!([hash])).await?;
        Ok(receipt.map_or(Vec::new(), |receipt| receipt.logs))
    }

    /// The logs that match `filter` in `range` blocks from `first`, but not past `head`.
    ///
    /// Nodes word a refusal of the range in too many ways to tell it from others. So any refusal but a rate limit
    /// narrows `range`, and the call is made again.
    pub async fn logs(
        &self,
        filter: &LogFilter,
        first: u64,
        range: &mut u64,
        head: Block,
    ) -> Result<Vec<Log>, NodeError> {
        let mut filter = json!(filter);
        loop {
            filter["fromBlock"] = json!(U64::from(first));
            filter["toBlock"] = json!(U64::from(head.number.min(first.saturating_add(*range - 1))));
            let logs = self.request("eth_getLogs", json!([filter])).await;
            match (&logs, LOG_RANGES.into_iter().find(|narrower| narrower < range)) {
                (Err(NodeError::Refused { status, .. }), Some(narrower)) if status.as_u16() != 429 => *range = narrower,
                _ => return logs,
            }
        }
    }

    pub async fn block(&self, tag: String) -> Result<Block, NodeError> {
        #[derive(Deserialize)]
        struct Header {
            number: U64,
            timestamp: U64,
        }
        let header: Header = self.request("eth_getBlockByNumber", json!([tag, false])).await?;
        Ok(Block { number: header.number.to(), time: clock::from_seconds(header.timestamp.to()) })
    }

    async fn request<T: DeserializeOwned>(&self, method: &'static str, params: Value) -> Result<T, NodeError> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let response = self.client.post(self.url.clone()).timeout(TIMEOUT).json(&request).send().await;
        let (status, answer) = http::read(response.map_err(HttpError::from)?).await?;
        let error = answer.raw("error");
        if error.is_some() || !status.is_success() {
            return Err(NodeError::Refused { method, status, error: error.unwrap_or("no reason given").to_owned() });
        }
        serde_json::from_str(answer.raw("result").unwrap_or("null")).map_err(|_| NodeError::Unreadable(method))
    }
}
