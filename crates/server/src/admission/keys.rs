//! The places where a client can carry an API key.

use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, Uri, header};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;

const PATH_PREFIX: &str = "/key/";
const JUDGE0_NAME: &str = "x-auth-token";
const E2B_NAME: &str = "x-api-key";
const QUERY_NAMES: [&str; 2] = ["api_key", JUDGE0_NAME];

/// Moves a key from wherever it is to `Authorization: Bearer`, so that no URL holds one from here on.
pub(crate) fn gather(mut request: Request) -> Request {
    let in_url = take_from_url(request.uri_mut());
    let headers = request.headers_mut();
    if bearer(headers).is_none()
        && let Some(key) = in_url.or_else(|| in_other_header(headers))
        && let Ok(mut value) = HeaderValue::from_bytes(&[b"Bearer ", key.trim_ascii()].concat())
    {
        value.set_sensitive(true);
        headers.insert(header::AUTHORIZATION, value);
    }
    request
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    credentials(headers, "bearer")
}

fn credentials<'a>(headers: &'a HeaderMap, wanted: &str) -> Option<&'a str> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case(wanted).then_some(secret.trim())
}

fn in_other_header(headers: &HeaderMap) -> Option<Vec<u8>> {
    let whole = |name| headers.get(name).map(|key| key.as_bytes().to_vec()).filter(|key| !key.is_empty());
    // A client sends a URL's userinfo as Basic. The key is the password, or the name if that is all there is.
    let basic = || {
        let pair = String::from_utf8(BASE64_STANDARD.decode(credentials(headers, "basic")?).ok()?).ok()?;
        pair.splitn(2, ':').filter(|part| !part.is_empty()).last().map(Vec::from)
    };
    whole(JUDGE0_NAME)
        .or_else(|| whole(E2B_NAME))
        .or_else(basic)
        .or_else(|| whole("authorization").filter(|key| !key.contains(&b' ')))
}

fn take_from_url(uri: &mut Uri) -> Option<Vec<u8>> {
    let (in_path, path) = match uri.path().strip_prefix(PATH_PREFIX) {
        Some(rest) => rest.split_once('/').map_or((Some(rest), ""), |(key, path)| (Some(key), path)),
        None => (None, uri.path().trim_start_matches('/')),
    };
    let pairs = || uri.query().unwrap_or_default().split('&');
    let in_query = pairs().find_map(key_in_pair);
    let key: Vec<u8> = percent_decode_str(in_path.or(in_query)?).collect();
    let others: Vec<_> = pairs().filter(|pair| key_in_pair(pair).is_none()).collect();
    *uri = format!("/{path}?{}", others.join("&")).parse().unwrap_or_default();
    Some(key).filter(|key| !key.is_empty())
}

fn key_in_pair(pair: &str) -> Option<&str> {
    let (name, value) = pair.split_once('=')?;
    QUERY_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known)).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_leaves_the_url_and_the_rest_stays() {
        for (url, rest) in [
            ("/key/a%2Fb+c/run_code?x=1", "/run_code?x=1"),
            ("/run_code?api_key=a%2Fb+c&x=1", "/run_code?x=1"),
            ("/submissions/?wait=true&X-Auth-Token=a/b+c", "/submissions/?wait=true"),
            ("/key/a%2Fb+c?api_key=other", "/?"),
        ] {
            let request = gather(Request::builder().uri(url).body(().into()).unwrap());
            assert_eq!((bearer(request.headers()), &*request.uri().to_string()), (Some("a/b+c"), rest));
        }
    }
}
