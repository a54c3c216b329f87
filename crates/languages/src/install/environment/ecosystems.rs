//! What each ecosystem's own tools are asked to do. A step that resolves versions returns its part of the lock.

use std::collections::BTreeMap;

use serde_json::json;
use toml::{Table, toml};

use super::container::{Access, Container, Settings};
use crate::environment::package_name;
use crate::install::error::Result;

const PIP: Settings = Settings {
    variables: &["pip_"],
    files: &[
        ("/etc/pip.conf", ".pip/pip.conf"),
        ("~/.pip/pip.conf", ".pip/pip.conf"),
        ("~/.config/pip/pip.conf", ".config/pip/pip.conf"),
        ("$PIP_CONFIG_FILE", ".config/pip/pip.conf"),
    ],
};
const NPM: Settings = Settings { variables: &["npm_config_registry"], files: &[("~/.npmrc", ".npmrc")] };
const CARGO: Settings = Settings {
    variables: &["cargo_registries_", "cargo_http_", "cargo_net_"],
    files: &[("~/.cargo/config.toml", ".cargo/config.toml"), ("$CARGO_HOME/config.toml", ".cargo/config.toml")],
};

/// The versions that a resolver is given.
#[derive(Clone, Copy)]
pub struct Versions<'a> {
    /// The text of its own lock file; empty if there is none.
    pub lock: &'a str,
    /// The lock file must not change.
    pub are_exact: bool,
}

/// Does what micromamba would have done as the operator.
pub fn finish_conda(container: &Container) -> Result<()> {
    container.run("run conda-forge's scripts", Access::Offline, include_str!("scripts/conda.sh"), &[]).map(drop)
}

pub fn install_pip(container: &Container, lines: &[String], locked: Option<&[String]>) -> Result<Vec<String>> {
    container.tools.announce("Installing from PyPI");
    let options = lines.iter().filter(|line| line.starts_with('-') && !line.starts_with("--require-hashes"));
    let exact = locked.map(|locked| Vec::from_iter(options.chain(locked).cloned()));
    let wanted = exact.as_deref().unwrap_or(lines).join("\n");
    let script = format!("python3 -I install.py {}", if locked.is_some() { "--no-deps" } else { "" });
    let inputs = [("install.py", include_str!("scripts/pip_install.py")), ("wanted.txt", &*wanted)];
    Ok(container
        .run("install from PyPI", Access::Registry(&PIP), &script, &inputs)?
        .lines()
        .map(String::from)
        .collect())
}

pub fn install_npm(
    container: &Container,
    dependencies: &BTreeMap<String, String>,
    versions: Versions,
) -> Result<String> {
    container.tools.announce("Installing from npm");
    let manifest = json!({ "name": "environment", "private": true, "dependencies": dependencies }).to_string();
    let verb = if versions.are_exact { "ci" } else { "install" };
    let inputs = [("package.json", &*manifest), ("package-lock.json", versions.lock), ("verb", verb)];
    let lock =
        container.run("install from npm", Access::Registry(&NPM), include_str!("scripts/npm-fetch.sh"), &inputs)?;
    container.run("run the npm packages' scripts", Access::Network, include_str!("scripts/npm-build.sh"), &[])?;
    Ok(lock)
}

/// Cargo builds a crate anew for each set of features. So each is built alone, and once with all the others.
pub fn install_crates(container: &Container, crates: &Table, versions: Versions) -> Result<String> {
    container.tools.announce("Installing and compiling crates");
    let alone = crates.clone().into_iter().map(|one| (format!("only-{}", one.0), Table::from_iter([one])));
    let mut files = Vec::new();
    for (member, dependencies) in alone.chain([("all".into(), crates.clone())]) {
        let name = format!("tollbox-{}", member.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-"));
        files.push((format!("project/{name}/src/main.rs"), "fn main() {}".into()));
        let path = format!("project/{name}/Cargo.toml");
        let mut manifest = toml! { [package] name = name edition = "2021" };
        manifest.insert("dependencies".into(), dependencies.into());
        files.push((path, manifest.to_string()));
    }
    let mut inputs = Vec::from_iter(files.iter().map(|(name, text)| (&**name, &**text)));
    inputs.extend([
        ("project/Cargo.toml", "workspace = { members = ['tollbox-*'], resolver = '2' }"),
        ("Cargo.lock", versions.lock),
        ("options", if versions.are_exact { "--locked" } else { "" }),
    ]);
    let lock =
        container.run("fetch the crates", Access::Registry(&CARGO), include_str!("scripts/cargo-fetch.sh"), &inputs)?;
    container.run("compile the crates", Access::Offline, include_str!("scripts/cargo-build.sh"), &[])?;
    Ok(lock)
}

/// Puts the jars of these Debian packages on Java's class path.
pub fn list_jars(container: &Container, packages: &[String]) -> Result<()> {
    let inputs = [("packages", &*packages.join("\n"))];
    container.run("list the jars", Access::Offline, include_str!("scripts/jars.sh"), &inputs).map(drop)
}

/// The version of each of `lines` among the `locked` ones, which are `name==version` or `name=version=build`.
pub fn versions_of(lines: &[String], locked: &[String]) -> BTreeMap<String, String> {
    let version =
        |line: &String| Some((package_name(line)?, line.split('=').filter(|it| !it.is_empty()).nth(1)?.into()));
    let names = Vec::from_iter(lines.iter().filter_map(|line| package_name(line)));
    locked
        .iter()
        .filter(|line| !line.contains('@'))
        .filter_map(version)
        .filter(|(name, _)| names.contains(name))
        .collect()
}

pub fn npm_versions(dependencies: &BTreeMap<String, String>, lock: &str) -> BTreeMap<String, String> {
    let lock: serde_json::Value = serde_json::from_str(lock).unwrap_or_default();
    let version =
        |name: &String| lock["packages"][format!("node_modules/{name}")]["version"].as_str().map(String::from);
    dependencies.keys().filter_map(|name| Some((name.clone(), version(name)?))).collect()
}

/// A crate that is there in several versions has them all.
pub fn crate_versions(crates: &Table, lock: &str) -> BTreeMap<String, String> {
    let lock: Table = toml::from_str(lock).unwrap_or_default();
    let locked = lock.get("package").and_then(toml::Value::as_array).map_or(&[][..], Vec::as_slice);
    let versions = |(key, dependency): (&String, &toml::Value)| {
        let name = dependency.get("package").and_then(toml::Value::as_str).unwrap_or(key);
        let same = locked.iter().filter(|package| package.get("name").and_then(toml::Value::as_str) == Some(name));
        (name.into(), Vec::from_iter(same.filter_map(|package| package.get("version")?.as_str())).join(", "))
    };
    crates.iter().map(versions).collect()
}
