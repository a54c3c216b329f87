use tollbox_pay::Usdc;

/// The guard passes what is posted here on as it arrives.
pub(crate) const PROBLEMS: &str = "/api/problems";

/// The routes that run a job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Execute,
    Multi,
    Verify,
    Test,
    Check,
    Project,
}

#[derive(Debug, thiserror::Error)]
#[error("one of {}", Route::ALL.map(Route::name).join(", "))]
pub struct UnknownRoute;

impl Route {
    pub const ALL: [Self; 6] = [Self::Execute, Self::Multi, Self::Verify, Self::Test, Self::Check, Self::Project];

    pub fn path(self) -> &'static str {
        match self {
            Self::Execute => "/api/code/execute",
            Self::Multi => "/api/multi",
            Self::Verify => "/verify",
            Self::Test => "/api/test",
            Self::Check => "/api/check",
            Self::Project => "/api/project",
        }
    }

    /// Whether it can answer with events as the program runs.
    pub(crate) fn streams(self) -> bool {
        matches!(self, Self::Execute | Self::Multi)
    }

    /// Its name in settings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Execute => "execute",
            Self::Multi => "multi",
            Self::Verify => "verify",
            Self::Test => "test",
            Self::Check => "check",
            Self::Project => "project",
        }
    }

    /// The route of this name, in any case.
    pub fn named(name: &str) -> Result<Self, UnknownRoute> {
        Self::ALL.into_iter().find(|route| route.name().eq_ignore_ascii_case(name.trim())).ok_or(UnknownRoute)
    }

    pub(crate) fn default_price(self) -> Usdc {
        Usdc::from_cents(match self {
            Self::Execute => 10,
            Self::Multi | Self::Test | Self::Project => 15,
            Self::Verify => 3,
            Self::Check => 1,
        })
    }
}
