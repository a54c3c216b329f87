//! The one door through which every dialect runs jobs, so that payment, keys and receipts apply to all alike.
//!
//! A [`Caller`] places an [`Call`] for some [`Work`], and gets a [`Reply`] or a [`Rejection`]. All five are plain data,
//! so a caller need not be an HTTP exchange.

mod caller;
pub(crate) mod keys;
pub(crate) mod live;
mod reply;
mod work;

pub(crate) use caller::Caller;
pub(crate) use reply::{ConfirmingBody, Rejection, Reply};
pub(crate) use work::{CLIENT_TIMEOUT, Permit, Work};

use crate::billing::no_key;
use crate::{ApiError, App, Billing, Route};

/// What a caller asks for.
pub(crate) struct Call<'a> {
    /// A path of this server, or a URL, in one fixed spelling. The ledger and the receipt name it.
    pub resource: &'static str,
    /// The price is the sum of these routes' prices.
    pub routes: &'a [Route],
    /// All that decides the answer. A payment buys the answer to exactly these bytes.
    pub request: &'a [u8],
    /// For work whose effects reach the caller before it ends.
    pub settle_first: bool,
    /// False for work that only stores jobs, which a full queue does not stop.
    pub needs_slot: bool,
}

impl<'a> Call<'a> {
    pub fn new(resource: &'static str, routes: &'a [Route], request: &'a [u8]) -> Self {
        Self { resource, routes, request, settle_first: false, needs_slot: true }
    }

    /// Under a flood most calls are refused, so that is done before their jobs are read and their code is parsed.
    pub fn check_room(&self, app: &App, caller: &str) -> Result<(), ApiError> {
        if self.needs_slot { Ok(app.engine.check_room(caller)?) } else { Ok(()) }
    }
}

impl App {
    /// Payment is checked here, by goods and not by path, so no spelling of a path avoids it.
    ///
    /// `accept` judges the request and runs nothing; every 4xx of the job's must come from it. It is not awaited for a
    /// caller who offers no payment. Dropping this future kills free work, and paid work carries on.
    pub(crate) async fn admit(
        &self,
        caller: &Caller,
        call: Call<'_>,
        accept: impl Future<Output = Result<Work, ApiError>>,
    ) -> Result<Reply, Rejection> {
        let Some(billing) = self.billing.as_ref().filter(|billing| !billing.is_free(call.routes)) else {
            let address = caller.address.to_string();
            self.guard.count(&address)?;
            call.check_room(self, &address)?;
            return Ok(Reply::free(accept.await?.run_free(&self.engine, &address).await?));
        };
        billing.sell(self, caller, call, accept).await
    }

    /// The id of the caller's key, for what is free but not for all. Fails if a server that needs keys gets none.
    pub(crate) async fn key_of(&self, caller: &Caller) -> Result<Option<String>, ApiError> {
        let Some(Billing { payments, .. }) = &self.billing else { return Ok(None) };
        match &caller.key {
            Some(secret) => Ok(Some(payments.authenticate(secret).await?.id)),
            None if payments.terms().is_none() => Err(no_key()),
            None => Ok(None),
        }
    }
}
