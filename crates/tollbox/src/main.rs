//! The `tollbox` command: settings and wiring.

mod commands;
mod settings;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use commands::{
    batch, doctor, embedded, environments, eval, judge, keys, languages, ledger, manual, mcp, packages, problem,
    project, run, serve, worker,
};
use console::style;

#[global_allocator]
static ALLOCATOR: tollbox_sandbox::HugePageAllocator = tollbox_sandbox::HugePageAllocator;

/// Runs untrusted code in a Linux sandbox, and tells whether it passes its tests.
#[derive(Parser)]
#[command(name = "tollbox", version, after_help = settings::HELP)]
struct Cli {
    /// The settings file [default: tollbox.toml here, else in ~/.config/tollbox]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<std::path::PathBuf>,
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: settings::Logging,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the HTTP API
    Serve(Box<serve::Serve>),
    /// Run the jobs of gateways, taken from a NATS queue
    Worker(Box<worker::Worker>),
    /// Run a program in the sandbox, and exit as it does
    Run(run::Run),
    /// Run tests against code; exits with 1 if they fail
    Verify(judge::Verify),
    /// Check code against a JSON file of cases; exits with 1 if any fails
    Test(judge::Test),
    /// Run a project's own tests; exits with 1 if they fail
    Project(project::Project),
    /// Run a JSON Lines file of jobs, and sum up with pass@k; exits with 1 if a line is bad
    Batch(batch::Batch),
    /// Judge a model's samples on a public benchmark, and sum up with pass@k
    Eval(eval::Eval),
    /// Store and check contest problems
    #[command(subcommand)]
    Problem(problem::Problem),
    /// Judge a folder of students' submissions against a problem, and write a CSV of grades
    Grade(problem::Grade),
    /// Serve the Model Context Protocol on standard input and output
    Mcp(mcp::Mcp),
    /// The languages that can be run
    #[command(subcommand)]
    Languages(languages::Languages),
    /// Libraries for jobs to import
    #[command(subcommand)]
    Packages(packages::Packages),
    /// Named sets of toolchains, libraries and programs
    #[command(subcommand)]
    Env(environments::Environments),
    /// Manage API keys, and show what they have used
    Keys(keys::Keys),
    /// Show the takings, list what is unsettled, export, back up, reconcile, and check receipts
    Ledger(ledger::LedgerCommand),
    /// Check this host, and say how to fix what it lacks
    Doctor(doctor::Doctor),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages, for a package
    #[command(hide = true)]
    Manual { folder: std::path::PathBuf },
    /// Serve the client that started this process
    #[command(hide = true)]
    Embedded(Box<embedded::Embedded>),
}

fn main() -> ExitCode {
    if tollbox_engine::is_helper() {
        return tollbox_engine::run_helper();
    }
    tollbox_sandbox::limit_retained_memory();
    dispatch().unwrap_or_else(|error| {
        eprintln!("{} {error:#}", style("error:").for_stderr().red().bold());
        ExitCode::from(2)
    })
}

#[tokio::main]
async fn dispatch() -> anyhow::Result<ExitCode> {
    let Cli { command, logging, .. } = settings::parse()?;
    let _flush = logging.start();
    match command {
        Command::Serve(serve) => serve.execute().await,
        Command::Worker(worker) => worker.execute().await,
        Command::Run(run) => run.execute().await,
        Command::Verify(verify) => verify.execute().await,
        Command::Test(test) => test.execute().await,
        Command::Batch(batch) => batch.execute().await,
        Command::Project(project) => project.execute().await,
        Command::Eval(eval) => eval.execute().await,
        Command::Problem(problem) => problem.execute().await,
        Command::Grade(grade) => grade.execute().await,
        Command::Mcp(mcp) => mcp.execute().await,
        Command::Languages(languages) => languages.execute().await,
        Command::Packages(packages) => packages.execute().await,
        Command::Env(environments) => environments.execute().await,
        Command::Keys(keys) => keys.execute().await,
        Command::Ledger(ledger) => ledger.execute().await,
        Command::Doctor(doctor) => doctor.execute().await,
        Command::Completions { shell } => manual::print_completions(Cli::command(), shell),
        Command::Manual { folder } => manual::write_pages(Cli::command(), &folder),
        Command::Embedded(embedded) => embedded.execute().await,
    }
}
