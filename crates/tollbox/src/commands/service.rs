//! Where a command's jobs go: to a server, or to a local engine that answers as a server would.

use std::collections::BTreeMap;
use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::body::{Bytes, to_bytes};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, Response};
use axum::response::IntoResponse;
use clap::Args;
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};
use tollbox_engine::LocalEngine;
use tollbox_languages::Catalogue;
use tollbox_server::blobs::Quota;
use tollbox_server::{Problems, Route, is_problem_id};

use crate::settings::{Database, Limiting, Sandboxing, Storage};

/// Far longer than any job and its wait in a queue.
const LONGEST_CALL: Duration = Duration::from_secs(30 * 60);

pub type Reply = Response<Bytes>;

#[derive(Args)]
pub struct Destination {
    /// Use this server in place of the local sandbox
    #[arg(long, env = "TOLLBOX_SERVER", value_name = "URL")]
    server: Option<String>,
    /// The API key for that server
    #[arg(long, env = "TOLLBOX_API_KEY", hide_env_values = true, value_name = "KEY")]
    api_key: Option<String>,
    #[command(flatten)]
    pub sandboxing: Sandboxing,
    #[command(flatten)]
    limiting: Limiting,
}

pub enum Service {
    Local(Local),
    Remote(Remote),
}

pub struct Local {
    pub engine: LocalEngine,
    catalogue: Catalogue,
    /// The languages that have been tried, each with why it does not work, if so.
    tried: Mutex<BTreeMap<String, Option<String>>>,
    has_all: OnceCell<()>,
    problems: Option<Box<Problems>>,
}

pub struct Remote {
    url: String,
    http: reqwest::Client,
}

impl Destination {
    /// `warm` pays off for a command that runs many jobs.
    pub fn open(&self, warm: bool) -> Result<Service> {
        let Some(server) = self.server.as_deref().map(str::trim).filter(|server| !server.is_empty()) else {
            let engine = self.sandboxing.limited_engine(&self.limiting, warm)?;
            let catalogue = self.sandboxing.storage.catalogue()?;
            let (tried, has_all) = Default::default();
            return Ok(Service::Local(Local { engine, catalogue, tried, has_all, problems: None }));
        };
        let mut headers = HeaderMap::new();
        if let Some(key) = &self.api_key {
            let mut value =
                HeaderValue::try_from(format!("Bearer {}", key.trim())).context("--api-key is not a key")?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let http = reqwest::Client::builder().default_headers(headers).timeout(LONGEST_CALL);
        let http = http.connect_timeout(Duration::from_secs(10)).tcp_keepalive(Duration::from_secs(15)).build()?;
        let scheme = if server.contains("://") { "" } else { "http://" };
        Ok(Service::Remote(Remote { url: format!("{scheme}{}", server.trim_end_matches('/')), http }))
    }
}

impl Service {
    /// An `Err` means that there was no reply. A refusal is a reply.
    pub async fn post(&self, route: Route, body: Bytes, headers: HeaderMap) -> Result<Reply> {
        match self {
            Self::Local(local) => local.post(route, &body).await,
            Self::Remote(remote) => {
                let request = remote.http.post(format!("{}{}", remote.url, route.path())).headers(headers);
                remote.send(request.header(CONTENT_TYPE, "application/json").body(body)).await
            }
        }
    }

    /// Lets the local sandbox use the problems that a server with the same storage has.
    pub async fn with_problems(mut self, database: &Database, storage: &Storage) -> Result<Self> {
        if let Self::Local(local) = &mut self {
            let quota = Quota { caller_mb: u32::MAX, total_mb: u32::MAX };
            local.problems = Some(Problems::new(database.blobs(storage, quota).await?).into());
        }
        Ok(self)
    }

    /// Returns its id.
    pub async fn store_problem(&self, body: File) -> Result<String> {
        match self {
            Self::Local(local) => {
                local.load_all().await?;
                Ok(tollbox_server::store_problem(local.problems()?, &local.engine.engine, body).await?)
            }
            Self::Remote(remote) => {
                let request = remote.http.post(format!("{}/api/problems", remote.url));
                let request = request.header(CONTENT_TYPE, "application/json").body(tokio::fs::File::from_std(body));
                let stored = remote.data(request).await?;
                Ok(stored["id"].as_str().context("the server does not answer as tollbox does")?.into())
            }
        }
    }

