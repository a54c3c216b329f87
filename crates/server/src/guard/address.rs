//! The address that a caller is known by, and the scheme that it used.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use axum::extract::{ConnectInfo, Request};

use super::state::Guard;
use crate::http::text_of;

/// The nearest hop that is not one of the operator's proxies. The caller could have forged anything before it.
pub(super) fn of_caller(guard: &Guard, request: &Request) -> IpAddr {
    let mut address = peer(request);
    let lists = request.headers().get_all("x-forwarded-for").into_iter().rev();
    let mut hops = lists.flat_map(|list| list.as_bytes().rsplit(|&byte| byte == b',')).map(|hop| {
        let hop = str::from_utf8(hop).ok()?.trim();
        hop.parse().or(hop.parse().map(|socket: SocketAddr| socket.ip())).ok()
    });
    while guard.is_proxy(address)
        && let Some(Some::<IpAddr>(hop)) = hops.next()
    {
        address = hop.to_canonical();
    }
    subscriber(address)
}

/// Marks a request that one of the operator's proxies received over TLS.
#[derive(Clone)]
pub(super) struct OverTls;

/// The first of several proxies is the one that the caller spoke to.
pub(super) fn over_tls(guard: &Guard, request: &Request) -> Option<OverTls> {
    let first = text_of(request.headers(), "x-forwarded-proto")?.split(',').next()?.trim();
    (guard.is_proxy(peer(request)) && first.eq_ignore_ascii_case("https")).then_some(OverTls)
}

fn peer(request: &Request) -> IpAddr {
    let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
    peer.map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.ip().to_canonical())
}

/// One IPv6 subscriber has a whole /64.
pub(super) fn subscriber(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) if !address.is_loopback() => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
