//! The command that gives this host what a sandbox needs. Each names the user and the program outright, since whoever
//! runs it may be another user, with `sudo`.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::cgroup::{CgroupPaths, Version};

#[derive(Clone, Copy, PartialEq)]
enum Container {
    Docker,
    Podman,
    Kubernetes,
    /// containerd leaves no mark of its own.
    Other,
}

struct Surroundings {
    container: Option<Container>,
    has_systemd: bool,
    user: String,
    program: String,
}

pub(crate) fn namespace_remedy() -> String {
    let setting = |name: &str| fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/"))).ok();
    Surroundings::find().namespace_remedy(|name, value| setting(name).is_some_and(|found| found.trim() == value))
}

pub fn cgroup_remedy() -> String {
    let fix = Surroundings::find().cgroup_remedy(CgroupPaths::of_this_process().ok());
    format!("{fix}\nFor your own code only, --allow-weak-limits runs with no limit on memory or CPU time.")
}

/// Or the user's id, if it has no name.
pub fn user_name() -> String {
    let name = Command::new("id").arg("-un").output().ok().filter(|id| id.status.success());
    name.map_or(rustix::process::geteuid().as_raw().to_string(), |id| String::from_utf8_lossy(&id.stdout).trim().into())
}

impl Surroundings {
    fn find() -> Self {
        let exists = |path| Path::new(path).exists();
        let has_systemd = exists("/run/systemd/system");
        let mounts = fs::read_to_string("/proc/self/mounts").unwrap_or_default();
        let signs = [
            (Container::Kubernetes, env::var_os("KUBERNETES_SERVICE_HOST").is_some()),
            (Container::Podman, exists("/run/.containerenv")),
            (Container::Docker, exists("/.dockerenv")),
            (Container::Other, !has_systemd && mounts.contains(" / overlay ")),
        ];
        let container = signs.into_iter().find_map(|(container, is_found)| is_found.then_some(container));
        let program = env::current_exe().unwrap_or_default().display().to_string();
        Self { container, has_systemd, user: user_name(), program }
    }

