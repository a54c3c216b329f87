//! The host user ids that jobs run as.

use std::collections::VecDeque;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Arc;
use std::{fs, io};

use parking_lot::Mutex;
use rustix::process::{getegid, geteuid};

use crate::error::{Context, Result};

const BLOCK: u32 = 4096;
/// Blocks are taken downwards from here, above the ranges that `/etc/subuid` and systemd give out.
const CEILING: u32 = 0x7800_0000;

pub enum Users {
    /// A server that is not root runs every job as its own user.
    Own,
    /// Root takes a block of unused ids. The first is the keeper's, and each live sandbox has another.
    Block { first: u32, free: Mutex<VecDeque<u32>>, _lock: UnixDatagram },
}

/// A sandbox's id in its keeper's user namespace, which is freed when this is dropped.
pub struct User {
    pub id: u32,
    users: Arc<Users>,
}

impl Users {
    pub fn claim() -> Result<Self> {
        let map = fs::read_to_string("/proc/self/uid_map").context("read /proc/self/uid_map")?;
        let (start, end) =
            map.lines().filter_map(mapped_range).max_by_key(|(start, end)| end - start).unwrap_or((0, 0));
        // Root of a namespace with a single id is an ordinary user underneath.
        if !geteuid().is_root() || end - start == 1 {
            return Ok(Self::Own);
        }
        // The last block of a container's 65,536 holds `nobody`, and the first its real users.
        let mut blocks = (start / BLOCK + 1..end.min(CEILING) / BLOCK).rev().skip(1).take(1024);
        // A bound abstract socket tells other servers that the block is taken, and goes away with this process.
        let bind = |block| UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(format!("tollbox-users-{block}"))?);
        blocks
            .find_map(|block| {
                let _lock = bind(block).ok()?;
                Some(Self::Block { first: block * BLOCK, free: Mutex::new((1..BLOCK).collect()), _lock })
            })
            .ok_or_else(|| io::Error::other("no free block of 4,096 is mapped here"))
            .context("reserve user ids for jobs")
    }

    pub fn is_block(&self) -> bool {
        matches!(self, Self::Block { .. })
    }

    /// Maps these users into the new user namespace of a keeper.
    pub fn map_into(&self, pid: u32) -> Result<()> {
        let write = |file: &str, text: &str| {
            fs::write(format!("/proc/{pid}/{file}"), text).context(format_args!("write the user namespace's {file}"))
        };
        let (uid, gid, count) = match *self {
            Self::Block { first, .. } => (first, first, BLOCK),
            Self::Own => {
                write("setgroups", "deny")?;
                (geteuid().as_raw(), getegid().as_raw(), 1)
            }
        };
        write("uid_map", &format!("0 {uid} {count}"))?;
        write("gid_map", &format!("0 {gid} {count}"))
    }

    pub fn take(self: &Arc<Self>) -> Result<User> {
        let id = match &**self {
            Self::Own => Some(0),
            Self::Block { free, .. } => free.lock().pop_front(),
        };
        let id = id.ok_or_else(|| io::Error::other("all are in use")).context("give the sandbox a user id")?;
        Ok(User { id, users: self.clone() })
    }
}

impl Drop for User {
    fn drop(&mut self) {
        if let Users::Block { free, .. } = &*self.users {
            free.lock().push_back(self.id);
        }
    }
}

fn mapped_range(line: &str) -> Option<(u32, u32)> {
    let mut numbers = line.split_whitespace().map(str::parse::<u32>);
    let (start, count) = (numbers.next()?.ok()?, numbers.nth(1)?.ok()?);
    Some((start, start.saturating_add(count)))
}
