//! Each setting is a flag, a `TOLLBOX_*` variable and a key in `tollbox.toml`, in that order of precedence.
//!
//! A setting is declared once, as a flag with `env`; its key in the file is the flag's name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::BoolishValueParser;
use clap::{Args, Command, Parser, value_parser};
use tollbox_cluster::Link;
use tollbox_engine::{Config, Engine, Limits, Policy};
use tollbox_languages::Catalogue;

pub const HELP: &str =
    "Each setting is a flag, a TOLLBOX_* variable or a key in tollbox.toml, in that order of precedence.";

const POOL_MEMORY_MB: u32 = 1024;
const STANDARD: Policy = Policy::DEFAULT;

/// Where things are stored.
#[derive(Args, Clone)]
pub struct Storage {
    /// Holds everything that tollbox stores [default: ~/.local/share/tollbox]
    #[arg(long, global = true, env = "TOLLBOX_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
}

/// For every command that makes sandboxes.
#[derive(Args, Clone)]
#[command(next_help_heading = "Sandbox")]
pub struct Sandboxing {
    #[command(flatten)]
    pub storage: Storage,
    /// Run even with no cgroup, and so with no limit on memory or CPU time
    #[arg(long, env = "TOLLBOX_ALLOW_WEAK_LIMITS", value_parser = BoolishValueParser::new())]
    pub allow_weak_limits: bool,
}

/// What a server allows.
#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct Capacity {
    /// Jobs that run at once [default: one for each core]
    #[arg(long, env = "TOLLBOX_SLOTS", value_parser = value_parser!(u16).range(1..=512))]
    slots: Option<u16>,
    /// Jobs that may wait for a slot; more are refused
    #[arg(long, env = "TOLLBOX_QUEUE", default_value_t = 1024)]
    queue: u32,
    /// Start every job from nothing, with no templates or pools
    #[arg(long, env = "TOLLBOX_COLD", value_parser = BoolishValueParser::new())]
    cold: bool,
    /// What the sandboxes that wait for jobs may hold together
    #[arg(long, env = "TOLLBOX_POOL_MEMORY_MB", default_value_t = POOL_MEMORY_MB)]
    pool_memory_mb: u32,
    /// Memory for builds that their caller may send again
    #[arg(long, env = "TOLLBOX_BUILD_CACHE_MB", default_value_t = 256)]
    build_cache_mb: u32,
    /// What running jobs and unread answers may hold together; jobs wait for room [default: half of the memory]
    #[arg(long, env = "TOLLBOX_JOB_MEMORY_MB", value_parser = value_parser!(u32).range(64..))]
    job_memory_mb: Option<u32>,
    /// A run's time, unless the request says otherwise
    #[arg(long, env = "TOLLBOX_TIMEOUT_MS", value_parser = positive(), default_value_t = STANDARD.defaults.timeout_ms)]
    timeout_ms: u64,
    /// The most wall or CPU time that a request may ask for
    #[arg(long, env = "TOLLBOX_MAX_TIMEOUT_MS", value_parser = positive(), default_value_t = STANDARD.ceilings.timeout_ms)]
    max_timeout_ms: u64,
    /// A build's time, unless the request says otherwise
    #[arg(long, env = "TOLLBOX_COMPILE_TIMEOUT_MS", value_parser = positive(), default_value_t = STANDARD.defaults.compile_timeout_ms)]
    compile_timeout_ms: u64,
    /// The most that a request may ask for
    #[arg(long, env = "TOLLBOX_MAX_COMPILE_TIMEOUT_MS", value_parser = positive(), default_value_t = STANDARD.ceilings.compile_timeout_ms)]
    max_compile_timeout_ms: u64,
    /// A run's memory, unless the request or the language says otherwise
    #[arg(long, env = "TOLLBOX_MEMORY_MB", value_parser = positive(), default_value_t = STANDARD.defaults.memory_mb)]
    memory_mb: u64,
    /// The most that a request may ask for
    #[arg(long, env = "TOLLBOX_MAX_MEMORY_MB", value_parser = positive(), default_value_t = STANDARD.ceilings.memory_mb)]
    max_memory_mb: u64,
    /// Output kept of each stream, unless the request says otherwise
    #[arg(long, env = "TOLLBOX_OUTPUT_BYTES", value_parser = positive(), default_value_t = STANDARD.defaults.output_bytes)]
    output_bytes: u64,
    /// The most that a request may ask for
    #[arg(long, env = "TOLLBOX_MAX_OUTPUT_BYTES", value_parser = positive(), default_value_t = STANDARD.ceilings.output_bytes)]
    max_output_bytes: u64,
    /// Processes and threads of one job
    #[arg(long, env = "TOLLBOX_MAX_TASKS", value_parser = value_parser!(u64).range(1..=1 << 22), default_value_t = STANDARD.tasks)]
    max_tasks: u64,
    /// What one job may write to files
    #[arg(long, env = "TOLLBOX_MAX_DISK_MB", value_parser = value_parser!(u64).range(1..4096), default_value_t = STANDARD.disk_mb)]
    max_disk_mb: u64,
    /// How many files one job may have
    #[arg(long, env = "TOLLBOX_MAX_FILES", value_parser = positive(), default_value_t = STANDARD.disk_files)]
    max_files: u64,
}

fn positive() -> clap::builder::RangedU64ValueParser {
    value_parser!(u64).range(1..1 << 32)
}

impl Storage {
    pub fn data_dir(&self) -> Result<PathBuf> {
        let folder = self.data_dir.clone().or_else(|| Some(dirs::data_dir()?.join("tollbox")));
        Ok(std::path::absolute(folder.context("there is no home folder; set --data-dir")?)?)
    }

    pub fn catalogue(&self) -> Result<Catalogue> {
        Ok(Catalogue::load(&self.data_dir()?.join("catalogue"))?)
    }
}

