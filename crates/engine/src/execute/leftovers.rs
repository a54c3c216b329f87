//! Warns of what a program made, and its caller will not get.

use tollbox_sandbox::{Collected, Wanted};

use crate::answer::{Outcome, PLOTS, UNSHOWN_PLOT};
use crate::error::quoted;
use crate::plan::Program;

const MAX_LISTING_BYTES: u64 = 64 << 10;
const MAX_NAMED: usize = 5;

/// The names to bring back from the sandbox.
pub fn wanted(program: &Program) -> Wanted {
    let may_plot = program.artifacts.iter().any(|pattern| pattern.starts_with(PLOTS));
    let patterns = ["**"].into_iter().chain(may_plot.then_some(UNSHOWN_PLOT)).map(String::from).collect();
    Wanted { patterns, bytes: MAX_LISTING_BYTES, names_only: true }
}

pub fn warnings(program: &Program, outcome: &Outcome, listing: &Collected) -> Vec<String> {
    let names = || listing.files.iter().map(|file| &*file.path);
    let is_hidden = |name: &str| name.split('/').any(|part| part.starts_with('.') || part == "__pycache__");
    let returned: std::collections::HashSet<_> = outcome.artifacts.iter().map(|artifact| &*artifact.name).collect();
    let mut left =
        names().filter(|name| !is_hidden(name) && !program.folder.contains(name) && !returned.contains(name));
    let named = Vec::from_iter(left.by_ref().take(MAX_NAMED).map(|name| format!("`{}`", quoted(name)))).join(", ");
    let more = if left.next().is_some() { " and more" } else { "" };
    let files = (!named.is_empty() && !outcome.truncated)
        .then(|| format!("The program wrote {named}{more}, which no pattern of `artifacts` asks to have back."));
    let figure = names().any(|name| name == UNSHOWN_PLOT);
    let figure = figure.then(|| "A figure was drawn and not shown; `show()` brings it back.".into());
    files.into_iter().chain(figure).collect()
}
