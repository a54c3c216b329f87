use std::str::FromStr;

use tollbox_pay::Usdc;

use crate::route::Route;

const SESSION: &str = "session";
pub(super) const DEFAULT_SESSION_PRICE: Usdc = Usdc::from_cents(1);

/// An operator's price for one route, written `verify=0.05`.
#[derive(Clone, Copy, Debug)]
pub struct Price {
    /// `None` for a minute of a session, for each GiB.
    pub(super) route: Option<Route>,
    pub(super) amount: Usdc,
}

impl FromStr for Price {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, amount) = text.split_once('=').ok_or("a price is ROUTE=DOLLARS, such as verify=0.05")?;
        let name = name.trim().to_lowercase();
        let by_path = Route::ALL.into_iter().find(|route| name == route.path());
        let named =
            || Route::named(&name).or_else(|known| by_path.ok_or(format!("`{name}` is not {known}, {SESSION}")));
        let route = (name.trim_end_matches('s') != SESSION).then(named).transpose()?;
        let amount = amount.parse::<Usdc>().map_err(|error| error.to_string())?;
        if amount != Usdc::ZERO && amount < Usdc::MIN_PAYMENT {
            return Err(format!("a price is 0 or at least {}, since facilitators refuse less", Usdc::MIN_PAYMENT));
        }
        Ok(Self { route, amount })
    }
}
