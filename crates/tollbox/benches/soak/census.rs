//! What a server and its descendants hold.

use std::fs;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counts {
    descriptors: usize,
    mounts: usize,
    cgroups: usize,
    processes: usize,
}

pub fn counts(server: u32) -> Counts {
    let family = family(server);
    let descriptors = |pid| fs::read_dir(format!("/proc/{pid}/fd")).map_or(0, Iterator::count);
    let mounts = |pid| fs::read_to_string(format!("/proc/{pid}/mountinfo")).map_or(0, |mounts| mounts.lines().count());
    let folders = walkdir::WalkDir::new("/sys/fs/cgroup").into_iter().filter_entry(|entry| entry.file_type().is_dir());
    let tree = format!("/tollbox-{server}-");
    Counts {
        descriptors: family.iter().map(descriptors).sum(),
        mounts: family.iter().map(mounts).sum(),
        cgroups: folders.flatten().filter(|folder| folder.path().to_string_lossy().contains(&tree)).count(),
        processes: family.len(),
    }
}

/// The proportional set size, but for mapped files, which other programs share as they come and go.
pub fn memory_mib(server: u32) -> f64 {
    let kib = |pid| {
        let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
        let own = rollup.lines().filter_map(|line| line.strip_prefix("Pss_Anon:").or(line.strip_prefix("Pss_Shmem:")));
        Some(own.filter_map(|size| size.split_whitespace().next()?.parse::<f64>().ok()).sum::<f64>())
    };
    family(server).into_iter().filter_map(kib).sum::<f64>() / 1024.0
}

fn family(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: Vec<_> = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    children
        .iter()
        .flat_map(|list| list.split_whitespace())
        .flat_map(str::parse)
        .flat_map(family)
        .chain([pid])
        .collect()
}

impl std::fmt::Display for Counts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { descriptors, mounts, cgroups, processes } = self;
        write!(formatter, "{descriptors}, {mounts}, {cgroups} and {processes}")
    }
}
