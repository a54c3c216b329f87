use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde_json::{Value, json};

use super::operations::{Cost, operations, terms};
use super::{llms, openapi};
use crate::app::App;
use crate::billing::Billing;
use crate::guard::Client;
use crate::http::document;

pub fn router() -> Router<Arc<App>> {
    let page = |make: fn(&str, &App) -> Response| {
        get(async move |State(app): State<Arc<App>>, client: Client| make(&client.base_url(), &app))
    };
    Router::new()
        .route("/openapi.json", page(|url, app| document(&openapi::openapi(url, app.billing.as_ref()))))
        .route("/llms.txt", page(|url, app| llms::llms_txt(url, &app.engine, app.billing.as_ref()).into_response()))
        .route("/.well-known/x402", page(|url, app| document(&x402(url, app.billing.as_ref()))))
        .route("/.well-known/jwks.json", page(|_, app| document(&jwks(app.billing.as_ref()))))
}

/// The URLs that answer with an x402 challenge.
fn x402(base_url: &str, billing: Option<&Billing>) -> Value {
    let sold = operations(billing).into_iter().filter(|(_, cost)| terms(billing).is_some() && *cost != Cost::Free);
    json!({ "version": 1, "resources": Value::from_iter(sold.map(|(route, _)| format!("{base_url}{}", route.path))) })
}

/// The keys that sign receipts.
fn jwks(billing: Option<&Billing>) -> Value {
    billing.map_or(json!({ "keys": [] }), |billing| billing.payments.receipt_signer().jwks().clone())
}
