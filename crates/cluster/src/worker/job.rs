//! One ticket, from its delivery to its acknowledgement.

use std::future::pending;
use std::time::{Duration, Instant, SystemTime};

use async_nats::Message;
use async_nats::jetstream::AckKind;
use bytes::Bytes;
use tokio::sync::oneshot;
use tollbox_engine::{Answer, Console, Terminal};

use super::Worker;
use super::line::{Line, Stopped};
use crate::every;
use crate::link::is_connected;
use crate::wire::{self, FORMAT, Order, PULSE, Report, Ticket};

/// A job that has cost this many workers may be what kills them.
const MOST_TRIES: u32 = 3;
/// A job that ends sooner needs no message but its answer.
const UNWATCHED: Duration = Duration::from_millis(50);

/// Dropping `slot` lets the worker pull another.
pub(super) async fn serve(worker: &Worker, message: Message, slot: oneshot::Sender<()>) {
    let Some(receipt) = message.reply else { return };
    let acknowledge = async |kind: AckKind| {
        if is_connected(&worker.client) {
            _ = worker.client.publish(receipt.clone(), kind.into()).await;
        }
    };
    match wire::decode::<Ticket>(&message.payload) {
        Ok(ticket) if ticket.format == FORMAT => {
            let line = Line::new(&worker.client, ticket.desk.clone());
            let keep_ticket = async {
                let mut pulse = every(PULSE);
                loop {
                    pulse.tick().await;
                    acknowledge(AckKind::Progress).await;
                }
            };
            let watch = async {
                tokio::time::sleep(UNWATCHED).await;
                line.watch().await;
            };
            let tries = ticket.tries.saturating_add(deliveries(&receipt));
            tokio::select! {
                biased;
                _ = work(worker, &line, ticket, tries, slot) => {}
                () = watch => tracing::debug!("stopped a job that its gateway no longer wants"),
                () = keep_ticket => {}
            }
        }
        _ => tracing::error!("dropping a ticket that is not in format {FORMAT}"),
    }
    acknowledge(AckKind::Ack).await;
}

/// How often JetStream has delivered the ticket: `$JS.ACK.[domain.account.]stream.consumer.COUNT.…`.
fn deliveries(receipt: &str) -> u32 {
    let tokens: Vec<_> = receipt.split('.').collect();
    tokens.get(if tokens.len() == 9 { 4 } else { 6 }).and_then(|count| count.parse().ok()).unwrap_or(1)
}

async fn work(
    worker: &Worker,
    line: &Line<'_>,
    ticket: Ticket,
    tries: u32,
    slot: oneshot::Sender<()>,
) -> Result<(), Stopped> {
    if tries > MOST_TRIES {
        drop(slot);
        tracing::error!("giving up a job after {MOST_TRIES} tries");
        return line.send(Report::Failure(format!("the job was given up after {MOST_TRIES} tries"))).await;
    }
    if ticket.live || tries > 1 {
        line.claim().await?;
    }
    let order = if ticket.order.len() == ticket.length { ticket.order } else { line.fetch(ticket.length).await? };
    tracing::debug!(tries, "running a job");
    let (console, terminal) = ticket.live.then(Console::pair).unzip();
    let run = async {
        let answer = run(worker, order, console).await;
        drop(slot);
        Ok(answer)
    };
    let (answer, ()) = tokio::try_join!(run, relay(line, terminal))?;
    line.send(answer.map_or_else(Report::Failure, |mut answer| {
        let raw = answer.outcome_mut().map(|outcome| std::mem::take(&mut outcome.raw));
        Report::Answer(Box::new(answer), raw.unwrap_or_default())
    }))
    .await
}

async fn run(Worker { engine, .. }: &Worker, order: Bytes, console: Option<Console>) -> Result<Answer, String> {
    let Order { job, policy, caller, deadline } = wire::decode(&{ order })?;
    let deadline = deadline.map(|at| Instant::now() + at.duration_since(SystemTime::now()).unwrap_or_default());
    let answer = async {
        let mut plan = engine.accept_under(policy, job).await?;
        console.into_iter().for_each(|console| plan.attach(console));
        plan.run(engine.slot(&caller).await?, deadline).await
    };
    answer.await.map_err(|error| error.to_string()).inspect_err(|cause| tracing::error!(cause, "a job failed"))
}

/// Carries a live job's output and input, until its output ends.
async fn relay(line: &Line<'_>, terminal: Option<Terminal>) -> Result<(), Stopped> {
    let Some(Terminal { mut events, input }) = terminal else { return Ok(()) };
    let output = async {
        while let Some(event) = events.recv().await {
            line.send(Report::Event(event)).await?;
        }
        Ok(())
    };
    let input = async move {
        for number in 0.. {
            let Some(keystroke) = line.read(number).await else { break };
            _ = input.send(keystroke).await;
        }
        drop(input);
        pending().await
    };
    tokio::select! { sent = output => sent, never = input => never }
}
