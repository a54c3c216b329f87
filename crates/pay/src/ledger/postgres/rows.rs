//! Between PostgreSQL's rows and our types.

use std::error::Error;

use serde_json::json;
use tollbox_database::postgres::types::{FromSql, Type, accepts};
use tollbox_database::postgres::{Read, Row};

use crate::ledger::{Entry, State, X402};
use crate::x402::Transfer;
use crate::{Key, Network, Restrictions, Usdc};

/// An entry as the JSON that the database's functions take, so that a new column changes none of their signatures.
pub(super) fn fields(entry: &Entry, holder: Option<&str>) -> String {
    let x402 = entry.x402.as_ref();
    json!({
        "id": entry.id,
        "payer": entry.payer,
        "network": x402.map(|it| it.network.caip2()),
        "asset": x402.map(|it| it.network.asset().to_string()),
        "url": x402.map(|it| &it.url),
        "payment": x402.map(|it| it.transfer.stored()),
        "amount": entry.amount.units(),
        "route": entry.route,
        "request": entry.request,
        "funds": entry.funds,
        "idempotency_key": entry.idempotency_key,
        "served_by": entry.served_by,
        "created_at": entry.created_at,
        "state": entry.state.name(),
        "tx": entry.transaction,
        "may_be_sent": entry.may_be_sent,
        // PostgreSQL's text cannot hold a NUL, and a reason may quote another service.
        "reason": entry.reason.as_ref().map(|reason| reason.replace('\0', "")),
        "response": entry.response,
        "answered_at": entry.answered_at,
        "keep_until": entry.keep_until,
        "check_at": entry.check_at,
        "holder": holder,
        "lease_until": entry.lease_until,
        "attended": entry.attended,
        "delivered": entry.delivered,
    })
    .to_string()
}

pub(super) fn entry(row: &Row) -> Read<Entry> {
    let x402 = match row.try_get("network")? {
        Some(network) => Some(X402 { network, url: row.try_get("url")?, transfer: row.try_get("payment")? }),
        None => None,
    };
    Ok(Entry {
        id: row.try_get("id")?,
        payer: row.try_get("payer")?,
        x402,
        amount: row.try_get("amount")?,
        route: row.try_get("route")?,
        request: row.try_get("request")?,
        funds: row.try_get("funds")?,
        idempotency_key: row.try_get("idempotency_key")?,
        served_by: row.try_get("served_by")?,
        created_at: row.try_get("created_at")?,
        state: row.try_get("state")?,
        transaction: row.try_get("tx")?,
        may_be_sent: row.try_get::<_, Option<bool>>("may_be_sent")?.unwrap_or(true),
        credited: row.try_get::<_, Option<Usdc>>("credited")?.unwrap_or_default(),
        reason: row.try_get("reason")?,
        response: row.try_get("response")?,
        answered_at: row.try_get("answered_at")?,
        keep_until: row.try_get("keep_until")?,
        check_at: row.try_get("check_at")?,
        lease_until: row.try_get("lease_until")?,
        attended: row.try_get("attended")?,
        delivered: row.try_get("delivered")?,
    })
}

pub(super) fn key(row: &Row) -> Read<Key> {
    Ok(Key {
        id: row.try_get("id")?,
        name: row.try_get("name")?,
        balance: row.try_get("balance")?,
        per_minute: row.try_get::<_, Option<i64>>("per_minute")?.map(|rate| rate.try_into().unwrap_or(u32::MAX)),
        created_at: row.try_get("created_at")?,
        restrictions: row.try_get::<_, Option<Restrictions>>("restrictions")?.unwrap_or_default(),
        expires_at: row.try_get("expires_at")?,
        revoked_at: row.try_get("revoked_at")?,
    })
}

pub(super) fn states(states: &[State]) -> Vec<&'static str> {
    states.iter().map(|state| state.name()).collect()
}

type Parsed<T> = Result<T, Box<dyn Error + Sync + Send>>;

impl FromSql<'_> for Usdc {
    accepts!(INT8);

    fn from_sql(kind: &Type, raw: &[u8]) -> Parsed<Self> {
        Ok(Self::from_units(i64::from_sql(kind, raw)?.try_into()?))
    }
}

impl FromSql<'_> for State {
    accepts!(TEXT);

    fn from_sql(_: &Type, raw: &[u8]) -> Parsed<Self> {
        Ok(Self::named(str::from_utf8(raw)?).ok_or("no state has that name")?)
    }
}

impl FromSql<'_> for Network {
    accepts!(TEXT);

    fn from_sql(_: &Type, raw: &[u8]) -> Parsed<Self> {
        Ok(str::from_utf8(raw)?.parse::<Self>()?)
    }
}

impl FromSql<'_> for Transfer {
    accepts!(TEXT);

    fn from_sql(_: &Type, raw: &[u8]) -> Parsed<Self> {
        Ok(Self::read(&serde_json::from_slice(raw)?)?)
    }
}

impl FromSql<'_> for Restrictions {
    accepts!(TEXT);

    fn from_sql(_: &Type, raw: &[u8]) -> Parsed<Self> {
        Ok(serde_json::from_slice(raw)?)
    }
}
