//! Sends a job to a server, or to a local engine through the same code, so that both answer alike.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::{Value, json};
use tollbox_server::Route;

use super::text;
use crate::settings::Sandboxing;

#[derive(Args)]
pub struct Client {
    /// The language [default: by the file's extension]
    #[arg(long, short)]
    language: Option<String>,
    /// The language's version: exact, a prefix or a range
    #[arg(long, value_name = "VERSION")]
    language_version: Option<String>,
    /// The time limit of the run, or of each case
    #[arg(long)]
    timeout_ms: Option<u64>,
    /// The memory limit
    #[arg(long)]
    memory_mb: Option<u64>,
    /// Print the API's answer
    #[arg(long)]
    pub json: bool,
    /// Use this server in place of the local sandbox
    #[arg(long, env = "TOLLBOX_SERVER", value_name = "URL")]
    server: Option<String>,
    /// The API key for that server
    #[arg(long, env = "TOLLBOX_API_KEY", hide_env_values = true, value_name = "KEY")]
    api_key: Option<String>,
    #[command(flatten)]
    sandboxing: Sandboxing,
}

impl Client {
    /// Adds the language and limits to `body`. `sources` are the files that tell the language.
    pub async fn call(&self, route: Route, sources: &[impl AsRef<Path>], mut body: Value) -> Result<Value> {
        let language = self.language(sources, &body)?;
        for (field, value) in [("timeoutMs", self.timeout_ms), ("memoryMb", self.memory_mb)] {
            value.inspect(|&value| body["limits"][field] = value.into());
        }
        self.language_version.as_ref().inspect(|&version| body["version"] = json!(version));
        body["language"] = json!(language);
        match &self.server {
            Some(server) => post(server, self.api_key.as_deref(), route, &body).await,
            None => {
                let engine = self.sandboxing.engine(route == Route::Test)?;
                for language in [Some(&*language), body["checker"]["language"].as_str()].into_iter().flatten() {
                    let trials = engine.offer(Some(language), false).await?;
                    if let Some(Err(cause)) = trials.into_iter().map(|trial| trial.result).min_by_key(Result::is_err) {
                        bail!("{language} does not work here: {cause}\n`tollbox doctor` says how to mend it");
                    }
                }
                Ok(serde_json::from_slice(&route.call(&engine, "local", body.to_string().as_bytes()).await?)?)
            }
        }
    }

    fn language(&self, sources: &[impl AsRef<Path>], body: &Value) -> Result<String> {
        if let Some(language) = self.language.as_deref().or(body["language"].as_str()) {
            return Ok(language.into());
        }
        let catalogue = self.sandboxing.storage.catalogue()?;
        let language = sources.iter().find_map(|source| catalogue.of_file(&source.as_ref().to_string_lossy()));
        Ok(language.context("the file's extension does not tell its language; name it with --language")?.name.clone())
    }
}

async fn post(server: &str, api_key: Option<&str>, route: Route, body: &Value) -> Result<Value> {
    let scheme = if server.contains("://") { "" } else { "http://" };
    let url = format!("{scheme}{}{}", server.trim().trim_end_matches('/'), route.path());
    let request = reqwest::Client::new().post(&url).json(body);
    let request = api_key.into_iter().fold(request, |request, key| request.bearer_auth(key.trim()));
    let reply = request.send().await.with_context(|| format!("cannot reach {server}"))?;
    let status = reply.status();
    let answer: Value =
        reply.json().await.with_context(|| format!("{url} answered {status}, and not as tollbox does"))?;
    if !status.is_success() {
        bail!("{} ({status})", text(&answer["error"]));
    }
    Ok(answer)
}

/// UTF-8, or what a BOM says, as in the UTF-16 that PowerShell writes.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{} is not UTF-8 text; save it as UTF-8", path.display());
    Ok(text.into_owned())
}
