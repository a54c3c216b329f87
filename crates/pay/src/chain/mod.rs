//! Asks the chain itself what became of a payment, when the facilitator cannot say.

mod incoming;
mod node;

use alloy_primitives::{B256, U256};
use alloy_sol_types::{SolCall, SolEvent};
pub use node::NodeError;
use node::{Block, LOG_RANGES, Log, LogFilter, Node};
use reqwest::{Client, Url};

use crate::Network;
use crate::clock::{Millis, SECOND};
use crate::evm::{self, AuthorizationCanceled, AuthorizationUsed, TransferWithAuthorization, from_hex};
use crate::x402::Transfer;

/// A search starts this long before the payment arrived, since the facilitator's node may lag and our clock be fast.
const SEARCH_MARGIN: Millis = 120 * SECOND;
/// Bounds one search. At 5 of Base's blocks a call, it covers an hour from the payment's arrival.
const MAX_LOG_CALLS: usize = 400;

pub(crate) struct Chain {
    node: Node,
    network: Network,
    /// How many blocks the node searched in one call at start-up.
    log_range: u64,
}

#[derive(Clone, Debug)]
pub(crate) enum TransferStatus {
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

    /// What became of a transfer that was still unused at `since`. `hash` is a transaction that may hold it.
    pub async fn status(
        &self,
        transfer: &Transfer,
        hash: Option<&str>,
        since: Millis,
    ) -> Result<TransferStatus, NodeError> {
        let (authorization, head) = (&transfer.authorization, self.node.head().await?);
        if !self.is_used(authorization, head).await? {
            let expired = head.time >= transfer.expires_at();
            return Ok(if expired {
                TransferStatus::Void("the payment expired unsettled")
            } else {
                TransferStatus::Open
            });
        }
        // That transaction may have been replaced, or have lost a race with another.
        if let Some(hash) = hash.and_then(from_hex)
            && let Some(status) = self.read_receipt(authorization, hash).await?
        {
            return Ok(status);
        }
        let log = self.find_use(authorization, since, head).await?;
        if log.topics.first() == Some(&AuthorizationCanceled::SIGNATURE_HASH) {
            return Ok(TransferStatus::Void("the payer cancelled the payment"));
        }
        let hash = log.transaction_hash.ok_or(NodeError::Missing("transaction for a log"))?;
        self.read_receipt(authorization, hash).await?.ok_or(NodeError::Missing("receipt for the transaction"))
    }

    async fn probe_log_range(&self) -> Result<u64, NodeError> {
        let (head, mut range) = (self.node.head().await?, LOG_RANGES[0]);
        let filter = self.use_filter(B256::ZERO, B256::ZERO);
        self.node.logs(&filter, head.number.saturating_sub(range - 1), &mut range, head).await?;
        Ok(range)
    }

    async fn is_used(&self, signed: &TransferWithAuthorization, block: Block) -> Result<bool, NodeError> {
        let call = evm::authorizationStateCall { authorizer: signed.from, nonce: signed.nonce };
        let answer = self.node.call(self.network.asset(), call.abi_encode().into(), block).await?;
        evm::authorizationStateCall::abi_decode_returns(&answer)
            .map_err(|_| NodeError::Missing("answer from the token"))
    }

    /// `None` unless the transaction is mined and used the authorization's nonce.
    async fn read_receipt(
        &self,
        signed: &TransferWithAuthorization,
        hash: B256,
    ) -> Result<Option<TransferStatus>, NodeError> {
        let logs = self.node.transaction_logs(hash).await?;
        let mut logs = logs.iter().filter(|log| log.address == self.network.asset());
        let (from, to) = (signed.from.into_word(), signed.to.into_word());
        if !logs.any(|log| log.topics == [AuthorizationUsed::SIGNATURE_HASH, from, signed.nonce]) {
            return Ok(None);
        }
        // The token logs a transfer straight after the authorization behind it. One transaction may hold many.
        let moved = logs.next().ok_or(NodeError::Missing("log of the transfer"))?;
        let is_ours = moved.topics == [evm::Transfer::SIGNATURE_HASH, from, to]
            && U256::try_from_be_slice(&moved.data) == Some(signed.value);
        Ok(Some(if is_ours {
            TransferStatus::Paid { transaction: hash.to_string() }
        } else {
            TransferStatus::Void("the payer spent the payment's nonce on another transfer")
        }))
    }

    /// The log entry of the nonce being used or cancelled.
    async fn find_use(&self, signed: &TransferWithAuthorization, since: Millis, head: Block) -> Result<Log, NodeError> {
        // Each search starts from the probed range, so that a passing fault does not narrow all later ones.
        let (filter, mut range) = (self.use_filter(signed.from.into_word(), signed.nonce), self.log_range);
        let mut first = self.node.block_before(since - SEARCH_MARGIN, head, range).await?;
        for _ in 0..MAX_LOG_CALLS {
            if let Some(log) = self.node.logs(&filter, first, &mut range, head).await?.into_iter().next() {
                return Ok(log);
            }
            first = first.saturating_add(range);
            if first > head.number {
                break;
            }
        }
        Err(NodeError::Missing("log of the nonce's use"))
    }

    fn use_filter(&self, payer: B256, nonce: B256) -> LogFilter {
        let events = vec![AuthorizationUsed::SIGNATURE_HASH, AuthorizationCanceled::SIGNATURE_HASH];
        LogFilter { address: self.network.asset(), topics: [events, vec![payer], vec![nonce]].map(Some) }
    }
}
