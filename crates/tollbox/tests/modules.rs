//! No crate's modules depend on each other in a circle.
//!
//! A file depends on the file that defines each item that it names, however many re-exports lie between. Seen from
//! outside, a directory is one module. The check reads tokens and not types, so it does not see a method call.
#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The paths of modules and items are held as file paths: `crate::a::B` is `crate/a/B`.
type Modules = BTreeMap<PathBuf, Module>;

#[derive(Default)]
struct Module {
    /// The file that holds the module, relative to the crate's root file.
    file: PathBuf,
    /// Each name that a `use` brings in, with its path as written.
    imports: BTreeMap<String, PathBuf>,
    /// Every path in the module, as written, except in re-exports by name and in `#[cfg(test)]` code.
    mentions: BTreeSet<PathBuf>,
}

fn read_module(modules: &mut Modules, root: &Path, path: &Path, file: &Path, inline: Option<TokenStream>) {
    let tokens = inline.unwrap_or_else(|| fs::read_to_string(root.join(file)).unwrap().parse().unwrap());
    let tokens = Vec::from_iter(tokens);
    let mut module = Module { file: file.into(), ..Module::default() };
    let is_body = |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
    for item in tokens.split_inclusive(|token| is_body(token) || token.to_string() == ";") {
        let words = Vec::from_iter(item.iter().map(|token| token.to_string().replace(' ', "")));
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        if has("[cfg(test)]") {
            continue;
        }
        // A module that is shared by path lies outside the crate's directory, and cannot use the crate.
        if words.iter().any(|word| word.starts_with("[path=")) {
            modules.insert(path.join(&words[words.len() - 2]), Module { file: "..".into(), ..Module::default() });
            continue;
        }
        if has("mod") {
            let child = path.join(&words[words.len() - 2]);
            let files = [child.with_extension("rs"), child.join("mod.rs")];
            match &item[item.len() - 1] {
                TokenTree::Group(body) => read_module(modules, root, &child, file, Some(body.stream())),
                _ => read_module(modules, root, &child, files.iter().find(|it| root.join(it).exists()).unwrap(), None),
            }
            continue;
        }
        for (name, written) in paths(item.iter().cloned().collect(), Path::new("")) {
            if !(has("pub") && has("use")) || name == "*" {
                module.mentions.insert(written.clone());
            }
            if has("use") {
                module.imports.insert(name, written);
            }
        }
    }
    modules.insert(path.into(), module);
}

/// Whatever looks like a path, with the name that it would bring in. `prefix` is what precedes the braces of a `use`.
fn paths(tokens: TokenStream, prefix: &Path) -> Vec<(String, PathBuf)> {
    let (mut found, mut previous) = (Vec::<(String, PathBuf)>::new(), [String::new(), String::new()]);
    for token in tokens {
        let (word, continues) = (token.to_string(), previous == [":", ":"]);
        let is_alias = previous[1] == "as" && !found.is_empty();
        let mut start = || if continues { found.pop().unwrap_or_default().1 } else { prefix.into() };
        match token {
            TokenTree::Group(group) => {
                let start = start();
                found.extend(paths(group.stream(), &start));
            }
            // A field or a method, and the keyword before an alias.
            TokenTree::Ident(_) if previous[1] == "." && previous[0] != "." || word == "as" => {}
            TokenTree::Ident(_) if is_alias => {
                let written = found.last().unwrap().1.clone();
                found.extend([(word.clone(), written), (String::new(), prefix.join(&word))]);
            }
            _ if matches!(token, TokenTree::Ident(_)) || word == "*" && (continues || prefix != "") => {
                let written = if word == "self" && prefix != "" { start() } else { start().join(&word) };
                found.push((written.file_name().unwrap().display().to_string(), written));
            }
            _ => {}
        }
        previous = [previous[1].clone(), word];
    }
    found
}

