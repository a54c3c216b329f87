//! Finding a host for a new sandbox.

use std::sync::Arc;

use tollbox_engine::Error;
use tollbox_engine::session::{Fault, Operation, SessionSpec};
use tollbox_pay::Restrictions;

use super::errors;
use super::service::Sessions;
use crate::admission::{Permit, restrictions};
use crate::http::ApiError;

/// A sandbox that has no record yet. Dropping it ends the sandbox.
pub struct Unrecorded {
    sessions: Arc<Sessions>,
    pub id: String,
    pub host: String,
    is_kept: bool,
    _place: Arc<Place>,
}

/// Counts against a caller's limit until its session is recorded, so that nobody pays for a place that another takes.
struct Place {
    sessions: Arc<Sessions>,
    caller: String,
}

impl Sessions {
    /// How many sessions the buyer may have at once.
    pub(super) fn allowance(&self, permit: &Permit) -> Result<u32, ApiError> {
        match permit.restrictions {
            // A session has a shell, and so every language.
            Restrictions { max_sessions: Some(0), .. }
            | Restrictions { max_sessions: None, languages: Some(_), .. } => {
                Err(restrictions::forbidden("allows no sessions".into()))
            }
            Restrictions { max_sessions, .. } => Ok(max_sessions.unwrap_or(self.rules.per_caller)),
        }
    }

    /// On the first host that has room, and with the files of `blob`. It counts against the `caller`'s `allowance`.
    pub(super) async fn start_sandbox(
        self: &Arc<Self>,
        id: String,
        (caller, allowance): (&str, u32),
        spec: &SessionSpec,
        blob: Option<&str>,
    ) -> Result<Unrecorded, ApiError> {
        let engine = &self.app.engine;
        if let Some(name) = spec.environment.clone().filter(|name| !engine.has_environment(name)) {
            let installed = engine.environments().into_iter().map(|environment| environment.name).collect();
            return Err(Error::UnknownEnvironment { name, installed }.into());
        }
        let place = Arc::new(Place::take(self, caller, allowance).await?);
        let mut refusal = Fault::Full.because("no worker that can hold a session is connected; try again shortly");
        for host in self.hosts().with_environment(spec.environment.as_deref()) {
            let mut sandbox =
                Unrecorded { sessions: self.clone(), id: id.clone(), host, is_kept: false, _place: place.clone() };
            match self.tell(&sandbox.host, &id, Operation::Create(spec.clone())).await {
                Ok(()) => {
                    if let Some(blob) = blob {
                        self.restore_files(&sandbox.host, &id, blob).await?;
                    }
                    return Ok(sandbox);
                }
                // That one is another call's.
                Err(error) if error.fault == Fault::Exists => {
                    sandbox.is_kept = true;
                    return Err(ApiError::overloaded("another call is resuming the session; try again shortly"));
                }
                Err(error) => refusal = error,
            }
        }
        Err(refusal.into())
    }
}

impl Place {
    async fn take(sessions: &Arc<Sessions>, caller: &str, limit: u32) -> Result<Self, ApiError> {
        let ahead = {
            let mut unrecorded = sessions.unrecorded.lock();
            unrecorded.push(caller.into());
            unrecorded.iter().filter(|other| *other == caller).count() as i64 - 1
        };
        let place = Self { sessions: sessions.clone(), caller: caller.into() };
        if ahead + sessions.store.count(caller).await? < limit.into() {
            Ok(place)
        } else {
            Err(errors::too_many(limit))
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut unrecorded = self.sessions.unrecorded.lock();
        if let Some(index) = unrecorded.iter().position(|caller| *caller == self.caller) {
            unrecorded.swap_remove(index);
        }
    }
}

impl Unrecorded {
    pub fn keep(mut self) {
        self.is_kept = true;
    }
}

impl Drop for Unrecorded {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) = (self.is_kept, tokio::runtime::Handle::try_current()) {
            let (sessions, host, id) = (self.sessions.clone(), self.host.clone(), self.id.clone());
            runtime.spawn(async move { sessions.discard(&host, &id).await });
        }
    }
}
