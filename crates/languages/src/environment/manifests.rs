//! Reads an environment from its own file, or from a project's `requirements.txt`, `package.json` or `Cargo.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use toml::{Table, Value};

use super::spec::{EnvironmentError, EnvironmentSpec};

/// A deeper chain of `-r` is taken for a circle.
const MAX_INCLUDES: usize = 16;
const CARGO_SECTIONS: [&str; 3] = ["dependencies", "dev-dependencies", "build-dependencies"];

/// Gives a file's text, or why it has none.
type Read<'a> = &'a dyn Fn(&Path) -> Result<String, String>;

impl EnvironmentSpec {
    /// The file's name tells its kind.
    pub fn from_file(path: &Path, read: Read) -> Result<Self, EnvironmentError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let spec = match name.rsplit_once('.') {
            Some((_, "txt" | "in")) => return Self::from_requirements(path, read),
            Some((_, "json")) => package_json(path, read),
            Some(("cargo", "toml")) => cargo_toml(path, read),
            Some(("pyproject", "toml")) => {
                Err("export it first, as with `pip-compile` or `uv export`, and pass that with -r".into())
            }
            _ => read(path).and_then(|text| toml::from_str(&text).map_err(|error| error.to_string())),
        };
        spec.map_err(|cause| EnvironmentError::File { path: path.into(), cause })
    }

    pub fn from_requirements(path: &Path, read: Read) -> Result<Self, EnvironmentError> {
        let pip = requirements(path, read, 0).map_err(|cause| EnvironmentError::File { path: path.into(), cause })?;
        Ok(Self { languages: vec!["python".into()], pip, ..Self::default() })
    }
}

/// The file's lines without comments, with continued lines joined and included files read in.
fn requirements(path: &Path, read: Read, depth: usize) -> Result<Vec<String>, String> {
    if depth > MAX_INCLUDES {
        return Err("its `-r` lines go round in a circle".into());
    }
    let mut lines = Vec::new();
    for line in read(path)?.replace("\r\n", "\n").replace("\\\n", " ").lines() {
        let words = Vec::from_iter(line.split_whitespace().take_while(|word| !word.starts_with('#')));
        let line = words.join(" ");
        let after = |flags: [&str; 2]| {
            Some(flags.iter().find_map(|flag| line.strip_prefix(flag))?.trim_start_matches([' ', '=']))
        };
        if let Some(included) = after(["--requirement", "-r"]).filter(|_| !line.starts_with("--require-")) {
            lines.extend(requirements(&path.with_file_name(included), read, depth + 1)?);
        } else if after(["--constraint", "-c"]).is_some() {
            return Err(format!("`{line}`: a file of constraints is not read; put the versions in the requirements"));
        } else if after(["--editable", "-e"]).unwrap_or(&line).starts_with(['.', '/']) || line.contains("file:") {
            return Err(format!(
                "`{line}` is a local path, which no other machine could install; send that code with each job"
            ));
        } else if !line.is_empty() {
            lines.push(line);
        }
    }
    Ok(lines)
}

fn package_json(path: &Path, read: Read) -> Result<EnvironmentSpec, String> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Manifest {
        dependencies: BTreeMap<String, String>,
        dev_dependencies: BTreeMap<String, String>,
    }
    let manifest: Manifest = serde_json::from_str(&read(path)?).map_err(|error| error.to_string())?;
    let npm = BTreeMap::from_iter(manifest.dev_dependencies.into_iter().chain(manifest.dependencies));
    let is_local =
        |range: &str| ["file:", "link:", "workspace:", ".", "/"].iter().any(|start| range.starts_with(start));
    if let Some((name, _)) = npm.iter().find(|(_, range)| is_local(range)) {
        return Err(format!(
            "`{name}` is a local path, which no other machine could install; send that code with each job"
        ));
    }
    let mut spec = EnvironmentSpec { languages: vec!["javascript".into()], npm, ..EnvironmentSpec::default() };
    spec.preferred.npm = read(&path.with_file_name("package-lock.json")).unwrap_or_default();
    Ok(spec)
}

/// Takes the dependencies of the package, of its targets and of its workspace. Those with a path come with the project.
fn cargo_toml(path: &Path, read: Read) -> Result<EnvironmentSpec, String> {
    let manifest: Table = toml::from_str(&read(path)?).map_err(|error| error.to_string())?;
    let targets = manifest.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
    let others = manifest.get("workspace").into_iter().chain(targets).filter_map(Value::as_table);
    let sections = others
        .chain([&manifest])
        .flat_map(|table| CARGO_SECTIONS.iter().rev().filter_map(|name| table.get(*name)?.as_table()));
    let mut crates = Table::new();
    for (name, mut dependency) in sections.flat_map(Table::clone) {
        if dependency.get("path").is_none() && dependency.get("workspace").is_none() {
            dependency.as_table_mut().map(|fields| fields.remove("optional"));
            crates.insert(name, dependency);
        }
    }
    let mut spec = EnvironmentSpec { languages: vec!["rust".into()], crates, ..EnvironmentSpec::default() };
    spec.preferred.crates = read(&path.with_file_name("Cargo.lock")).unwrap_or_default();
    Ok(spec)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, files: &[(&str, &str)]) -> Result<EnvironmentSpec, String> {
        let find =
            |path: &Path| files.iter().find(|(name, _)| Path::new(name) == path).map(|(_, text)| text.to_string());
        EnvironmentSpec::from_file(name.as_ref(), &|path| find(path).ok_or("missing".into()))
            .map_err(|error| error.to_string())
    }

    #[test]
    fn requirements_are_read_as_pip_reads_them() {
        let top = "# Tools\r\n\r\n-r base.txt\r\nsix==1.16 \\\r\n    --hash=sha256:ab  # pinned\r\ngit+https://example.org/a#egg=a";
        let spec = read("a/Dev.TXT", &[("a/Dev.TXT", top), ("a/base.txt", "idna ; python_version > '3'")]).unwrap();
        assert_eq!(
            spec.pip,
            ["idna ; python_version > '3'", "six==1.16 --hash=sha256:ab", "git+https://example.org/a#egg=a"]
        );
        for (text, cause) in
            [("-r r.txt", "circle"), ("-e .", "local path"), ("-c pins.txt", "constraints"), ("-r no.txt", "missing")]
        {
            assert!(read("r.txt", &[("r.txt", text)]).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn manifests_give_their_registry_dependencies() {
        let package = r#"{"name": "a", "dependencies": {"a": "^1"}, "devDependencies": {"@b/c": "2"}}"#;
        let spec = read("package.json", &[("package.json", package), ("package-lock.json", "{}")]).unwrap();
        assert!(spec.npm.keys().eq(["@b/c", "a"]) && spec.preferred.npm == "{}");

        let cargo = "dependencies = { a = { version = '1', optional = true }, b.path = 'b', c.workspace = true }\n\
                     workspace.dependencies.c = '3'\ntarget.'cfg(unix)'.dev-dependencies.d = '4'";
        let expected: Table = toml::from_str("a.version = '1'\nc = '3'\nd = '4'").unwrap();
        assert_eq!(read("Cargo.toml", &[("Cargo.toml", cargo)]).unwrap().crates, expected);
    }
}
