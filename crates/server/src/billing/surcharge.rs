//! The optional charge for cases and limits beyond what a route's price covers.

use tollbox_engine::Extras;
use tollbox_pay::Usdc;

#[derive(Clone, Copy, PartialEq)]
pub struct Surcharge {
    pub included_cases: u64,
    pub per_case: Usdc,
    /// For as much again as one run's default time and memory.
    pub per_allowance: Usdc,
}

impl Surcharge {
    pub fn is_on(self) -> bool {
        (self.per_case, self.per_allowance) != (Usdc::ZERO, Usdc::ZERO)
    }

    pub fn of(self, job: Extras) -> Usdc {
        let cases = job.cases.saturating_sub(self.included_cases);
        [self.per_case.times(cases), self.per_allowance.times(job.allowances)].into_iter().sum()
    }
}
