//! A request's query string, and the lists that it holds.

use std::collections::HashMap;
use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use crate::http::ApiError;

pub const MAX_BATCH: usize = 20;

pub struct Query {
    pub raw: String,
    values: HashMap<String, String>,
}

impl Query {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// Python's clients write `True`.
    pub fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        split(self.get(name).unwrap_or_default())
    }
}

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let raw = parts.uri.query().unwrap_or_default();
        Ok(Self { raw: raw.into(), values: form_urlencoded::parse(raw.as_bytes()).into_owned().collect() })
    }
}

pub fn split(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

pub fn check_batch_size(count: usize) -> Result<(), ApiError> {
    match count {
        0 => Err(ApiError::invalid("there should be at least one submission in a batch")),
        1..=MAX_BATCH => Ok(()),
        _ => Err(ApiError::invalid(format!(
            "number of submissions in a batch should be less than or equal to {MAX_BATCH}"
        ))),
    }
}
