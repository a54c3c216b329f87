//! Finds the paths that match a glob.

use std::path::{Path, PathBuf};

use globset::Glob;
use walkdir::WalkDir;

/// The paths that match `pattern`, in alphabetical order. The pattern starts at `base`, unless it is absolute. One that
/// ends with `/` matches only directories, and an invalid one matches nothing.
pub fn matching(base: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![if pattern.starts_with('/') { "/".into() } else { base.to_owned() }];
    // One component at a time, so that no directory is read unless the pattern leads into it.
    for component in pattern.split('/') {
        paths = paths.iter().flat_map(|directory| entries_matching(directory, component)).collect();
    }
    paths
}

fn entries_matching(directory: &Path, component: &str) -> Vec<PathBuf> {
    let walk = |depths: WalkDir| depths.sort_by_file_name().into_iter().flatten().map(walkdir::DirEntry::into_path);
    if component.is_empty() {
        Vec::from_iter(directory.is_dir().then(|| directory.to_owned()))
    } else if component == "**" {
        walk(WalkDir::new(directory)).filter(|path| path.is_dir()).collect()
    } else if !component.contains(['*', '?', '[']) {
        Vec::from_iter(Some(directory.join(component)).filter(|path| path.symlink_metadata().is_ok()))
    } else if let Ok(matcher) = Glob::new(component).map(|glob| glob.compile_matcher()) {
        let entries = walk(WalkDir::new(directory).min_depth(1).max_depth(1));
        entries.filter(|path| path.file_name().is_some_and(|name| matcher.is_match(name))).collect()
    } else {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn patterns_match_as_in_a_shell() {
        // The base is a path, and not a pattern.
        let base = tempfile::Builder::new().prefix("[base]*").tempdir().unwrap();
        for directory in ["lib/b/deep", "lib/a"] {
            fs::create_dir_all(base.path().join(directory)).unwrap();
        }
        fs::write(base.path().join("lib/c.py"), "").unwrap();
        symlink("b", base.path().join("lib/link")).unwrap();
        for (pattern, expected) in [
            ("lib/*", "lib/a lib/b lib/c.py lib/link"),
            ("lib/*/", "lib/a lib/b lib/link"),
            ("l?b/[b-z]*/*", "lib/b/deep lib/link/deep"),
            ("**/*.py", "lib/c.py"),
            ("lib/c.py", "lib/c.py"),
            ("lib/missing", ""),
            ("lib/[", ""),
        ] {
            let expected = Vec::from_iter(expected.split_whitespace().map(|path| base.path().join(path)));
            assert_eq!(matching(base.path(), pattern), expected, "{pattern}");
        }
        assert_eq!(matching(base.path(), "/et[c]"), [Path::new("/etc")]);
    }
}
