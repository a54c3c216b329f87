use std::str::FromStr;

use tollbox_pay::Usdc;

use crate::route::Route;

const OTHER_ITEMS: [(&str, Item); 3] = [("session", Item::Session), ("case", Item::Case), ("limit", Item::Limits)];

/// An operator's price for one item, written `verify=0.05`.
#[derive(Clone, Copy, Debug)]
pub struct Price {
    pub(super) item: Item,
    pub(super) amount: Usdc,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Item {
    Call(Route),
    /// A minute, for each GiB.
    Session,
    Case,
    Limits,
}

impl Item {
    pub fn default_price(self) -> Usdc {
        match self {
            Self::Call(route) => route.default_price(),
            Self::Session => Usdc::from_cents(1),
            Self::Case | Self::Limits => Usdc::ZERO,
        }
    }
}

impl FromStr for Price {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, amount) = text.split_once('=').ok_or("a price is ROUTE=DOLLARS, such as verify=0.05")?;
        let name = name.trim().to_lowercase();
        let by_path = Route::ALL.into_iter().find(|route| name == route.path());
        let unknown = |known| format!("`{name}` is not {known}, session, case, limits");
        let item = match OTHER_ITEMS.into_iter().find(|(own, _)| *own == name.trim_end_matches('s')) {
            Some((_, item)) => item,
            None => Item::Call(Route::named(&name).or_else(|known| by_path.ok_or_else(|| unknown(known)))?),
        };
        let amount = amount.parse::<Usdc>().map_err(|error| error.to_string())?;
        if amount != Usdc::ZERO && amount < Usdc::MIN_PAYMENT && !matches!(item, Item::Case | Item::Limits) {
            return Err(format!("a price is 0 or at least {}, since facilitators refuse less", Usdc::MIN_PAYMENT));
        }
        Ok(Self { item, amount })
    }
}
