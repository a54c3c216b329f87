//! Serves the gateways' calls on this worker's sessions.

use std::collections::HashMap;
use std::sync::Arc;

use async_nats::{Client, Message, Subscriber};
use futures_util::StreamExt;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tollbox_engine::Engine;
use tollbox_engine::session::Call;

use crate::link::{Link, Packet};
use crate::wire::{self, GATEWAYS, SessionRequest};

const MAX_MISSED: u32 = 10;

/// Dropping the future cancels every call.
pub async fn serve(client: Client, engine: Arc<Engine>, mut packets: Subscriber) {
    let (mut inboxes, mut calls) = (HashMap::<String, mpsc::Sender<Message>>::new(), JoinSet::new());
    loop {
        let message = tokio::select! {
            Some(ended) = calls.join_next() => {
                _ = ended.map(|subject| inboxes.remove(&subject));
                continue;
            }
            message = packets.next() => match message { Some(message) => message, None => return },
        };
        if !inboxes.contains_key(message.subject.as_str())
            && let Ok(Packet { chunk: Some(chunk), .. }) = wire::decode(&message.payload)
            && let Some(peer) = message.reply.as_ref().filter(|peer| chunk.number == 0 && peer.starts_with(GATEWAYS))
        {
            let ((sender, inbox), subject, engine) = (mpsc::channel(32), message.subject.to_string(), engine.clone());
            let (own_subject, peer_subject) = (subject.clone(), peer.to_string());
            let link = Link { client: client.clone(), own_subject, peer_subject, inbox, max_missed: MAX_MISSED };
            inboxes.insert(subject.clone(), sender);
            calls.spawn(async move { (serve_call(link, &engine).await, subject).1 });
        }
        if let Some(inbox) = inboxes.get(message.subject.as_str()) {
            _ = inbox.try_send(message);
        }
    }
}

async fn serve_call(link: Link, engine: &Engine) {
    let ((incoming, mut requests), (replies, outgoing)) = (mpsc::channel(1), mpsc::channel(1));
    let perform = async {
        if let Some(SessionRequest::Open { id, operation }) = requests.recv().await
            && let [host] = &engine.session_hosts().alive()[..]
        {
            let Call { input, mut events } = engine.session_hosts().call(host, &id, operation);
            let feed = async {
                while let Some(SessionRequest::Input(next)) = requests.recv().await {
                    _ = input.send(next).await;
                }
            };
            let pass_on = async {
                while let Some(event) = events.recv().await {
                    _ = replies.send(event).await;
                }
            };
            tokio::select! { () = feed => {}, () = pass_on => {} }
        }
        drop((requests, replies));
        std::future::pending().await
    };
    tokio::select! { () = link.relay(outgoing, incoming) => {}, () = perform => {} }
}
