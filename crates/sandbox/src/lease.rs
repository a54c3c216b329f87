//! A process's lease on a cgroup and a user id.

use std::sync::Arc;

use crate::Root;
use crate::cgroup::Cgroup;
use crate::error::Result;
use crate::host::SandboxResources;
use crate::users::User;

/// Keeps the root open too. Dropping it hands the resources to the host's cleanup thread.
pub struct Lease {
    resources: Option<SandboxResources>,
    root: Arc<Root>,
}

impl Lease {
    /// Blocks while it creates the cgroup.
    pub fn new(root: Arc<Root>, user: Arc<User>) -> Result<Self> {
        Ok(Self { resources: Some(root.host.allocate(user, root.is_session)?), root })
    }

    /// A template is not counted among sessions, so that they cannot have it killed by filling their memory.
    pub fn for_template(root: Arc<Root>) -> Result<Self> {
        Ok(Self { resources: Some(root.host.allocate(Arc::new(root.host.users.take()?), false)?), root })
    }

    /// `None` on a host with weak limits.
    pub fn cgroup(&self) -> Option<&Cgroup> {
        self.resources.as_ref()?.cgroup.as_ref()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(resources) = self.resources.take() {
            self.root.host.release(resources);
        }
    }
}
