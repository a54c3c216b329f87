//! Prefixes from conda-forge, for what Debian lacks and for other versions.

use std::path::Path;

use super::error::Result;
use super::libraries;
use super::spec::InstallSpec;
use super::tools::{Tools, shell};
use crate::inventory::Prefix;
use crate::paths;
use crate::store::{PREFIX_DIR, Store};

const HINT: &str = "Check the version, the network and the mirror in ~/.condarc; then run the same command again.";

const MAX_NAMED: usize = 20;

const CREATE: &str = r#"tree=$1; shift
    [ -d "$tree/conda-meta" ] && verb=install || verb=create
    micromamba $verb --yes --prefix "$tree" --override-channels --channel conda-forge "$@"
    chmod -R a+rX "$tree""#;

/// A prefix with the contents of `wanted`. It starts as a hard-linked copy of the nearest `known` one, if any fits.
pub fn make_prefix(
    store: &Store,
    tools: &Tools,
    spec: &InstallSpec,
    wanted: &Prefix,
    known: &[Prefix],
) -> Result<Prefix> {
    let fitting =
        known.iter().filter(|prefix| prefix.conda == wanted.conda && prefix.libraries.is_subset(&wanted.libraries));
    let base = fitting.max_by_key(|prefix| prefix.libraries.len());
    if let Some(same) = base.filter(|base| base.libraries == wanted.libraries) {
        return Ok(same.clone());
    }
    let name = Store::new_tree_name(wanted.conda[0].split(['=', '<', '>']).next().unwrap_or_default());
    let tree = store.tree(&name);
    if let Some(base) = base {
        let mut copy = shell(r#"cp -al "$1" "$2""#);
        tools.run("copy a toolchain", HINT, copy.arg(store.tree(&base.tree)).arg(&tree))?;
    } else {
        install(store, tools, &tree, &wanted.conda, spec.install().conda_alone.then_some("--no-deps").as_slice())?;
    }
    let is_new = |library: &&String| base.is_none_or(|base| !base.libraries.contains(*library));
    let importable = libraries::add(tools, spec, &tree, wanted.libraries.iter().filter(is_new).cloned().collect())?;
    Ok(Prefix { tree: name, importable, ..wanted.clone() })
}

/// Makes the prefix at `tree`, or adds to it.
pub fn install(store: &Store, tools: &Tools, tree: &Path, packages: &[String], options: &[&str]) -> Result<()> {
    let names = Vec::from_iter(packages.iter().take(MAX_NAMED).map(String::as_str)).join(" ");
    tools.announce(&format!("Installing from conda-forge: {names}"));
    let cache = store.downloads_of("conda")?;
    let mut create = shell(CREATE);
    create.arg(tree).args(["--relocate-prefix", PREFIX_DIR]).args(options).args(packages);
    create.env("MAMBA_ROOT_PREFIX", cache.join("root")).env("CONDA_PKGS_DIRS", &cache);
    create.env("XDG_CACHE_HOME", cache.join("root"));
    tools.run(&format!("install {names} from conda-forge"), HINT, &mut create)
}

/// Each package in the prefix at `tree`, as `name=version=build`.
pub fn builds(tree: &Path) -> Vec<String> {
    let build = |record: &Path| {
        let (rest, build) = record.file_stem()?.to_str()?.rsplit_once('-')?;
        rest.rsplit_once('-').map(|(name, version)| format!("{name}={version}={build}"))
    };
    paths::matching(tree, "conda-meta/*.json").iter().filter_map(|record| build(record)).collect()
}
