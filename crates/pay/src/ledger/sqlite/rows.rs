//! Between SQLite's rows and our types.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Result, Row, ToSql};
use serde_json::Value;

use crate::ledger::{Entry, State, X402};
use crate::x402::Transfer;
use crate::{Key, Network, Restrictions, Usdc};

pub(super) fn first<T: FromSql>(row: &Row) -> Result<T> {
    row.get(0)
}

pub(super) fn entry(row: &Row) -> Result<Entry> {
    let x402 = match row.get("network")? {
        Some(network) => Some(X402 { network, url: row.get("url")?, transfer: row.get("payment")? }),
        None => None,
    };
    Ok(Entry {
        id: row.get("id")?,
        payer: row.get("payer")?,
        x402,
        amount: row.get("amount")?,
        route: row.get("route")?,
        request: row.get("request")?,
        funds: row.get("funds")?,
        idempotency_key: row.get("idempotency_key")?,
        served_by: row.get("served_by")?,
        created_at: row.get("created_at")?,
        state: row.get("state")?,
        transaction: row.get("tx")?,
        may_be_sent: row.get("may_be_sent")?,
        credited: row.get("credited")?,
        reason: row.get("reason")?,
        response: row.get("response")?,
        answered_at: row.get("answered_at")?,
        keep_until: row.get("keep_until")?,
        check_at: row.get("check_at")?,
        lease_until: row.get("lease_until")?,
        attended: row.get("attended")?,
        delivered: row.get("delivered")?,
    })
}

pub(super) fn key(row: &Row) -> Result<Key> {
    Ok(Key {
        id: row.get("id")?,
        name: row.get("name")?,
        balance: row.get("balance")?,
        per_minute: row.get("per_minute")?,
        created_at: row.get("created_at")?,
        restrictions: row.get::<_, Option<Restrictions>>("restrictions")?.unwrap_or_default(),
        expires_at: row.get("expires_at")?,
        revoked_at: row.get("revoked_at")?,
    })
}

/// A list of states, for `IN (SELECT value FROM json_each(?))`.
pub(super) fn states(states: &[State]) -> String {
    Value::from_iter(states.iter().map(|state| state.name())).to_string()
}

impl ToSql for Usdc {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        let units = i64::try_from(self.units()).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()));
        units.map(Into::into)
    }
}

impl FromSql for Usdc {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        u64::column_result(value).map(Self::from_units)
    }
}

impl ToSql for State {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(self.name().into())
    }
}

impl FromSql for State {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::named(value.as_str()?).ok_or(FromSqlError::InvalidType)
    }
}

impl FromSql for Network {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map_err(FromSqlError::other)
    }
}

impl ToSql for Transfer {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(self.stored().into())
    }
}

impl FromSql for Transfer {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let json = serde_json::from_str(value.as_str()?).map_err(FromSqlError::other)?;
        Self::read(&json).map_err(FromSqlError::other)
    }
}

impl ToSql for Restrictions {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(serde_json::json!(self).to_string().into())
    }
}

impl FromSql for Restrictions {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map_err(FromSqlError::other)
    }
}
