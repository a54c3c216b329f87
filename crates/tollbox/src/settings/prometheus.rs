//! `GET /metrics`, on an address of its own, since it tells the takings.

use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::http::header;
use axum::routing::get;
use clap::Args;
use metrics::gauge;
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::net::TcpListener;
use tollbox_server::Billing;

const SECONDS: [f64; 14] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0];

#[derive(Args)]
#[command(next_help_heading = "Log")]
pub struct Prometheus {
    /// Serve Prometheus metrics at /metrics on this address
    #[arg(long, env = "TOLLBOX_METRICS_LISTEN", value_name = "HOST:PORT")]
    metrics_listen: Option<String>,
}

impl Prometheus {
    /// Comes before anything that is measured.
    pub async fn start(&self) -> Result<()> {
        let Some(listen) = &self.metrics_listen else { return Ok(()) };
        let listener = TcpListener::bind(listen).await.with_context(|| format!("cannot serve metrics on {listen}"))?;
        tracing::info!(address = %listener.local_addr()?, "serving metrics");
        let recorder = PrometheusBuilder::new().set_buckets(&SECONDS)?.install_recorder()?;
        let kept = recorder.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(5)).await;
                kept.run_upkeep();
            }
        });
        let text = async move || ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], recorder.render());
        tokio::spawn(axum::serve(listener, Router::new().route("/metrics", get(text))).into_future());
        Ok(())
    }

    /// Takings are read from the ledger, so that they count late settlements and survive a restart.
    pub fn follow_takings(&self, billing: Option<&Billing>) {
        let Some(billing) = billing.filter(|_| self.metrics_listen.is_some()).cloned() else { return };
        tokio::spawn(async move {
            loop {
                let asked = tokio::time::Instant::now();
                for total in billing.takings().await.unwrap_or_default() {
                    let route = [("route", total.group)];
                    gauge!("tollbox_payments", &route).set(total.payments as f64);
                    gauge!("tollbox_received_micro_usdc", &route).set(total.received.units() as f64);
                    gauge!("tollbox_credit_spent_micro_usdc", &route).set(total.credit_spent.units() as f64);
                }
                // Summing a long ledger never takes more than a hundredth of the time.
                tokio::time::sleep(Duration::from_secs(5).max(asked.elapsed() * 100)).await;
            }
        });
    }
}
