//! From a URL to a pool of connections, each of which is made again after it breaks.

use deadpool_postgres::{Hook, HookError, Manager, Pool};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url;
use crate::error::{Result, with_causes};

/// How tollbox's connections show in `pg_stat_activity`.
pub(super) const APPLICATION: &str = "tollbox";
const MAX_CONNECTIONS: usize = 16;
/// Our SQL functions rely on each statement seeing what was committed before it. Statements are planned once, and
/// must not be planned for a table that is still small.
const SESSION_SETTINGS: &str = "SET search_path = tollbox; SET default_transaction_isolation = 'read committed';
                       SET lock_timeout = '5s'; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
                       SET jit = off";

pub(super) fn pool(url: &str) -> Result<Pool> {
    let (mut config, tls) = url::parse(url)?;
    config.application_name(APPLICATION);
    let manager = Manager::new(config, MakeRustlsConnect::new(tls.client_config()?));
    let set_up = Hook::async_fn(|db, _| {
        Box::pin(async { db.batch_execute(SESSION_SETTINGS).await.map_err(HookError::Backend) })
    });
    Pool::builder(manager).max_size(MAX_CONNECTIONS).post_create(set_up).build().map_err(|error| with_causes(&error))
}
