//! The JSON-RPC calls that we make to a node.

use std::time::Duration;

use reqwest::{Client, StatusCode, Url};
use serde_json::{Value, json};

use crate::Network;
use crate::clock::{self, Millis};
use crate::http::{self, HttpError};

const TIMEOUT: Duration = Duration::from_secs(10);
/// The numbers of blocks that we ask one `eth_getLogs` for, in turn. Free plans allow as few as 5 or 10.
pub(super) const LOG_RANGES: [u64; 5] = [500, 100, 10, 5, 1];

#[derive(Debug, thiserror::Error)]
pub(crate) enum NodeError {
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error("{method} answered {status}: {error:.200}")]
    Refused { method: &'static str, status: StatusCode, error: String },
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

pub(super) struct Node {
    pub client: Client,
    pub url: Url,
}

impl Node {
    pub async fn chain_id(&self) -> Result<u64, NodeError> {
        quantity(&self.call("eth_chainId", json!([])).await?)
    }

    pub async fn head(&self) -> Result<Block, NodeError> {
        self.block("latest".into()).await
    }

    /// The number of a block from before `time`, and at most `slack` blocks further back than need be.
    pub async fn block_before(&self, time: Millis, head: Block, slack: u64) -> Result<u64, NodeError> {
        let is_before = async |number: u64| self.block(format!("{number:#x}")).await.map(|block| block.time < time);
        let (mut before, mut after) = (head.number.saturating_sub(128), head.number);
        while before > 0 && !is_before(before).await? {
            (before, after) = (before.saturating_sub(2 * (after - before)), before);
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

    /// The logs that match `filter` in `range` blocks from `first`, but not past `head`.
    ///
    /// Nodes word a refusal of the range in too many ways to tell it from others. So any refusal but a rate limit
    /// narrows `range`, and the call is made again.
    pub async fn logs(&self, mut filter: Value, first: u64, range: &mut u64, head: Block) -> Result<Value, NodeError> {
        loop {
            filter["fromBlock"] = format!("{first:#x}").into();
            filter["toBlock"] = format!("{:#x}", head.number.min(first + *range - 1)).into();
            let logs = self.call("eth_getLogs", json!([filter])).await;
            match (&logs, LOG_RANGES.into_iter().find(|narrower| narrower < range)) {
                (Err(NodeError::Refused { status, .. }), Some(narrower)) if status.as_u16() != 429 => *range = narrower,
                _ => return logs,
            }
        }
    }

    pub async fn call(&self, method: &'static str, params: Value) -> Result<Value, NodeError> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let (status, mut answer) =
            http::exchange(self.client.post(self.url.clone()).timeout(TIMEOUT).json(&request)).await?;
        // Some nodes send a null result beside an error.
        let result = answer.get_mut("result").map(Value::take).filter(|_| answer["error"].is_null());
        result.ok_or_else(|| NodeError::Refused { method, status, error: answer["error"].to_string() })
    }

    async fn block(&self, tag: String) -> Result<Block, NodeError> {
        let block = self.call("eth_getBlockByNumber", json!([tag, false])).await?;
        Ok(Block { number: quantity(&block["number"])?, time: clock::from_seconds(quantity(&block["timestamp"])?) })
    }
}

fn quantity(value: &Value) -> Result<u64, NodeError> {
    let number = value.as_str().and_then(|text| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok());
    number.ok_or(NodeError::Missing("number where one was due"))
}
