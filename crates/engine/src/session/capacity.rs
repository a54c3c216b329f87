use tollbox_sandbox::Disk;

use super::egress::AllowedHost;

/// What the operator allows the sessions of one machine.
#[derive(Clone)]
pub struct SessionCapacity {
    pub count: usize,
    /// For all together; by default a share of the machine's.
    pub memory_mb: Option<u32>,
    /// For each.
    pub disk_mb: u64,
    /// With none, no session has a network.
    pub allowed_hosts: Vec<AllowedHost>,
}

impl SessionCapacity {
    pub const DEFAULT: Self = Self { count: 1000, memory_mb: None, disk_mb: 512, allowed_hosts: Vec::new() };

    /// Packages are made of small files, so there is one for each 4 KiB.
    pub(crate) fn disk(&self) -> Disk {
        Disk { bytes: self.disk_mb << 20, files: self.disk_mb << 8 }
    }
}
