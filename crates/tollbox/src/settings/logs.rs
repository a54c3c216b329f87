//! The log, on standard error.

use clap::{Args, ValueEnum};
use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Args)]
#[command(next_help_heading = "Log")]
pub struct Logging {
    /// The least that is logged: error, warn, info or debug
    #[arg(long, global = true, env = "TOLLBOX_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    log_level: Level,
    /// The form of each line
    #[arg(
        long,
        global = true,
        env = "TOLLBOX_LOG_FORMAT",
        default_value = "text",
        ignore_case = true,
        value_name = "FORMAT"
    )]
    log_format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logging {
    /// Lines are dropped if nobody reads them, so that a stalled log never stalls a job. Dropping the result flushes.
    pub fn start(&self) -> WorkerGuard {
        let (writer, flush) = NonBlockingBuilder::default().buffered_lines_limit(8192).finish(std::io::stderr());
        let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false);
        let lines = match self.log_format {
            Format::Text => lines.boxed(),
            Format::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        };
        // Libraries trace whole messages, which would put source code in the log.
        let levels =
            Targets::new().with_target("tollbox", self.log_level).with_default(self.log_level.min(Level::WARN));
        // It warns of each bad request, in the caller's words.
        let levels = levels.with_target("rmcp", Level::ERROR);
        tracing_subscriber::registry().with(lines.with_filter(levels)).init();
        flush
    }
}
