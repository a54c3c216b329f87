//! The Model Context Protocol. A tool's arguments are the body of a native route, which a [`Backend`] answers.
//!
//! `tools` is what a model reads before a call, `results` what it reads after, and `http` serves `/mcp`.

mod http;
mod results;
mod tools;

use bytes::Bytes;
pub(crate) use http::router;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tollbox_pay::Usdc;
pub use tools::JobTool;
use tools::{JOB_TOOLS, LIST_LANGUAGES};

use crate::native::LARGEST_REQUEST;

const INSTRUCTIONS: &str = "Runs code in a Linux sandbox with no network. Each call starts afresh: no variable or file \
    is left from the last. Use run_code to see what a program does, verify_code when you have test code, and \
    test_code when you have inputs with their expected results.";

/// What answers the tools: this server's door, a local engine, or another server.
pub trait Backend: Send + Sync + 'static {
    /// `payment` is an x402 payment.
    fn call(&self, tool: &JobTool, body: Bytes, payment: Option<&Value>) -> impl Future<Output = Exchange> + Send;

    /// The answer of `GET /api/languages`, or why there is none.
    fn languages(&self) -> impl Future<Output = Result<Value, String>> + Send;

    /// `None` if the tool is free, or its price is not known.
    fn price(&self, _: &JobTool) -> Option<Usdc> {
        None
    }
}

/// What came of a call to a route.
pub struct Exchange {
    /// The answer's body, or what is wrong and how to mend it.
    pub answer: Result<Bytes, String>,
    /// The x402 v2 challenge, if a payment would mend it.
    pub challenge: Option<Value>,
    pub settlement: Option<Value>,
    pub receipt: Option<String>,
}

impl From<Result<Bytes, String>> for Exchange {
    fn from(answer: Result<Bytes, String>) -> Self {
        Self { answer, challenge: None, settlement: None, receipt: None }
    }
}

/// Serves one client on standard input and output, until it leaves.
pub async fn serve_stdio(backend: impl Backend) -> std::io::Result<()> {
    let transport = AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout());
    match Server(backend).serve(transport.with_max_line_length(LARGEST_REQUEST)).await {
        Ok(session) => session.waiting().await.map(drop).map_err(std::io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(std::io::Error::other(error)),
    }
}

struct Server<B>(B);

impl<B: Backend> ServerHandler for Server<B> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("tollbox", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let jobs = JOB_TOOLS.iter().map(|tool| tool.describe(self.0.price(tool)));
        Ok(ListToolsResult::with_all_items(jobs.chain([tools::list_languages()]).collect()))
    }

    async fn call_tool(
        &self,
        CallToolRequestParams { name, arguments, .. }: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::Object(arguments.unwrap_or_default());
        if name == LIST_LANGUAGES {
            return Ok(results::of_languages(self.0.languages().await, &arguments).into());
        }
        let Some(tool) = JOB_TOOLS.iter().find(|tool| tool.name == name) else {
            let known = JOB_TOOLS.map(|tool| tool.name).join(", ");
            return Err(ErrorData::invalid_params(format!("no such tool; there are {known}, {LIST_LANGUAGES}"), None));
        };
        let sets_own_limit = arguments.pointer("/limits/outputBytes").is_some_and(|limit| !limit.is_null());
        let body = Bytes::from(arguments.to_string());
        drop(arguments);
        let payment = context.meta.get("x402/payment").filter(|payment| !payment.is_null());
        // Dropping the call kills a free job, when the client cancels or hangs up.
        let exchange = context.ct.run_until_cancelled(self.0.call(tool, body.clone(), payment)).await;
        let exchange = exchange.unwrap_or_else(|| Err("the call was cancelled".to_owned()).into());
        Ok(results::of_job(exchange, &body, sets_own_limit).into())
    }
}
