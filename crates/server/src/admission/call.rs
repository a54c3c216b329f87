use tollbox_engine::{Engine, Extras};

use crate::http::ApiError;
use crate::route::Route;

/// What a caller asks for.
pub struct Call<'a> {
    /// A path of this server, or a URL, in one fixed spelling. The ledger and the receipt name it.
    pub resource: &'static str,
    /// The price is the sum of these routes' prices.
    pub routes: &'a [Route],
    /// And of this many minutes of a session, for each GiB.
    pub session_minutes: u64,
    /// And of the surcharge for each of its jobs. [`App::admit`](crate::app::App::admit) fills this in.
    pub extras: Vec<Extras>,
    /// All that decides the answer. A payment buys the answer to exactly these bytes.
    pub request: &'a [u8],
    /// For work whose effects reach the caller before it ends.
    pub settle_first: bool,
    /// False for work that only stores jobs, which a full queue does not stop.
    pub needs_slot: bool,
}

impl<'a> Call<'a> {
    pub fn new(resource: &'static str, routes: &'a [Route], request: &'a [u8]) -> Self {
        Self {
            resource,
            routes,
            session_minutes: 0,
            extras: Vec::new(),
            request,
            settle_first: false,
            needs_slot: true,
        }
    }

    /// Under a flood most calls are refused, so that is done before their jobs are read.
    pub fn check_room(&self, engine: &Engine, caller: &str) -> Result<(), ApiError> {
        if self.needs_slot { Ok(engine.check_room(caller)?) } else { Ok(()) }
    }
}
