//! The session routes for a command's own engine, with no listener.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::Request;
use axum::response::Response;
use tokio_util::task::AbortOnDropHandle;
use tollbox_engine::Engine;
use tower::ServiceExt;

use crate::app::App;
use crate::guard::{self, Guard, Rules};
use crate::native;
use crate::problems::Problems;
use crate::sessions::{Sessions, Setup};

/// The guard wants one for itself and for each caller. Nothing listens there.
const ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

pub struct LocalSessions {
    routes: Router,
    _sweeper: AbortOnDropHandle<()>,
}

impl LocalSessions {
    pub fn start(engine: Arc<Engine>, setup: Setup) -> Self {
        let app = App { engine, billing: None, problems: Problems::new(setup.blobs.clone()) };
        let sessions = Sessions::new(Arc::new(app), setup);
        let routes = native::sessions::router().with_state(sessions.clone());
        let routes = guard::around(routes, &Guard::new(Rules::for_own_use(), ADDRESS, false));
        Self { routes, _sweeper: AbortOnDropHandle::new(tokio::spawn(sessions.sweep())) }
    }

    pub async fn send(&self, mut request: Request<reqwest::Body>) -> Response {
        request.extensions_mut().insert(ConnectInfo(ADDRESS));
        let Ok(response) = self.routes.clone().oneshot(request).await;
        response
    }
}
