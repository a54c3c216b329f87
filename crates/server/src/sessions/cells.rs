//! What every dialect checks of a cell.

use super::service::Sessions;
use crate::http::ApiError;

impl Sessions {
    /// The catalogue's own name for a name or an alias.
    pub fn language(&self, name: Option<String>) -> Result<Option<String>, ApiError> {
        Ok(name.map(|name| self.app.engine.definition(&name)).transpose()?.map(|language| language.name.clone()))
    }
}

/// Code means the same however an editor saved it.
pub fn cell_code(code: String) -> Result<String, ApiError> {
    if code.contains('\0') {
        return Err(ApiError::invalid("the code holds a NUL character; write it as an escape"));
    }
    Ok(code.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
