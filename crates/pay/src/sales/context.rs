//! What a server's purchases and its background tasks share.

use std::sync::Arc;
use std::time::Duration;

use super::lease::{Lease, Leases};
use super::settler::{Settler, StartError, X402Config};
use crate::clock::{self, Millis};
use crate::ledger::{Entry, Ledger, State};
use crate::{ReceiptSigner, Refusal};

pub(super) struct Context {
    pub ledger: Arc<dyn Ledger>,
    /// `None` on a server that takes only API keys.
    pub settler: Option<Settler>,
    pub leases: Leases,
    pub receipt_signer: ReceiptSigner,
    pub keep_results: Millis,
}

impl Context {
    pub async fn connect(
        ledger: Arc<dyn Ledger>,
        config: Option<X402Config>,
        keep_results: Duration,
    ) -> Result<Self, StartError> {
        let settler = match config {
            Some(config) => Some(Settler::connect(config, ledger.network().await.map_err(StartError::Ledger)?).await?),
            None => None,
        };
        Ok(Self {
            receipt_signer: ReceiptSigner::new(&ledger.receipt_seed().await.map_err(StartError::Ledger)?),
            leases: Leases::new(ledger.clone()),
            ledger,
            settler,
            keep_results: clock::millis(keep_results),
        })
    }

    /// Fails on a server that takes only API keys.
    pub fn settler(&self) -> Result<&Settler, Refusal> {
        self.settler.as_ref().ok_or_else(|| Refusal::Malformed("this server takes API keys, not x402 payments".into()))
    }

    /// Releases or settles an entry that its server has left. Its job cannot be run here, since requests are not stored.
    pub async fn follow_up(&self, mut lease: Lease<'_>) -> Result<(), Refusal> {
        if lease.entry.state == State::Reserved {
            lease.release().await;
            return Ok(());
        }
        if let (Some(settler), Some(_)) = (&self.settler, lease.entry.check_at) {
            let was = lease.entry.state;
            settler.follow_up(&mut lease).await?;
            if lease.entry.state != was && !lease.entry.delivered {
                self.start_retention(&mut lease.entry);
            }
        }
        lease.end().await
    }

    /// Sets when the result is deleted. The retention period starts once the settlement has an outcome.
    pub fn start_retention(&self, entry: &mut Entry) {
        if entry.response.is_some() && entry.state != State::Pending {
            entry.keep_until = Some(clock::now().saturating_add(self.keep_results));
        }
    }
}
