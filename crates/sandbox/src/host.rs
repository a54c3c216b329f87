use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::cgroup::{Cgroup, Place, Tree};
use crate::error::{Context, Error, Result};
use crate::users::{User, Users};

/// This process's share of the machine: a cgroup tree and user ids. Dropping it removes the tree.
pub struct Host {
    pub(crate) users: Arc<Users>,
    cgroups: Option<Tree>,
    janitor: Option<(mpsc::Sender<Seat>, JoinHandle<()>)>,
}

/// What one sandbox holds. The cgroup is dropped first, and waits for its processes, so a user id is never shared.
pub(crate) struct Seat {
    pub cgroup: Option<Cgroup>,
    pub user: User,
}

impl Host {
    /// With `allow_weak_limits`, a host that has no cgroup to give is used without one.
    pub fn open(allow_weak_limits: bool) -> Result<Arc<Self>> {
        let cgroups = match Tree::create() {
            Ok(tree) => Some(tree),
            Err(_) if allow_weak_limits => None,
            Err(cause) => return Err(Error::NoCgroup(Box::new(cause))),
        };
        raise_descriptor_limit();
        let (vacated, seats) = mpsc::channel();
        let janitor = thread::Builder::new().name("janitor".into()).spawn(|| seats.into_iter().for_each(drop));
        let janitor = Some((vacated, janitor.to("start a thread")?));
        Ok(Arc::new(Self { users: Arc::new(Users::claim()?), cgroups, janitor }))
    }

    /// True when there is no cgroup: memory and CPU time are then not limited, and a job can slow others.
    pub fn has_weak_limits(&self) -> bool {
        self.cgroups.is_none()
    }

    pub(crate) fn cgroups(&self) -> Option<&Tree> {
        self.cgroups.as_ref()
    }

    pub(crate) fn seat(&self) -> Result<Seat> {
        Ok(Seat { user: self.users.take()?, cgroup: self.cgroups().map(Tree::add).transpose()? })
    }

    /// Frees a seat off the caller's path.
    pub(crate) fn vacate(&self, seat: Seat) {
        if let Some((vacated, _)) = &self.janitor {
            _ = vacated.send(seat);
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if let Some((vacated, janitor)) = self.janitor.take() {
            drop(vacated);
            _ = janitor.join();
        }
    }
}

/// Each waiting sandbox holds four descriptors, and the usual soft limit is 1,024. Gives the limit as it now is.
pub fn raise_descriptor_limit() -> u64 {
    let maximum = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// The machine's memory, or the tightest limit on a cgroup that this process is in.
pub fn memory_bytes() -> u64 {
    let (machine, place) = (rustix::system::sysinfo(), Place::of_this_process());
    place.iter().flat_map(Place::memory_limits).fold(machine.totalram * u64::from(machine.mem_unit), u64::min)
}
