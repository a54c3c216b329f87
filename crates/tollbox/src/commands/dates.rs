//! The flags that narrow a report to some days.

use clap::Args;
use tollbox_pay::{Day, Days, NotADay};

#[derive(Args)]
pub struct Dates {
    /// The first day to sum, such as 2026-01-01 (UTC)
    #[arg(long, value_name = "DATE")]
    from: Option<Day>,
    /// The last day to sum
    #[arg(long, value_name = "DATE")]
    to: Option<Day>,
}

impl Dates {
    pub fn is_empty(&self) -> bool {
        self.from.is_none() && self.to.is_none()
    }

    pub fn days(&self) -> Result<Days, NotADay> {
        Days::new(self.from.clone(), self.to.clone())
    }
}
