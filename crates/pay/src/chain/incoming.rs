//! Finds what a wallet has received.

use std::time::Duration;

use alloy_primitives::{Address, B256, U256};
use alloy_sol_types::SolEvent;

use super::Chain;
use super::node::{Log, LogFilter, NodeError};
use crate::clock::Millis;
use crate::evm::{self, AuthorizationUsed};
use crate::x402::Transfer;

/// A long search meets a free node's rate limit.
const RETRIES: u32 = 6;

impl Chain {
    /// The transaction of each transfer to `wallet` since `since`, once for each transfer, and perhaps some earlier ones.
    pub async fn transactions_paying(
        &self,
        wallet: Address,
        since: Millis,
        progress: impl Fn(u64, u64),
    ) -> Result<Vec<B256>, NodeError> {
        let topics = [Some(vec![evm::Transfer::SIGNATURE_HASH]), None, Some(vec![wallet.into_word()])];
        let (filter, head) =
            (LogFilter { address: self.network.asset(), topics }, retrying(|| self.node.head()).await?);
        let start = retrying(|| self.node.block_before(since, head, 1)).await?;
        let (mut first, mut found) = (start, Vec::new());
        while first <= head.number {
            let search = || async {
                let mut range = self.log_range;
                self.node.logs(&filter, first, &mut range, head).await.map(|logs| (logs, range))
            };
            let (logs, range) = retrying(search).await?;
            found.extend(logs.iter().filter_map(|log| log.transaction_hash));
            first += range;
            progress(first - start, head.number + 1 - start);
        }
        Ok(found)
    }

    /// The signed payments to `wallet` in a transaction, and its time. A plain transfer is none of them.
    pub async fn payments_in(&self, transaction: B256, wallet: Address) -> Result<(Vec<Transfer>, Millis), NodeError> {
        let mut logs = retrying(|| self.node.transaction_logs(transaction)).await?;
        let block =
            logs.first().and_then(|log| log.block_number).ok_or(NodeError::Missing("receipt for a transaction"))?;
        logs.retain(|log| log.address == self.network.asset());
        // The token logs a transfer straight after the authorization behind it.
        let payment = |[used, moved]: &[Log; 2]| match used.topics[..] {
            [AuthorizationUsed::SIGNATURE_HASH, from, nonce]
                if moved.topics == [evm::Transfer::SIGNATURE_HASH, from, wallet.into_word()] =>
            {
                Some(Transfer::unsigned(Address::from_word(from), wallet, U256::try_from_be_slice(&moved.data)?, nonce))
            }
            _ => None,
        };
        let time = retrying(|| self.node.block(format!("{block:#x}"))).await?.time;
        Ok((logs.array_windows().filter_map(payment).collect(), time))
    }
}

async fn retrying<T, Call: Future<Output = Result<T, NodeError>>>(call: impl Fn() -> Call) -> Result<T, NodeError> {
    for attempt in 0..RETRIES {
        match call().await {
            Err(NodeError::Refused { status, .. }) if status.as_u16() == 429 => {}
            Err(NodeError::Http(_)) => {}
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_millis(500 << attempt)).await;
    }
    call().await
}
