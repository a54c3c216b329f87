//! Finds the toolchains that the host already has.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, fs};

use tollbox_sandbox::Entry;

use crate::definition::OnHost;
use crate::{Language, Toolchain, paths};

/// Programs, libraries and their data. Not all of `/usr`: applications keep their secrets in `/usr/src` and
/// `/usr/local/etc`.
const SYSTEM: [&str; 16] = [
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/include",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/libexec",
    "/usr/local/include",
    "/etc/alternatives",
];

/// The toolchain that the host's shell would run comes first.
pub fn find_on_host(language: &Arc<Language>) -> Vec<Toolchain> {
    let Some(host) = &language.host else { return Vec::new() };
    let prefixes: Vec<_> = expand(&host.prefixes).flat_map(fs::canonicalize).collect();
    let on_path: Vec<_> = which::which_all(&language.program).into_iter().flatten().collect();
    // Ask the version manager only if the first match is in no toolchain, as its shim would be.
    let managed = on_path
        .first()
        .filter(|first| locate(first, &prefixes).is_none())
        .and_then(|_| ask_version_manager(&host.which));
    let in_prefixes = prefixes.iter().rev().map(|prefix| prefix.join("bin").join(&language.program));
    let mut seen = HashSet::new();
    let candidates = managed.into_iter().chain(on_path).chain(in_prefixes);
    candidates
        .filter_map(|found| {
            let (program, prefix) = locate(&found, &prefixes)?;
            let file = fs::metadata(&program).ok().filter(|file| seen.insert((file.dev(), file.ino())))?;
            let stamp = format!("{} {} {}", program.display(), file.size(), file.ctime());
            Some(Toolchain {
                language: language.clone(),
                program,
                entries: entries(host, prefix),
                stamp,
                packages: Vec::new(),
                leases: Vec::new(),
                environment: None,
            })
        })
        .collect()
}

/// The path to run `found` by, and the directory to mount for it beyond the system's.
///
/// `None` if that directory is not known to hold a toolchain alone: `~/.local` and `~/.cargo` hold keys too.
fn locate(found: &Path, known_prefixes: &[PathBuf]) -> Option<(PathBuf, Option<PathBuf>)> {
    let is_system = |path: &Path| SYSTEM.iter().any(|directory| path.starts_with(directory));
    let real = fs::canonicalize(found).ok()?;
    if is_system(&real) {
        return Some((if is_system(found) { found.into() } else { real }, None));
    }
    let bin = real.parent().filter(|bin| bin.ends_with("bin"))?;
    let prefix = bin.parent()?;
    let is_package = ["/opt", "/usr/local"].iter().any(|top| prefix.starts_with(top) && prefix != Path::new(top));
    let holds_home = env::home_dir().is_some_and(|home| home.starts_with(prefix));
    let is_shim = real.file_name().is_some_and(|name| name == "rustup");
    let allowed = (is_package || known_prefixes.iter().any(|known| known == prefix)) && !holds_home && !is_shim;
    let by_own_name = Some(bin.join(found.file_name()?)).filter(|path| path.exists());
    allowed.then(|| (by_own_name.unwrap_or(real.clone()), Some(prefix.into())))
}

fn entries(host: &OnHost, prefix: Option<PathBuf>) -> Vec<(PathBuf, Entry)> {
    let system = SYSTEM.iter().map(PathBuf::from).filter(|path| path.exists());
    let system = system.map(|path| (path.clone(), fs::read_link(&path).map_or(Entry::Mount(path), Entry::Link)));
    let mounts = expand(&host.configuration).chain(prefix).map(|path| (path.clone(), Entry::Mount(path)));
    // These are copied, since each mount costs every sandbox time.
    let copies = ["/etc/ld.so.cache", "/etc/os-release", "/etc/protocols", "/etc/services"];
    let copies = copies.iter().filter_map(|path| Some((path.into(), Entry::File(fs::read(path).ok()?.into()))));
    system.chain(mounts).chain(copies).collect()
}

/// A pattern that names an unset variable matches nothing.
fn expand(patterns: &[String]) -> impl Iterator<Item = PathBuf> {
    patterns.iter().flat_map(shellexpand::env).flat_map(|pattern| paths::matching(Path::new("."), &pattern))
}

fn ask_version_manager(command: &[String]) -> Option<PathBuf> {
    let (program, arguments) = command.split_first()?;
    // Run in `/`, so that the answer does not depend on a version file in the current directory.
    let output = Command::new(program).args(arguments).current_dir("/").stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_toolchain_directory_is_mounted() {
        let home = tempfile::tempdir_in("/tmp").unwrap();
        let [toolchain, local] = ["versions/3.12", ".local"].map(|prefix| home.path().join(prefix));
        for prefix in [&toolchain, &local] {
            fs::create_dir_all(prefix.join("bin")).unwrap();
            fs::write(prefix.join("bin/python3"), "").unwrap();
        }
        let known = [toolchain.clone()];
        assert_eq!(
            locate(&toolchain.join("bin/python3"), &known),
            Some((toolchain.join("bin/python3"), Some(toolchain)))
        );
        assert_eq!(locate(&local.join("bin/python3"), &known), None);
    }
}