    fn namespace_remedy(&self, is: impl Fn(&str, &str) -> bool) -> String {
        let is_restricted = is("kernel.apparmor_restrict_unprivileged_userns", "1");
        if is("user.max_user_namespaces", "0") {
            "User namespaces are switched off. On the host, run: sudo sysctl -w user.max_user_namespaces=65536".into()
        } else if is("kernel.unprivileged_userns_clone", "0") {
            "User namespaces are kept for root. On the host, run: sudo sysctl -w kernel.unprivileged_userns_clone=1"
                .into()
        } else if let Some(container) = self.container {
            container.namespace_remedy(is_restricted)
        } else if is_restricted {
            // Each copy of the program gets a profile of its own, named as AppArmor's are.
            let name = self.program.trim_start_matches('/').replace(|it: char| !it.is_ascii_alphanumeric(), ".");
            let path = String::from_iter(
                self.program
                    .chars()
                    .flat_map(|it| r#"\"*?[]{}^@"#.contains(it).then_some('\\').into_iter().chain([it])),
            );
            let command = load_profile(&name, &format!(r#"{name} "{path}""#));
            format!(
                "AppArmor restricts user namespaces, as on Ubuntu since 24.04. To allow them for this program, run:\n{command}"
            )
        } else {
            "tollbox needs Linux 5.12 or later with user namespaces and seccomp, outside any chroot. \
             To test the host, run: unshare --user --map-root-user --pid --fork --mount-proc true"
                .into()
        }
    }

    fn cgroup_remedy(&self, paths: Option<CgroupPaths>) -> String {
        let user = &self.user;
        match (self.container, paths) {
            (Some(_), Some(CgroupPaths { version: Version::V1, .. })) => {
                "Start the container with --cgroupns host -v /sys/fs/cgroup:/sys/fs/cgroup, or use a host with cgroup v2.".into()
            }
            (Some(container), _) => format!("Give the container a writable cgroup, with tollbox as its only process: {}", container.writable_cgroup()),
            (None, Some(paths)) if paths.version == Version::V1 => {
                let directories = paths.directories().map(|directory| shell_quoted(&directory.join("delegated").to_string_lossy()));
                format!(
                    "Run as root, or give this shell cgroups of its own:\n  for d in {}; do sudo mkdir -p $d && \
                     sudo chown -R {user} $d && echo $$ | sudo tee $d/cgroup.procs; done",
                    Vec::from_iter(directories).join(" ")
                )
            }
            // `systemd-run --scope` would leave the cgroup to root, unless it had `User=` and systemd 252.
            _ if self.has_systemd => format!(
                "For a service, put Delegate=yes in its unit. From a shell, run `sudo loginctl enable-linger {user}` and log \
                 in as {user} again, or run:\n  sudo systemd-run --pty --same-dir --collect --uid={user} -p Delegate=yes {} serve",
                shell_quoted(&self.program)
            ),
            _ => format!(
                "There is no systemd to ask. As root, make a cgroup that has the memory and pids controllers, give it to \
                 {user}, and start tollbox alone in it. On WSL 2, put systemd=true under [boot] in /etc/wsl.conf."
            ),
        }
    }
}

impl Container {
    /// Ubuntu's rule binds a container that is `unconfined` too, so there it needs a profile that allows namespaces.
    fn namespace_remedy(self, is_restricted: bool) -> String {
        let profile = if is_restricted { "tollbox-container" } else { "unconfined" };
        let settings = match self {
            Self::Kubernetes => {
                let apparmor = if is_restricted {
                    "{type: Localhost, localhostProfile: tollbox-container}"
                } else {
                    "{type: Unconfined}"
                };
                format!(
                    "hostUsers: false, procMount: Unmasked, seccompProfile: {{type: Unconfined}} and appArmorProfile: {apparmor}"
                )
            }
            _ => {
                let unmask = if self == Self::Podman { "unmask=ALL" } else { "systempaths=unconfined" };
                format!("--security-opt seccomp=unconfined --security-opt {unmask} --security-opt apparmor={profile}")
            }
        };
        let first = is_restricted.then(|| format!("\nFirst, on the host, run:\n{}", load_profile(profile, profile)));
        format!(
            "The container forbids namespaces or masks /proc. Start it with {settings}{}",
            first.unwrap_or_default()
        )
    }

    fn writable_cgroup(self) -> &'static str {
        match self {
            Self::Docker => "docker run --security-opt writable-cgroups=true, from Docker 28, with no --init.",
            Self::Podman => "podman run --systemd=always --stop-signal=SIGTERM.",
            Self::Kubernetes => "use a RuntimeClass whose handler has cgroup_writable = true, from containerd 2.1.",
            Self::Other => {
                "--security-opt writable-cgroups=true for nerdctl, or cgroup_writable = true for containerd's CRI runtime."
            }
        }
    }
}

fn load_profile(file: &str, head: &str) -> String {
    let profile = shell_quoted(&format!("abi <abi/4.0>, profile {head} flags=(unconfined) {{ userns, }}"));
    format!(
        "  printf '%s\\n' {profile} | sudo tee /etc/apparmor.d/{file} && sudo apparmor_parser -r /etc/apparmor.d/{file}"
    )
}

/// As one word for a shell.
pub fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const APPARMOR: &str = "kernel.apparmor_restrict_unprivileged_userns";

    fn within(container: Option<Container>) -> Surroundings {
        Surroundings { container, has_systemd: container.is_none(), user: "ada".into(), program: "/a b/it's[1]".into() }
    }

    #[test]
    fn the_remedy_for_namespaces_follows_what_blocks_them() {
        for (container, setting, words) in [
            (None, ("user.max_user_namespaces", "0"), "sysctl -w user.max_user_namespaces="),
            (None, ("kernel.unprivileged_userns_clone", "0"), "unprivileged_userns_clone=1"),
            (None, (APPARMOR, "1"), r#"profile a.b.it.s.1. "/a b/it'\''s\[1\]" flags"#),
            (Some(Container::Docker), (APPARMOR, "0"), "systempaths=unconfined --security-opt apparmor=unconfined"),
            (Some(Container::Podman), (APPARMOR, "1"), "unmask=ALL --security-opt apparmor=tollbox-container"),
            (Some(Container::Kubernetes), (APPARMOR, "1"), "profile tollbox-container flags=(unconfined) { userns, }"),
        ] {
            let remedy = within(container).namespace_remedy(|name, value| (name, value) == setting);
            assert!(remedy.contains(words), "{remedy}");
        }
    }

    #[test]
    fn the_remedy_for_cgroups_names_the_user_and_sends_no_container_to_systemd() {
        let remedy = |container| within(container).cgroup_remedy(Some(CgroupPaths::unified("/sys/fs/cgroup".into())));
        assert!(remedy(None).contains("enable-linger ada") && remedy(None).contains("--uid=ada -p Delegate=yes"));
        assert!(remedy(Some(Container::Docker)).contains("Docker 28"));
        for container in [Container::Kubernetes, Container::Other] {
            assert!(
                remedy(Some(container)).contains("cgroup_writable") && !remedy(Some(container)).contains("loginctl")
            );
        }
    }
}
