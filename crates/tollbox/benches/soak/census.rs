//! What a server and its descendants hold.

use std::fs;

use crate::common;

/// Descriptors, mounts, cgroups and processes.
#[derive(Clone, Copy, PartialEq)]
pub struct Counts([usize; 4]);

pub fn counts(server: u32) -> Counts {
    let family = common::family(server);
    let descriptors = |pid| fs::read_dir(format!("/proc/{pid}/fd")).map_or(0, Iterator::count);
    let mounts = |pid| fs::read_to_string(format!("/proc/{pid}/mountinfo")).map_or(0, |mounts| mounts.lines().count());
    let folders = walkdir::WalkDir::new("/sys/fs/cgroup").into_iter().filter_entry(|entry| entry.file_type().is_dir());
    let tree = format!("/tollbox-{server}-");
    Counts([
        family.iter().map(descriptors).sum(),
        family.iter().map(mounts).sum(),
        folders.flatten().filter(|folder| folder.path().to_string_lossy().contains(&tree)).count(),
        family.len(),
    ])
}

/// The proportional set size, but for mapped files, which other programs share as they come and go.
pub fn memory_mib(server: u32) -> f64 {
    common::memory_mib(server, &["Pss_Anon", "Pss_Shmem"])
}

impl Counts {
    pub fn is_within(self, bound: Self) -> bool {
        self.0.into_iter().zip(bound.0).all(|(count, most)| count <= most)
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self([descriptors, mounts, cgroups, processes]) = self;
        write!(formatter, "{descriptors}, {mounts}, {cgroups} and {processes}")
    }
}
