use axum::http::Request;
use axum::response::Response;
use bytes::Bytes;
use serde_json::Value;
use tollbox_pay::Usdc;

use super::tools::JobTool;

/// What answers the tools: this server, a local engine, or another server. Its errors are text for a model.
pub trait Backend: Send + Sync + 'static {
    /// `payment` is an x402 payment.
    fn call(&self, tool: &JobTool, body: Bytes, payment: Option<&Value>) -> impl Future<Output = Exchange> + Send;

    /// Opens a session, or extends the one that is named.
    fn buy_time(
        &self,
        session: Option<&str>,
        body: Bytes,
        payment: Option<&Value>,
    ) -> impl Future<Output = Exchange> + Send;

    /// Calls a session route that is free. An `Err` means that there was no reply; a refusal is a reply.
    fn send(&self, request: Request<reqwest::Body>) -> impl Future<Output = Result<Response, String>> + Send;

    /// The answer of `GET /api/languages`, or why there is none.
    fn languages(&self) -> impl Future<Output = Result<Value, String>> + Send;

    /// As [`Self::languages`], or as much of it as is known soon: a client waits only seconds for the list of tools.
    fn languages_soon(&self) -> impl Future<Output = Result<Value, String>> + Send {
        self.languages()
    }

    /// `None` if the tool is free, or its price is not known.
    fn price(&self, _: &JobTool) -> Option<Usdc> {
        None
    }

    /// As [`Self::price`], for a minute of a session.
    fn session_price(&self) -> Option<Usdc> {
        None
    }
}

/// What came of a call to a route.
pub struct Exchange {
    /// The answer's body, or what is wrong and how to fix it.
    pub answer: Result<Bytes, String>,
    /// The x402 v2 challenge, if a payment would fix it.
    pub challenge: Option<Value>,
    pub settlement: Option<Value>,
    pub receipt: Option<String>,
}

impl From<Result<Bytes, String>> for Exchange {
    fn from(answer: Result<Bytes, String>) -> Self {
        Self { answer, challenge: None, settlement: None, receipt: None }
    }
}
