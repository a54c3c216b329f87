//! Tells from a project's file names where it is and which language tests it.

use super::folder::Folder;
use crate::error::{Error, Result};
use crate::registry::Target;

/// Alone at the top of an archive, these are parts of a project and not its own folder.
const PARTS: [&str; 3] = ["src", "test", "tests"];

/// The one folder that holds the whole project, as in an archive from GitHub. Empty if there is none.
pub fn top_folder(folder: &Folder, layouts: &[Target], was_archived: bool) -> String {
    let mut tops = folder.files().map(|file| file.path.split_once('/').map_or("", |(top, _)| top));
    let top = tops.next().filter(|&first| tops.all(|top| top == first)).unwrap_or_default();
    let is_projects = was_archived && !PARTS.contains(&top) || layouts.iter().any(|it| has_manifest(it, folder, top));
    if is_projects { top.into() } else { String::new() }
}

/// A manifest counts for more than files of tests do, and both for more than either. `None` if nothing matches.
pub fn choose<'a>(folder: &Folder, top: &str, layouts: &'a [Target]) -> Result<Option<&'a Target>> {
    let score = |target: &Target| {
        let tests = target.language.project.as_ref().and_then(|project| project.tests.as_ref());
        let has_manifest = has_manifest(target, folder, top);
        // Where tests can be in any source file, a manifest is all that there is to see.
        (has_manifest, tests.map_or(has_manifest, |tests| folder.files().any(|file| tests.is_match(&file.path))))
    };
    let scores = Vec::from_iter(layouts.iter().map(|target| (score(target), target)));
    let best = scores.iter().map(|(score, _)| *score).max().filter(|&best| best != (false, false));
    match &Vec::from_iter(scores.iter().filter(|(score, _)| Some(*score) == best).map(|(_, target)| *target))[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        several => Err(Error::Invalid(format!(
            "the project has the layouts of {}; set `language` to one of them, or give a `command`",
            Vec::from_iter(several.iter().map(|target| &*target.language.name)).join(" and ")
        ))),
    }
}

fn has_manifest(target: &Target, folder: &Folder, top: &str) -> bool {
    let mut manifests = target.language.project.iter().flat_map(|project| &project.manifests);
    manifests.any(|name| folder.contains(format!("{top}/{name}").trim_start_matches('/')))
}
