//! How a server ends: gracefully at the first signal, and at once at the second.

use std::process::ExitCode;

use anyhow::Result;
use futures_util::future::BoxFuture;
use tokio::signal::unix::{SignalKind, signal};

/// `serve` is given a future that resolves when it should finish its current work and return.
pub async fn gracefully(serve: impl AsyncFnOnce(BoxFuture<'static, ()>) -> Result<()>) -> Result<ExitCode> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (drain, draining) = tokio::sync::oneshot::channel();
    let signals = async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        tracing::info!("finishing the calls in hand; a second signal stops at once");
        _ = drain.send(());
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    };
    tokio::select! {
        served = serve(Box::pin(async move { _ = draining.await })) => served.map(|()| ExitCode::SUCCESS),
        () = signals => Ok(ExitCode::FAILURE),
    }
}