impl Sandboxing {
    /// An engine for one command's own jobs.
    pub fn engine(&self, warm: bool) -> Result<Arc<Engine>> {
        self.start(Config { warm, ..self.config()? })
    }

    /// An engine that offers all that works here, and all that is installed later.
    pub async fn serving_engine(&self, capacity: &Capacity) -> Result<Arc<Engine>> {
        let engine = self.start(self.config_with(capacity)?)?;
        let trials = engine.offer(None, false).await?;
        if engine.languages().is_empty() {
            let cause =
                trials.into_iter().find_map(|trial| trial.result.err()).unwrap_or("no toolchain was found".into());
            bail!("no language works here: {cause}\n`tollbox doctor` says how to mend it");
        }
        engine.warm_up();
        engine.follow_installations();
        Ok(engine)
    }

    /// An engine that makes no sandbox, and sends its jobs to workers.
    pub async fn gateway_engine(&self, capacity: &Capacity, link: &Link) -> Result<Arc<Engine>> {
        let (config, catalogue) = (self.config_with(capacity)?, self.storage.catalogue()?);
        let opened = tollbox_cluster::open_gateway(link, |workers| Engine::gateway(config, catalogue, workers));
        opened.await.map_err(anyhow::Error::msg)
    }

    fn config_with(&self, capacity: &Capacity) -> Result<Config> {
        let Capacity { timeout_ms, compile_timeout_ms, memory_mb, output_bytes, .. } = *capacity;
        let policy = Policy {
            defaults: Limits { timeout_ms, compile_timeout_ms, memory_mb, output_bytes },
            ceilings: Limits {
                timeout_ms: capacity.max_timeout_ms,
                compile_timeout_ms: capacity.max_compile_timeout_ms,
                memory_mb: capacity.max_memory_mb,
                output_bytes: capacity.max_output_bytes,
            },
            tasks: capacity.max_tasks,
            disk_mb: capacity.max_disk_mb,
            disk_files: capacity.max_files,
        };
        let (slots, queue) = (capacity.slots.map(usize::from), capacity.queue as usize);
        let Capacity { pool_memory_mb, build_cache_mb, job_memory_mb, .. } = *capacity;
        Ok(Config {
            policy,
            slots,
            queue,
            warm: !capacity.cold,
            pool_memory_mb,
            build_cache_mb,
            job_memory_mb,
            ..self.config()?
        })
    }

    fn config(&self) -> Result<Config> {
        let (data_dir, allow_weak_limits) = (self.storage.data_dir()?, self.allow_weak_limits);
        Ok(Config {
            data_dir,
            policy: STANDARD,
            slots: None,
            queue: 1024,
            warm: false,
            pool_memory_mb: POOL_MEMORY_MB,
            build_cache_mb: 0,
            job_memory_mb: None,
            allow_weak_limits,
        })
    }

    fn start(&self, config: Config) -> Result<Arc<Engine>> {
        let engine = Engine::start(config, self.storage.catalogue()?)
            .map_err(|error| anyhow!("{error}\n{}", tollbox_sandbox::cgroup_remedy()))?;
        if engine.has_weak_limits() {
            eprintln!(
                "warning: there is no cgroup, so memory and CPU time are not limited, and one job can slow others"
            );
        }
        Ok(engine)
    }
}

/// Parses the command line, with the settings file's values as defaults.
pub fn parse<T: Parser>() -> Result<T> {
    let given =
        T::command().ignore_errors(true).try_get_matches().ok().and_then(|mut found| found.remove_one("config"));
    let usual =
        ["tollbox.toml".into()].into_iter().chain(dirs::config_dir().map(|folder| folder.join("tollbox/tollbox.toml")));
    let path: Option<PathBuf> = given
        .or(env::var_os("TOLLBOX_CONFIG").map(Into::into))
        .or_else(|| usual.into_iter().find(|path| path.exists()));
    let mut command = T::command();
    if let Some(path) = path {
        let apply = || with_defaults(T::command(), &fs::read_to_string(&path)?);
        command = apply().with_context(|| format!("cannot use the settings in {}", path.display()))?;
    }
    Ok(T::from_arg_matches(&command.get_matches())?)
}

fn with_defaults(command: Command, text: &str) -> Result<Command> {
    let mut values = BTreeMap::new();
    for (key, value) in text.parse::<toml::Table>()? {
        let words = value.as_array().cloned().unwrap_or(vec![value]).into_iter().map(|value| match value {
            toml::Value::String(text) => Ok(text),
            toml::Value::Table(_) | toml::Value::Array(_) => {
                bail!("`{key}` takes a plain value; the file has no sections")
            }
            other => Ok(other.to_string()),
        });
        values.insert(key.to_lowercase().replace('_', "-"), words.collect::<Result<Vec<_>>>()?);
    }
    let mut known = BTreeSet::new();
    let command = set_defaults(command, &values, &mut known);
    for key in values.keys() {
        ensure!(known.contains(key), "`{key}` is not a setting; the settings are {}", Vec::from_iter(known).join(", "));
    }
    Ok(command)
}

fn set_defaults(command: Command, values: &BTreeMap<String, Vec<String>>, known: &mut BTreeSet<String>) -> Command {
    let command = command.mut_args(|flag| {
        let Some(name) = flag.get_env().and(flag.get_long()).map(String::from) else { return flag };
        let value = values.get(&name).cloned();
        known.insert(name);
        // A value from the file may be a secret, which `--help` should not show.
        let takes_value = flag.get_action().takes_values();
        value.into_iter().fold(flag, |flag, value| flag.default_values(value).hide_default_value(takes_value))
    });
    command.mut_subcommands(|subcommand| set_defaults(subcommand, values, known))
}
