//! Bundles the playground's scripts with their libraries from npm, and lists the results in `scripts.rs`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const PAGE: &str = "src/playground/page";

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    let scripts = out.join("scripts");
    _ = fs::remove_dir_all(&scripts);
    fs::create_dir(&scripts)?;
    if let Err(error) = bundle(&out.join("page"), &scripts) {
        println!("cargo::warning=The playground is left out, since it takes Node.js and npm to build: {error}");
        // Build again once a program has been installed.
        let folders = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
        folders.iter().filter(|it| it.is_dir()).for_each(|it| println!("cargo::rerun-if-changed={}", it.display()));
        fs::copy(Path::new(PAGE).join("unbundled.js"), scripts.join("main.js"))?;
    }
    let entry = |file: io::Result<fs::DirEntry>| {
        file.map(|file| format!("({:?}, include_str!({:?})),", file.file_name(), file.path()))
    };
    let entries = fs::read_dir(&scripts)?.map(entry).collect::<io::Result<String>>()?;
    fs::write(out.join("scripts.rs"), format!("&[{entries}]"))
}

/// Works in a copy, since a build must not write to its sources.
fn bundle(copy: &Path, scripts: &Path) -> io::Result<()> {
    fs::create_dir_all(copy)?;
    for entry in fs::read_dir(PAGE)?.flatten().filter(|entry| entry.path().is_file()) {
        println!("cargo::rerun-if-changed={}", entry.path().display());
        fs::copy(entry.path(), copy.join(entry.file_name()))?;
    }
    let (lock, installed) = (fs::read(copy.join("package-lock.json"))?, copy.join("node_modules/installed.json"));
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        run(Command::new("npm").args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]).current_dir(copy))?;
        fs::write(installed, lock)?;
    }
    run(Command::new("npm")
        .args(["run", "bundle", "--"])
        .arg(format!("--outdir={}", scripts.display()))
        .current_dir(copy))
}

fn run(command: &mut Command) -> io::Result<()> {
    let output = command.output()?;
    match output.status.success() {
        true => Ok(()),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).replace('\n', " "))),
    }
}