    pub async fn delete_problem(&self, id: &str) -> Result<()> {
        ensure!(is_problem_id(id), "`{id}` is not a problem's id");
        match self {
            Self::Local(local) => Ok(local.problems()?.delete(id, "").await?),
            Self::Remote(remote) => {
                remote.data(remote.http.delete(format!("{}/api/problems/{}", remote.url, id.trim()))).await.map(drop)
            }
        }
    }

    pub async fn get_languages(&self) -> Result<Reply> {
        match self {
            Self::Local(local) => {
                let _trying = local.tried.lock().await;
                local.engine.load(None, false).await?;
                Ok(Reply::new(tollbox_server::languages(&local.engine.engine).to_string().into()))
            }
            Self::Remote(remote) => remote.send(remote.http.get(format!("{}/api/languages", remote.url))).await,
        }
    }
}

/// What a reply that is not a 2xx says.
#[derive(Deserialize)]
pub struct Refusal {
    pub code: String,
    pub error: String,
}

impl Refusal {
    pub fn of(reply: &Reply) -> Self {
        serde_json::from_slice(reply.body()).unwrap_or_else(|_| Self {
            code: "internal".into(),
            error: format!("the server answered {}, and not as tollbox does", reply.status()),
        })
    }
}

impl Local {
    async fn post(&self, route: Route, body: &[u8]) -> Result<Reply> {
        match tollbox_server::languages_needed(route, body) {
            Some(languages) => {
                for language in languages {
                    self.load(&language).await?;
                }
            }
            None => self.load_all().await?,
        }
        match tollbox_server::call(route, &self.engine.engine, self.problems.as_deref(), body).await {
            Ok(answer) => Ok(Reply::new(answer)),
            Err(error) => {
                let (head, body) = error.into_response().into_parts();
                Ok(Reply::from_parts(head, to_bytes(body, usize::MAX).await?))
            }
        }
    }

    fn problems(&self) -> Result<&Problems> {
        self.problems.as_deref().context("this command has no store of problems")
    }

    /// A project may need any of its environment's languages, and a refusal names them all.
    async fn load_all(&self) -> Result<()> {
        self.has_all.get_or_try_init(async || self.engine.load(None, false).await.map(drop)).await?;
        Ok(())
    }

    /// Loads a language at its first use, so that a command tries only the toolchains that it needs.
    async fn load(&self, language: &str) -> Result<()> {
        let Some(name) = self.catalogue.find(language).map(|language| &language.name) else { return Ok(()) };
        let mut tried = self.tried.lock().await;
        if !tried.contains_key(name) {
            let trials = self.engine.load(Some(name), false).await?;
            let best = trials.into_iter().map(|trial| trial.result).min_by_key(Result::is_err);
            tried.insert(name.clone(), best.and_then(Result::err));
        }
        match &tried[name] {
            Some(cause) => {
                let remedy = tollbox_sandbox::check_sandbox().await.remedy;
                bail!(
                    "{name} does not work here: {cause}\n{}",
                    remedy.as_deref().unwrap_or("`tollbox doctor` says how to fix it")
                )
            }
            None => Ok(()),
        }
    }
}

impl Remote {
    /// Neither body is held whole.
    pub async fn stream(&self, request: axum::http::Request<reqwest::Body>) -> Result<Response<reqwest::Body>> {
        let (head, body) = request.into_parts();
        let request = self.http.request(head.method, format!("{}{}", self.url, head.uri)).headers(head.headers);
        let response = request.body(body).send().await.map_err(reqwest::Error::without_url);
        Ok(response.with_context(|| format!("cannot reach {}", self.url))?.into())
    }

    /// The `data` of a reply that must be a success.
    async fn data(&self, request: RequestBuilder) -> Result<Value> {
        let reply = self.send(request).await?;
        ensure!(reply.status().is_success(), Refusal::of(&reply).error);
        Ok(serde_json::from_slice::<Value>(reply.body()).unwrap_or_default()["data"].take())
    }

    async fn send(&self, request: RequestBuilder) -> Result<Reply> {
        let exchange = async {
            let mut response = request.send().await?;
            let mut reply = Reply::default();
            (*reply.status_mut(), *reply.headers_mut()) = (response.status(), std::mem::take(response.headers_mut()));
            *reply.body_mut() = response.bytes().await?;
            Ok(reply)
        };
        exchange.await.map_err(reqwest::Error::without_url).with_context(|| format!("cannot reach {}", self.url))
    }
}
