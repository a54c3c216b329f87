//! A gateway's calls on the sessions that its workers hold.

use std::hash::{BuildHasher, RandomState};

use tokio::sync::mpsc;
use tollbox_engine::session::{Call, Callee, Hosts, Operation, random_id};

use super::state::Gateway;
use crate::link::Link;
use crate::wire::{SESSION_CALLS, SessionRequest, WORKERS};

/// Fewer than a worker waits, so that a call is never repeated to one that has forgotten it.
const MAX_MISSED: u32 = 5;

impl Hosts for Gateway {
    fn with_environment(&self, environment: Option<&str>) -> Vec<String> {
        let (mut workers, shuffle) = (self.roster.lock().session_hosts(environment), RandomState::new());
        workers.sort_by_cached_key(|address| shuffle.hash_one(address));
        workers
    }

    fn alive(&self) -> Vec<String> {
        self.roster.lock().addresses()
    }

    fn is_local(&self) -> bool {
        false
    }

    fn call(&self, host: &str, id: &str, operation: Operation) -> Call {
        let (call, Callee { mut input, events }) = Call::pair();
        // A worker names its own address, and must not have us publish where it may not.
        if !host.starts_with(WORKERS) {
            return call;
        }
        let (own_subject, (sender, inbox)) = (format!("{}{}", self.endpoints, random_id()), mpsc::channel(32));
        self.inboxes.lock().insert(own_subject.clone(), sender);
        let peer_subject = format!("{host}{SESSION_CALLS}{}", random_id());
        let link = Link { client: self.client.clone(), own_subject, peer_subject, inbox, max_missed: MAX_MISSED };
        let (inboxes, open) = (self.inboxes.clone(), SessionRequest::Open { id: id.into(), operation });
        tokio::spawn(async move {
            let ((requests, outgoing), subject) = (mpsc::channel(1), link.own_subject.clone());
            let feed = async {
                let pass_on = async {
                    _ = requests.send(open).await;
                    while let Some(input) = input.recv().await {
                        _ = requests.send(SessionRequest::Input(input)).await;
                    }
                    std::future::pending().await
                };
                tokio::select! { biased; () = pass_on => {}, () = events.closed() => {} }
                // This closes the link, which cancels the operation.
                drop(requests);
                std::future::pending().await
            };
            tokio::select! { () = link.relay(outgoing, events.clone()) => {}, () = feed => {} }
            inboxes.lock().remove(&subject);
        });
        call
    }
}
