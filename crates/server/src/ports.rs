//! A session's own web servers, at `PORT-SESSION.DOMAIN`. What they serve is the caller's, so it has an origin of its own.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tollbox_engine::session::{Event, Input, Operation};

use crate::admission::{Caller, keys};
use crate::guard::Streamed;
use crate::http::{ApiError, port_host, text_of};
use crate::sessions::{SessionCall, Sessions, SessionsState, TOKEN_HEADERS, carries_token, is_same_secret};

/// A browser can send no header, so it brings the token in the query once, and then in a cookie.
const TOKEN: &str = "tollbox_token";
const BUFFER_BYTES: usize = 32 << 10;

/// True, and the request is marked, if it is for a session's port.
pub fn claim(request: &mut Request) -> bool {
    let is_ours = text_of(request.headers(), header::HOST).and_then(port_host).is_some();
    if is_ours {
        request.extensions_mut().insert(Streamed);
    }
    is_ours
}

pub fn router() -> Router<Arc<Sessions>> {
    Router::new().fallback(forward)
}

async fn forward(State(sessions): SessionsState, caller: Caller, mut request: Request) -> Result<Response, ApiError> {
    let host = text_of(request.headers(), header::HOST).and_then(port_host);
    let (port, id) =
        host.map(|(port, id, _)| (port, id.to_lowercase())).ok_or_else(|| ApiError::invalid("no `Host`"))?;
    if let Some((token, rest)) = take_from_query(request.uri()) {
        let record = sessions.find_by_token(&id, |own| is_same_secret(token.as_bytes(), own)).await?;
        let secure = if caller.client.base_url().starts_with("https") { "; Secure" } else { "" };
        let cookie = format!("{TOKEN}={}; Path=/; HttpOnly; SameSite=Lax{secure}", record.token);
        let cookie = is_same_secret(token.as_bytes(), &record.token).then_some([(header::SET_COOKIE, cookie)]);
        return Ok((cookie, Redirect::temporary(&rest)).into_response());
    }
    let (cookie, headers) = (take_cookie(request.headers_mut()), request.headers_mut());
    let holds =
        |own: &str| carries_token(headers, own) || cookie.as_ref().is_some_and(|it| is_same_secret(it.as_bytes(), own));
    let record = match sessions.find_by_token(&id, holds).await {
        Err(_) if keys::bearer(headers).is_some() => sessions.find(&caller, &id).await?,
        found => found?,
    };
    // The session's own code must not learn its owner's key, and may well have a bearer token of its own.
    if sessions
        .owner_of(&caller)
        .await
        .is_ok_and(|owner| owner.is_some() && (owner == record.owner || sessions.app.billing.is_some()))
    {
        headers.remove(header::AUTHORIZATION);
    }
    TOKEN_HEADERS.iter().for_each(|name| _ = headers.remove(*name));
    let mut call = sessions.wake(&caller, record).await?.call(Operation::Connect(port));
    call.first().await?;
    exchange(request, call).await.map_err(|error| {
        ApiError::new(StatusCode::BAD_GATEWAY, "bad_gateway", format!("port {port} did not answer in HTTP: {error}"))
    })
}

async fn exchange(mut request: Request, call: SessionCall) -> hyper::Result<Response> {
    let (ours, theirs) = tokio::io::duplex(BUFFER_BYTES);
    tokio::spawn(join(theirs, call));
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(ours)).await?;
    tokio::spawn(connection.with_upgrades());
    let callers_upgrade = hyper::upgrade::on(&mut request);
    let mut response = sender.send_request(request).await?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let sessions_upgrade = hyper::upgrade::on(&mut response);
        tokio::spawn(async move {
            let (caller, session) = tokio::try_join!(callers_upgrade, sessions_upgrade).ok()?;
            tokio::io::copy_bidirectional(&mut TokioIo::new(caller), &mut TokioIo::new(session)).await.ok()
        });
    }
    // As a stream, so that the guard does not count it as an answer that waits in memory.
    Ok(response.map(|body| Body::from_stream(body.into_data_stream())))
}

/// Joins a stream to a call on a port, until either ends.
async fn join(stream: DuplexStream, mut call: SessionCall) {
    let ((mut reader, mut writer), input) = (tokio::io::split(stream), call.input());
    let upstream = async {
        while let mut chunk = Vec::with_capacity(BUFFER_BYTES)
            && let Ok(1..) = reader.read_buf(&mut chunk).await
        {
            _ = input.send(Input::Data(chunk.into())).await;
        }
    };
    let downstream = async {
        while let Ok(Some(Event::Output(_, bytes))) = call.next().await
            && writer.write_all(&bytes).await.is_ok()
        {}
    };
    tokio::select! { () = upstream => {}, () = downstream => {} }
}

/// The token in a URL, and the URL's path and query without it.
fn take_from_query(uri: &Uri) -> Option<(String, String)> {
    let (token, others) = split_off_token(uri.query()?.split('&'));
    // A path that begins with two slashes would name another host.
    let path = uri.path().trim_start_matches(['/', '\\']);
    Some((token?, if others.is_empty() { format!("/{path}") } else { format!("/{path}?{}", others.join("&")) }))
}

fn take_cookie(headers: &mut HeaderMap) -> Option<String> {
    let (token, others) = split_off_token(text_of(headers, header::COOKIE)?.split(';').map(str::trim));
    match HeaderValue::try_from(others.join("; ")).ok().filter(|rest| !rest.is_empty()) {
        Some(rest) => headers.insert(header::COOKIE, rest),
        None => headers.remove(header::COOKIE),
    };
    token
}

fn split_off_token<'a>(pairs: impl Iterator<Item = &'a str>) -> (Option<String>, Vec<&'a str>) {
    let value = |pair: &str| Some(pair.strip_prefix(TOKEN)?.strip_prefix('=')?.to_owned());
    let (ours, others): (Vec<_>, _) = pairs.partition(|pair| value(pair).is_some());
    (ours.first().and_then(|pair| value(pair)), others)
}
