//! Answers the protocol's requests, on any transport.

use bytes::Bytes;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tollbox_engine::{Json, Kind, run_blocking};

use super::backend::Backend;
use super::overview::Overview;
use super::tools::{self, JOB_TOOLS, LIST_LANGUAGES};
use super::{results, schemas};
use crate::http::MAX_REQUEST_BYTES;

const INSTRUCTIONS: &str = "Runs code in a Linux sandbox with no network. Each call starts afresh: no variable or file \
    is left from the last. Use run_code to see what a program does, verify_code when you have test code, \
    test_code when you have inputs with their expected results, and test_project for a project with its own tests.";

/// Serves one client on standard input and output, until it leaves.
pub async fn serve_stdio(backend: impl Backend) -> std::io::Result<()> {
    let transport = AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout());
    match (Handler { backend, arguments: None }).serve(transport.with_max_line_length(MAX_REQUEST_BYTES)).await {
        Ok(session) => session.waiting().await.map(drop).map_err(std::io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(std::io::Error::other(error)),
    }
}

pub struct Handler<B> {
    pub backend: B,
    /// A tool's arguments, if they were taken out of the message before the SDK read it.
    pub arguments: Option<Json>,
}

impl<B: Backend> ServerHandler for Handler<B> {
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
        let overview = Overview(self.backend.languages_soon().await.unwrap_or_default());
        let jobs = JOB_TOOLS.iter().map(|tool| tool.describe(self.backend.price(tool), &overview));
        Ok(ListToolsResult::with_all_items(jobs.chain([tools::list_languages()]).collect()))
    }

    async fn call_tool(
        &self,
        CallToolRequestParams { name, arguments, .. }: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = self.arguments.clone().unwrap_or_else(|| Json::of(&arguments.unwrap_or_default()));
        if name == LIST_LANGUAGES {
            let wanted = arguments.node().get("language").and_then(|name| name.as_str());
            return Ok(results::of_languages(self.backend.languages().await, wanted.as_deref()).into());
        }
        let Some(tool) = JOB_TOOLS.iter().find(|tool| tool.name == name) else {
            let known = JOB_TOOLS.map(|tool| tool.name).join(", ");
            return Err(ErrorData::invalid_params(format!("no such tool; there are {known}, {LIST_LANGUAGES}"), None));
        };
        let limit = arguments.node().get("limits").and_then(|limits| limits.get("outputBytes"));
        let sets_own_limit = limit.is_some_and(|limit| limit.kind() != Kind::Null);
        let size = arguments.text().len();
        let body = run_blocking(size, move || schemas::request_body(&arguments, || tool.request_schema())).await;
        let body = match body.map_err(internal)? {
            Ok(body) => Bytes::from(body),
            Err(error) => return Ok(results::failure(error.to_string()).into()),
        };
        let payment = context.meta.get("x402/payment").filter(|payment| !payment.is_null());
        // Dropping the call kills a free job, when the client cancels or hangs up.
        let exchange = context.ct.run_until_cancelled(self.backend.call(tool, body.clone(), payment)).await;
        let exchange = exchange.unwrap_or_else(|| Err("the call was cancelled".to_owned()).into());
        let size = body.len() + exchange.answer.as_ref().map_or(0, Bytes::len);
        let result = run_blocking(size, move || results::of_job(exchange, &body, sets_own_limit)).await;
        Ok(result.map_err(internal)?.into())
    }
}

fn internal(error: impl ToString) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}
