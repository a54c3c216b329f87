use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};

use super::say;
use crate::settings::Sandboxing;

#[derive(Subcommand)]
pub enum Languages {
    /// List the languages that work here, with their versions
    List(List),
}

#[derive(Args)]
pub struct List {
    /// Print the answer of GET /api/languages
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sandboxing: Sandboxing,
}

impl Languages {
    pub async fn execute(self) -> Result<ExitCode> {
        let Self::List(List { json, sandboxing }) = self;
        let engine = sandboxing.engine(false)?;
        engine.offer(None, false).await?;
        if json {
            say(tollbox_server::languages(&engine));
            return Ok(ExitCode::SUCCESS);
        }
        say(format_args!("{:<16}{:<22}VERSIONS", "LANGUAGE", "JUDGED BY"));
        for offer in engine.languages() {
            let ways = [("stdin", true), ("function", offer.modes.len() > 1), ("verify", offer.verify)];
            let ways: Vec<_> = ways.into_iter().filter_map(|(way, offered)| offered.then_some(way)).collect();
            say(format_args!("{:<16}{:<22}{}", offer.name, ways.join(" "), offer.versions.join(", ")));
        }
        Ok(ExitCode::SUCCESS)
    }
}
