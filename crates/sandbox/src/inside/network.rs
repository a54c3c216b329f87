//! A sandbox's network namespace, which has only a loopback interface.
//!
//! Making one and taking it down costs more than all the other namespaces together. So one that its job left exactly
//! as it was made goes to a later sandbox. A job has no capability over it, and can change it only through a socket.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::{fs, io};

use rustix::net::{AddressFamily, SocketType};

use super::seal;
use crate::error::{Context, Result, check_errno};
use crate::transport;

/// The files of `/proc/net` that show what a socket can leave behind: itself, a packet, a failed attempt to send one,
/// a cached route or a flow label.
const STATE: [&str; 8] = ["sockstat", "dev", "snmp", "snmp6", "netstat", "fib_triestat", "rt6_stats", "ip6_flowlabel"];

/// The namespaces that no sandbox uses. They wait in a socket, which a keeper and all its inits share.
pub struct SpareNetworks {
    sender: OwnedFd,
    receiver: OwnedFd,
}

/// The namespace that this process is in.
pub struct Network {
    namespace: OwnedFd,
    /// A hash of its [`STATE`] when it was made.
    untouched: u64,
}

impl SpareNetworks {
    pub fn new() -> Result<Self> {
        let (sender, receiver) = transport::packet_pair().context("create a socket")?;
        [&sender, &receiver]
            .iter()
            .try_for_each(|end| rustix::io::ioctl_fionbio(end, true))
            .context("set up a socket")?;
        Ok(Self { sender, receiver })
    }

    /// Moves this process into a spare namespace, or a new one.
    pub fn enter(&self) -> Result<Network> {
        if let Ok((untouched, mut fds)) = transport::receive_packet(&self.receiver, &mut [0; 16])
            && let Some(namespace) = fds.pop()
        {
            check_errno(seal::setns(namespace.as_raw_fd(), libc::CLONE_NEWNET)).context("join a network namespace")?;
            return Ok(Network { namespace, untouched });
        }
        check_errno(seal::unshare(libc::CLONE_NEWNET)).context("create a network namespace")?;
        raise_loopback()?;
        let namespace = fs::File::open("/proc/self/ns/net").context("open the network namespace")?.into();
        Ok(Network { namespace, untouched: state().context("read the network's counters")? })
    }

    /// No other process may be left in the namespace. If the socket is full, the namespace ends with this process.
    pub fn give_back(&self, network: &Network) {
        if network.is_untouched() {
            _ = transport::send_packet(&self.sender, &network.untouched, &[network.namespace.as_fd()]);
        }
    }
}

impl Network {
    pub fn is_untouched(&self) -> bool {
        state().is_ok_and(|now| now == self.untouched)
    }
}

fn state() -> io::Result<u64> {
    let (mut hasher, mut text) = (DefaultHasher::new(), Vec::with_capacity(8 << 10));
    for name in STATE {
        text.clear();
        match fs::File::open(format!("/proc/self/net/{name}")) {
            Ok(file) => _ = file.take(1 << 20).read_to_end(&mut text)?,
            // The kernel has no IPv6.
            Err(error) if error.kind() == io::ErrorKind::NotFound && name.contains('6') => {}
            Err(error) => return Err(error),
        }
        // The later lines of `sockstat` count for the whole host.
        let line_end = text.iter().position(|&byte| byte == b'\n').filter(|_| name == "sockstat");
        text[..line_end.unwrap_or(text.len())].hash(&mut hasher);
    }
    Ok(hasher.finish())
}

fn raise_loopback() -> Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None).context("create a socket")?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    let request = libc::ifreq { ifr_name, ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as _ } };
    // SAFETY: SIOCSIFFLAGS reads one `ifreq`.
    check_errno(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })
        .map(drop)
        .context("raise loopback")
}
