//! All of a problem but its long values.

use serde::{Deserialize, Serialize};
use tollbox_engine::{RequestedLimits, Suite};

use crate::http::ApiError;

/// Stored as MessagePack, so a new field needs `#[serde(default)]`.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub title: Option<String>,
    pub suite: Suite,
    #[serde(with = "tollbox_engine::as_json")]
    pub limits: RequestedLimits,
}

impl Manifest {
    pub(super) fn encode(&self) -> Result<Vec<u8>, ApiError> {
        rmp_serde::to_vec_named(self).map_err(ApiError::internal)
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, ApiError> {
        rmp_serde::from_slice(bytes).map_err(ApiError::internal)
    }
}
