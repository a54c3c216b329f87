//! What this host lacks, and the command that fixes it.

use std::path::Path;
use std::sync::Arc;
use std::{env, fs};

use crate::cgroup::{CgroupPaths, Version};
use crate::{Disk, Error, Host, Layout, Occupant, Root, Sandbox};

#[derive(Debug, serde::Serialize)]
pub struct Finding {
    pub subject: &'static str,
    pub detail: String,
    /// Present when something is wrong.
    pub remedy: Option<String>,
}

/// Tries each part for real. Settings are read only to explain a failure.
pub async fn diagnose() -> Vec<Finding> {
    let cgroups = match Host::open(false) {
        Ok(host) => Finding { subject: "cgroups", detail: describe(&host), remedy: None },
        Err(error) => Finding { subject: "cgroups", detail: error.to_string(), remedy: Some(cgroup_remedy()) },
    };
    let subject = "sandbox";
    let sandbox = match async { try_sandbox(Host::open(true)?).await }.await {
        Ok(()) => Finding { subject, detail: "namespaces, mounts and seccomp work".into(), remedy: None },
        Err(error) => Finding { subject, detail: error.to_string(), remedy: Some(namespace_remedy(setting)) },
    };
    vec![sandbox, cgroups]
}

async fn try_sandbox(host: Arc<Host>) -> Result<(), Error> {
    let disk = Disk { bytes: 1 << 20, files: 1 };
    let layout = Layout { entries: Vec::new(), system_facts: false, disk, is_session: false };
    Sandbox::new(Root::open(host, layout).await?, Occupant::Empty).await.map(drop)
}

fn describe(host: &Host) -> String {
    let Some(paths) = host.cgroups().map(|tree| tree.paths()) else { return "none".into() };
    let parent = paths.memory.parent().unwrap_or(&paths.memory).display();
    match paths.version {
        Version::V1 => format!("v1, beneath {parent}"),
        Version::V2 if paths.cpu.join("cpu.weight").exists() => format!("v2, beneath {parent}"),
        Version::V2 => format!("v2, beneath {parent}; `cpu` is not delegated, so busy jobs do not share cores evenly"),
    }
}

fn setting(name: &str) -> Option<String> {
    let value = fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/"))).ok()?;
    Some(value.trim().into())
}

fn in_container() -> bool {
    ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists())
}

fn namespace_remedy(setting: impl Fn(&str) -> Option<String>) -> String {
    let is = |name, value| setting(name).is_some_and(|found| found == value);
    if is("user.max_user_namespaces", "0") {
        "User namespaces are switched off. Run: sudo sysctl -w user.max_user_namespaces=65536".into()
    } else if is("kernel.unprivileged_userns_clone", "0") {
        "User namespaces are kept for root. Run: sudo sysctl -w kernel.unprivileged_userns_clone=1".into()
    } else if in_container() {
        "The container forbids namespaces or masks /proc. Start it with: --security-opt seccomp=unconfined \
         --security-opt apparmor=unconfined --security-opt systempaths=unconfined (podman: unmask=ALL)"
            .into()
    } else if is("kernel.apparmor_restrict_unprivileged_userns", "1") {
        let program = env::current_exe().unwrap_or_default();
        format!(
            "AppArmor restricts user namespaces. Allow them for this program: echo 'abi <abi/4.0>, profile tollbox \
             \"{}\" flags=(unconfined) {{ userns, }}' | sudo tee /etc/apparmor.d/tollbox && sudo apparmor_parser -r \
             /etc/apparmor.d/tollbox",
            program.display()
        )
    } else {
        "tollbox needs Linux 5.12 or later with user namespaces and seccomp, outside any chroot. \
         To test the host, run: unshare --user --map-root-user --pid --fork --mount-proc true"
            .into()
    }
}

pub fn cgroup_remedy() -> String {
    let fix = match CgroupPaths::of_this_process() {
        _ if in_container() => "Give the container a writable cgroup, with tollbox as its only process: \
             podman run --systemd=always, or docker run --security-opt writable-cgroups=true."
            .into(),
        Ok(paths) if paths.version == Version::V1 => {
            let directories: Vec<_> =
                paths.directories().map(|directory| directory.join("delegated").display().to_string()).collect();
            format!(
                "Run as root, or give this shell cgroups of its own: for d in {}; do sudo mkdir -p $d && \
                 sudo chown -R $USER $d && echo $$ | sudo tee $d/cgroup.procs; done",
                directories.join(" ")
            )
        }
        _ => "Start your systemd user manager with `sudo loginctl enable-linger $USER` and log in again, or run: \
             sudo systemd-run --scope --uid=$USER -p Delegate=yes tollbox serve"
            .into(),
    };
    format!("{fix}\nFor your own code only, --allow-weak-limits runs with no limit on memory or CPU time.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remedy_follows_the_setting_that_blocks() {
        let remedy =
            |name: &'static str, value: &'static str| namespace_remedy(|asked| (asked == name).then(|| value.into()));
        assert!(remedy("user.max_user_namespaces", "0").contains("sysctl -w user.max_user_namespaces="));
        assert!(remedy("kernel.unprivileged_userns_clone", "0").contains("unprivileged_userns_clone=1"));
        let expected = if in_container() { "--security-opt" } else { "apparmor_parser" };
        assert!(remedy("kernel.apparmor_restrict_unprivileged_userns", "1").contains(expected));
    }
}
