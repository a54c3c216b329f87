//! Environments share the files that they have in common.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// Replaces each file of `prefix` with a hard link, if one of `others` has an equal one at the same path.
pub fn share_files(prefix: &Path, others: &[PathBuf]) -> io::Result<()> {
    let others = Vec::from_iter(others.iter().flat_map(fs::canonicalize));
    let link = prefix.with_extension("link");
    for entry in WalkDir::new(prefix) {
        let entry = entry?;
        let (own, path) = (entry.metadata()?, entry.path().strip_prefix(prefix).map_err(io::Error::other)?);
        if !own.is_file() {
            continue;
        }
        // Python and Cargo notice a change by a file's time.
        let needs_same_time = path.extension().is_some_and(|it| it == "py") || path.iter().any(|part| part == "cargo");
        let identity =
            |file: &Metadata| (file.len(), file.mode(), file.uid(), needs_same_time.then(|| file.modified().ok()));
        let candidates =
            others.iter().map(|other| other.join(path)).filter_map(|it| Some((it.symlink_metadata().ok()?, it)));
        let candidates = Vec::from_iter(candidates.filter(|(other, _)| identity(other) == identity(&own)));
        if candidates.iter().any(|(other, _)| other.ino() == own.ino()) {
            continue;
        }
        for (_, other) in candidates {
            // A link among its folders could lead out of the store.
            if fs::canonicalize(&other)? == other && fs::read(&other)? == fs::read(entry.path())? {
                fs::hard_link(other, &link)?;
                fs::rename(&link, entry.path())?;
                break;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_equal_files_are_shared() {
        let store = tempfile::tempdir().unwrap();
        let [new, old] = ["new", "old"].map(|name| store.path().join(name));
        for (tree, other_content) in [(&new, "1"), (&old, "2")] {
            fs::create_dir(tree).unwrap();
            for (name, content) in [("same.so", "1"), ("other.so", other_content), ("older.py", "1")] {
                fs::write(tree.join(name), content).unwrap();
            }
        }
        fs::File::open(old.join("older.py")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        share_files(&new, &[old]).unwrap();
        assert_eq!(
            ["same.so", "other.so", "older.py"].map(|name| new.join(name).metadata().unwrap().nlink()),
            [2, 1, 1]
        );
    }
}