/// The module that defines the item at `written`. A name that the crate does not know resolves to `from`.
fn owner<'a>(modules: &'a Modules, from: &Path, written: &Path) -> Option<&'a Module> {
    let mut segments = written.iter();
    let (name, rest) = (segments.next()?.to_str()?, segments.as_path());
    let is_child = modules.contains_key(&from.join(name));
    let import = modules[from].imports.get(name).filter(|source| is_child || !source.starts_with(name));
    match (name, import) {
        ("crate", _) => owner(modules, Path::new(""), rest),
        ("super", _) => owner(modules, from.parent()?, rest),
        ("self", _) => owner(modules, from, rest),
        // A module and a function can share a name. The last segment means the function.
        _ if is_child && rest != "" => owner(modules, &from.join(name), rest),
        (_, Some(source)) => owner(modules, from, &source.join(rest)),
        _ => (!is_child).then(|| &modules[from]),
    }
}

/// Describes each dependency that is part of a circle, in the crate whose root file is `root`.
fn circles(root: &Path) -> Vec<String> {
    let mut modules = Modules::new();
    read_module(&mut modules, root.parent().unwrap(), Path::new(""), root.file_name().unwrap().as_ref(), None);
    let mut edges = BTreeMap::new();
    for (path, module) in &modules {
        for written in &module.mentions {
            let Some(Module { file, .. }) = owner(&modules, path, written) else { continue };
            // The edge joins the entries that hold the two files, in the directory where their paths part.
            let Some(shared) = module.file.iter().zip(file).position(|(a, b)| a != b) else { continue };
            let ends = [&module.file, file].map(|file| PathBuf::from_iter(file.iter().take(shared + 1)));
            let item = written.display().to_string().replace('/', "::");
            edges.insert(ends, format!("{} uses {item} from {}", module.file.display(), file.display()));
        }
    }
    // Remove each edge that no other leads to or from, until only circles are left.
    loop {
        let [sources, targets] = [0, 1].map(|end| BTreeSet::from_iter(edges.keys().map(|ends| ends[end].clone())));
        if sources == targets {
            return edges.into_values().collect();
        }
        edges.retain(|[from, to], _| targets.contains(from) && sources.contains(to));
    }
}

#[test]
fn no_crate_has_a_circle_of_modules() {
    let crates = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap());
    let files = crates.into_iter().map(|entry| entry.unwrap().into_path());
    let roots = files.filter(|file| file.ends_with("lib.rs") || file.ends_with("main.rs"));
    let found = BTreeMap::from_iter(roots.map(|root| (root.clone(), circles(&root))));
    assert!(!found.is_empty() && found.values().all(Vec::is_empty), "{found:#?}");
}

#[test]
fn a_circle_is_found_however_the_item_is_named() {
    for (code, is_circle) in [
        ("use crate::Renamed;", true),
        ("use super::a::low::*;", true),
        ("use crate::a::{self as other}; fn f(_: Vec<other::low::A>) {}", true),
        ("pub use crate::a::low::A; impl A {}", true),
        ("fn f() { println!(\"{}\", crate::a()) }", true),
        ("mod inline { use super::super::Renamed; }", true),
        ("pub use crate::Renamed;", false),
        ("#[cfg(test)] mod tests { use crate::Renamed; }", false),
        ("use other::a::low::A; fn f(a: A) { a.a() }", false),
    ] {
        let directory = tempfile::tempdir().unwrap();
        fs::create_dir(directory.path().join("a")).unwrap();
        for (file, text) in [
            ("lib.rs", "mod a; mod b; pub use a::{low::A as Renamed, a};"),
            ("a/mod.rs", "pub mod low; pub fn a(_: crate::b::B) {}"),
            ("a/low.rs", "pub struct A;"),
            ("b.rs", &format!("pub struct B; {code}")),
        ] {
            fs::write(directory.path().join(file), text).unwrap();
        }
        assert_eq!(!circles(&directory.path().join("lib.rs")).is_empty(), is_circle, "{code}");
    }
}
