//! `tollbox embedded`: the server behind the clients' `Client.local()`, which is no interface for anything else.
//!
//! It prints its URL and serves until its standard input ends, so it cannot outlive its parent. It uses the installed
//! languages and the settings of limits, and no server's stores, prices or callers.

use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::time::Duration;
use std::{io, thread};

use anyhow::{Context, Result};
use clap::Args;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tollbox_server::{Judge0, Rules, Server, submissions};

use super::serve::serve_while_loading;
use super::{say, stopping};
use crate::settings::{Capacity, Sandboxing, SessionRules};

#[derive(Args)]
pub struct Embedded {
    #[command(flatten)]
    sandboxing: Sandboxing,
    #[command(flatten)]
    capacity: Capacity,
    #[command(flatten)]
    sessions: SessionRules,
}

impl Embedded {
    pub async fn execute(self) -> Result<ExitCode> {
        let stores = tempfile::tempdir().context("cannot make a temporary directory")?;
        let submissions = submissions::Sqlite::open(&stores.path().join("submissions.sqlite"), 0)?;
        let judge0 = Judge0::new(std::sync::Arc::new(submissions), Duration::ZERO, Vec::new())?;
        let sessions = self.sessions.open_in(&self.capacity.sessions, stores.path()).await?;
        let (engine, loading) = self.sandboxing.serving_engine(&self.capacity).await?;
        let server = Server { engine, billing: None, judge0, sessions, rules: Rules::for_own_use() };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (close, closed) = oneshot::channel::<()>();
        // In a thread of its own, since the runtime would wait for a blocking read before it shut down.
        thread::spawn(move || (io::copy(&mut io::stdin(), &mut io::sink()), close).0);
        stopping::gracefully(async |signalled| {
            say(format_args!("http://{}", listener.local_addr()?));
            let stop = async {
                tokio::select! { () = signalled => {}, _ = closed => {} }
            };
            serve_while_loading(server, listener, stop, loading).await
        })
        .await
    }
}
