//! Answers the protocol's requests, on any transport.

use std::sync::Arc;

use bytes::Bytes;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tollbox_engine::{Json, run_blocking};

use super::backend::Backend;
use super::overview::Overview;
use super::sessions::{self, SessionTool, StdioSession};
use super::tools::{self, JOB_TOOLS, LIST_LANGUAGES};
use super::{results, schemas};
use crate::http::MAX_REQUEST_BYTES;

const INSTRUCTIONS: &str = "Runs code in a Linux sandbox with no network. Use run_code to see what a program does, \
    verify_code when you have test code, test_code when you have inputs with their expected results, and \
    test_project for a project with its own tests. Each of those starts afresh. For work in steps, such as analysing \
    data, use a session, which keeps its variables and files: run_cell, run_command and the file tools.";
const CANCELLED: &str = "the call was cancelled";

/// Serves one client on standard input and output, until it leaves or `stop` resolves, and then ends its session.
pub async fn serve_stdio(
    backend: impl Backend,
    session: StdioSession,
    stop: impl Future<Output = ()>,
) -> std::io::Result<()> {
    let session = Arc::new(session);
    let handler = Arc::new(Handler { backend, arguments: None, stdio: Some(session.clone()) });
    let served = tokio::select! { served = serve(handler.clone()) => served, () = stop => Ok(()) };
    session.close(&handler.backend).await;
    served
}

async fn serve(handler: impl ServerHandler) -> std::io::Result<()> {
    let transport = AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout());
    match handler.serve(transport.with_max_line_length(MAX_REQUEST_BYTES)).await {
        Ok(session) => session.waiting().await.map(drop).map_err(std::io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(std::io::Error::other(error)),
    }
}

pub struct Handler<B> {
    pub backend: B,
    /// A tool's arguments, if they were taken out of the message before the SDK read it.
    pub arguments: Option<Json>,
    /// `None` over HTTP, where each call names its session.
    pub stdio: Option<Arc<StdioSession>>,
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
        let (stdio, price) = (self.stdio.as_deref(), self.backend.session_price());
        let sessions = SessionTool::offered(stdio).map(|tool| tool.describe(price, stdio));
        Ok(ListToolsResult::with_all_items(jobs.chain([tools::list_languages()]).chain(sessions).collect()))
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
        let payment = context.meta.get("x402/payment").filter(|payment| !payment.is_null());
        let stdio = self.stdio.as_deref();
        if let Some(tool) = SessionTool::offered(stdio).find(|tool| tool.name() == name) {
            // Dropping the call interrupts its cell or command.
            let call = context.ct.run_until_cancelled(sessions::call(&self.backend, stdio, tool, arguments, payment));
            return Ok(call.await.unwrap_or_else(|| Err(CANCELLED.into())).unwrap_or_else(results::failure).into());
        }
        let Some(tool) = JOB_TOOLS.iter().find(|tool| tool.name == name) else {
            let known = JOB_TOOLS.iter().map(|tool| tool.name).chain([LIST_LANGUAGES]);
            let known = Vec::from_iter(known.chain(SessionTool::offered(stdio).map(SessionTool::name))).join(", ");
            return Err(ErrorData::invalid_params(format!("no such tool; there are {known}"), None));
        };
        let sets_own_limit = results::sets_own_limit(&arguments);
        let size = arguments.text().len();
        let body = run_blocking(size, move || schemas::request_body(&arguments, || tool.request_schema())).await;
        let body = match body.map_err(internal)? {
            Ok(body) => Bytes::from(body),
            Err(error) => return Ok(results::failure(error.to_string()).into()),
        };
        // Dropping the call kills a free job, when the client cancels or hangs up.
        let exchange = context.ct.run_until_cancelled(self.backend.call(tool, body.clone(), payment)).await;
        let exchange = exchange.unwrap_or_else(|| Err(CANCELLED.to_owned()).into());
        let size = body.len() + exchange.answer.as_ref().map_or(0, Bytes::len);
        let result = run_blocking(size, move || results::of_job(exchange, &body, sets_own_limit)).await;
        Ok(result.map_err(internal)?.into())
    }
}

fn internal(error: impl ToString) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}
