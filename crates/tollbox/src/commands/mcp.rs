//! `mcp`: the tools on standard input and output.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::body::Bytes;
use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use serde_json::Value;
use tollbox_server::mcp::{Backend, Exchange, JobTool, serve_stdio};

use super::service::{Destination, Refusal, Service};

/// The first trial of every toolchain can take minutes.
const LANGUAGES_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Args)]
pub struct Mcp {
    #[command(flatten)]
    destination: Destination,
}

impl Mcp {
    pub async fn execute(self) -> Result<ExitCode> {
        serve_stdio(self.destination.open(true)?).await?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Backend for Service {
    async fn call(&self, tool: &JobTool, body: Bytes, payment: Option<&Value>) -> Exchange {
        relay(self, tool, body, payment).await.unwrap_or_else(|error| Err(format!("{error:#}")).into())
    }

    async fn languages(&self) -> Result<Value, String> {
        let answer = async {
            let reply = self.get_languages().await?;
            ensure!(reply.status().is_success(), Refusal::of(&reply).error);
            Ok(serde_json::from_slice(reply.body())?)
        };
        answer.await.map_err(|error| format!("{error:#}"))
    }

    async fn languages_soon(&self) -> Result<Value, String> {
        match (tokio::time::timeout(LANGUAGES_TIMEOUT, self.languages()).await, self) {
            (Ok(Ok(answer)), _) => Ok(answer),
            (_, Self::Local(local)) => Ok(tollbox_server::languages(&local.engine.engine)),
            (_, Self::Remote(_)) => Err("the server has not listed its languages".into()),
        }
    }
}

/// What x402 carries as JSON over MCP, it carries in base64 headers over HTTP.
async fn relay(service: &Service, tool: &JobTool, body: Bytes, payment: Option<&Value>) -> Result<Exchange> {
    let mut headers = HeaderMap::new();
    if let Some(payment) = payment {
        headers.insert("payment-signature", BASE64_STANDARD.encode(payment.to_string()).try_into()?);
    }
    let reply = service.post(tool.route, body, headers).await?;
    let header = |name: &str| reply.headers().get(name)?.to_str().ok();
    let decoded = |name| serde_json::from_slice(&BASE64_STANDARD.decode(header(name)?).ok()?).ok();
    let refusal = (!reply.status().is_success()).then(|| Refusal::of(&reply));
    Ok(Exchange {
        answer: refusal.map_or(Ok(reply.body().clone()), |Refusal { code, error }| Err(format!("{code}: {error}"))),
        challenge: decoded("payment-required"),
        settlement: decoded("payment-response").or_else(|| decoded("x-payment-response")),
        receipt: header("tollbox-receipt").map(String::from),
    })
}
