/// Reads a host name of the form `PORT-SESSION.DOMAIN`, by which a session's port is reached.
pub fn port_host(host: &str) -> Option<(u16, &str, &str)> {
    let (label, domain) = host.split_once('.')?;
    let (port, id) = label.split_once('-')?;
    let is_id = id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    Some((port.parse().ok().filter(|_| is_id)?, id, domain))
}
