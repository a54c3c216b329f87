//! One ticket, from its delivery to its acknowledgement.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use async_nats::jetstream::AckKind;
use async_nats::{Client, Message};
use bytes::Bytes;
use tokio::sync::oneshot;
use tollbox_engine::{Answer, Console, Engine, Error, Terminal};

use super::client::{GatewayClient, Stopped};
use crate::connection::is_connected;
use crate::heartbeat::heartbeats;
use crate::wire::{self, FORMAT, JobSpec, Report, Ticket};

/// A job that has cost this many workers may be what kills them.
const MAX_TRIES: u32 = 3;
/// A job that ends sooner needs no message but its answer.
const WATCH_AFTER: Duration = Duration::from_millis(50);

/// Dropping `slot` lets the worker pull another.
pub(super) async fn serve(client: &Client, engine: &Arc<Engine>, message: Message, slot: oneshot::Sender<()>) {
    let Some(ack_subject) = message.reply else { return };
    let acknowledge = async |kind: AckKind| {
        if is_connected(client) {
            _ = client.publish(ack_subject.clone(), kind.into()).await;
        }
    };
    match wire::decode::<Ticket>(&message.payload) {
        Ok(ticket) if ticket.format == FORMAT => {
            let gateway = Arc::new(GatewayClient::new(client.clone(), ticket.endpoint.clone()));
            let keep_ticket = async {
                let mut heartbeat = heartbeats();
                loop {
                    heartbeat.tick().await;
                    acknowledge(AckKind::Progress).await;
                }
            };
            let watch = async {
                tokio::time::sleep(WATCH_AFTER).await;
                gateway.watch().await;
            };
            let tries = ticket.tries.saturating_add(deliveries(&ack_subject));
            tokio::select! {
                biased;
                _ = work(engine, &gateway, ticket, tries, slot) => {}
                () = watch => tracing::debug!("stopped a job that its gateway no longer wants"),
                () = keep_ticket => {}
            }
        }
        _ => tracing::error!("dropping a ticket that is not in format {FORMAT}"),
    }
    acknowledge(AckKind::Ack).await;
}

/// How often JetStream has delivered the ticket: `$JS.ACK.[domain.account.]stream.consumer.COUNT.…`.
fn deliveries(ack_subject: &str) -> u32 {
    let tokens: Vec<_> = ack_subject.split('.').collect();
    tokens.get(if tokens.len() == 9 { 4 } else { 6 }).and_then(|count| count.parse().ok()).unwrap_or(1)
}

async fn work(
    engine: &Arc<Engine>,
    gateway: &Arc<GatewayClient>,
    ticket: Ticket,
    tries: u32,
    slot: oneshot::Sender<()>,
) -> Result<(), Stopped> {
    if tries > MAX_TRIES {
        drop(slot);
        tracing::error!("giving up a job after {MAX_TRIES} tries");
        return gateway.send(Report::Failure(format!("the job was given up after {MAX_TRIES} tries"))).await;
    }
    if ticket.live || tries > 1 {
        gateway.claim().await?;
    }
    let spec = if ticket.spec.len() == ticket.length { ticket.spec } else { gateway.fetch(ticket.length).await? };
    tracing::debug!(tries, "running a job");
    let (console, terminal) = ticket.live.then(Console::pair).unzip();
    let run = async {
        let answer = run(engine, spec, gateway.clone(), console).await;
        drop(slot);
        Ok(answer)
    };
    let (answer, ()) = tokio::try_join!(run, relay(gateway, terminal))?;
    let report = match answer {
        Ok(mut answer) => {
            let raw = answer.outcome_mut().map(|outcome| std::mem::take(&mut outcome.raw));
            Report::Answer(Box::new(answer), raw.unwrap_or_default())
        }
        Err(Error::OutOfTime) => Report::OutOfTime,
        Err(cause) => {
            tracing::error!(%cause, "a job failed");
            Report::Failure(cause.to_string())
        }
    };
    gateway.send(report).await
}

async fn run(
    engine: &Arc<Engine>,
    spec: Bytes,
    gateway: Arc<GatewayClient>,
    console: Option<Console>,
) -> Result<Answer, Error> {
    let JobSpec { job, policy, caller, deadline } =
        wire::decode(&{ spec }).map_err(|error| Error::Internal(error.to_string()))?;
    let deadline = deadline.map(|at| Instant::now() + at.duration_since(SystemTime::now()).unwrap_or_default());
    let mut job = engine.validate_under(policy, job)?.with_data(Some(gateway)).plan(&caller).await?;
    if let Some(console) = console {
        job.attach(console);
    }
    job.run(engine.slot(&caller).await?, deadline).await
}

/// Carries a live job's output and input, until its output ends.
async fn relay(gateway: &GatewayClient, terminal: Option<Terminal>) -> Result<(), Stopped> {
    let Some(Terminal { mut events, input }) = terminal else { return Ok(()) };
    let output = async {
        while let Some(event) = events.recv().await {
            gateway.send(Report::Event(event)).await?;
        }
        Ok(())
    };
    let input = async move {
        for number in 0.. {
            let Some(keystroke) = gateway.keystroke(number).await else { break };
            _ = input.send(keystroke).await;
        }
        drop(input);
        pending().await
    };
    tokio::select! { sent = output => sent, never = input => never }
}
