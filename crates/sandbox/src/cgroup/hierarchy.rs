//! Finds the cgroup that this process is in.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::files::read;
use crate::error::{Context, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V1,
    V2,
}

/// A cgroup's directory for each controller. On v2 they are all the same.
#[derive(Clone, Debug, PartialEq)]
pub struct CgroupPaths {
    pub version: Version,
    pub memory: PathBuf,
    pub pids: PathBuf,
    pub cpu: PathBuf,
    pub cpuacct: PathBuf,
}

impl CgroupPaths {
    pub fn of_this_process() -> Result<Self> {
        let read = |path| fs::read_to_string(path).context(format_args!("read {path}"));
        Self::find(&read("/proc/self/cgroup")?, &read("/proc/self/mountinfo")?)
            .ok_or_else(|| {
                io::Error::other("no cgroup file system with the memory, pids and cpu controllers is mounted")
            })
            .context("find this process's cgroup")
    }

    pub fn unified(directory: PathBuf) -> Self {
        Self {
            version: Version::V2,
            memory: directory.clone(),
            pids: directory.clone(),
            cpu: directory.clone(),
            cpuacct: directory,
        }
    }

    fn find(memberships: &str, mounts: &str) -> Option<Self> {
        let directory = |controller| directory_of(controller, memberships, mounts);
        match directory("memory") {
            Some(memory) => {
                let (pids, cpu, cpuacct) = (directory("pids")?, directory("cpu")?, directory("cpuacct")?);
                Some(Self { version: Version::V1, memory, pids, cpu, cpuacct })
            }
            None => directory("").map(Self::unified),
        }
    }

    pub fn child(&self, name: &str) -> Self {
        let [memory, pids, cpu, cpuacct] = self.all().map(|directory| directory.join(name));
        Self { version: self.version, memory, pids, cpu, cpuacct }
    }

    /// Each distinct directory, since controllers may be mounted together.
    pub fn directories(&self) -> impl Iterator<Item = &Path> {
        let all = self.all();
        (0..all.len()).filter(move |&index| !all[..index].contains(&all[index])).map(move |index| all[index])
    }

    pub fn memory_limit_file(&self) -> &'static str {
        if self.version == Version::V1 { "memory.limit_in_bytes" } else { "memory.max" }
    }

    /// The memory limits of this cgroup and of its ancestors.
    pub fn memory_limits(&self) -> impl Iterator<Item = u64> {
        self.memory
            .ancestors()
            .filter_map(|directory| read(directory, self.memory_limit_file()).ok()?.trim().parse().ok())
    }

    fn all(&self) -> [&Path; 4] {
        [&self.memory, &self.pids, &self.cpu, &self.cpuacct]
    }
}

/// The v2 hierarchy is the one whose controller has no name.
fn directory_of(controller: &str, memberships: &str, mounts: &str) -> Option<PathBuf> {
    let lists = |list: &str| list.split(',').any(|name| name == controller);
    let (_, cgroup) =
        memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':')).find(|m| lists(m.0))?;
    mounts.lines().find_map(|line| {
        let (mount, file_system) = line.split_once(" - ")?;
        let wanted = match file_system.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup", _, options] => lists(options),
            ["cgroup2", ..] => controller.is_empty(),
            _ => false,
        };
        let mut fields = mount.split(' ').skip(3);
        let (root, mount_point) = (fields.next()?, fields.next()?);
        let beneath = Path::new(cgroup).strip_prefix(root).ok().filter(|_| wanted)?;
        Some(Path::new(mount_point).join(beneath))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn v2_is_found() {
        let mounts = "35 24 0:30 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw,nsdelegate";
        let paths = CgroupPaths::find("0::/user.slice/a.scope\n", mounts).unwrap();
        assert_eq!(paths.directories().collect::<Vec<_>>(), [Path::new("/sys/fs/cgroup/user.slice/a.scope")]);
    }

    #[test]
    fn v1_is_found_in_a_container_with_joined_controllers() {
        let mounts = "1 0 0:1 /c1 /cg/memory rw - cgroup cgroup rw,memory\n\
                      2 0 0:2 /c1 /cg/pids rw - cgroup cgroup rw,pids\n\
                      3 0 0:3 /c1 /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n\
                      4 0 0:4 / /cg/unified rw - cgroup2 cgroup2 rw";
        let paths = CgroupPaths::find("3:cpu,cpuacct:/c1\n2:pids:/c1\n1:memory:/c1/in\n0::/\n", mounts).unwrap();
        assert_eq!(
            paths.directories().collect::<Vec<_>>(),
            ["/cg/memory/in", "/cg/pids", "/cg/cpu,cpuacct"].map(Path::new)
        );
    }
}
