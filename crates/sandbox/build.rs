//! Builds the shims, shared objects that the binary embeds. Cargo cannot yet depend on one.

use std::{env, error::Error, path::PathBuf, process::Command};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=shim");
    println!("cargo::rerun-if-changed=src/inside/seal.rs");
    println!("cargo::rerun-if-changed=src/inside/abi.rs");
    for shim in ["fork", "flush", "on_return"] {
        let status = Command::new(env::var("RUSTC")?)
            .args([
                &format!("shim/{shim}.rs"),
                "--edition=2024",
                "--crate-type=cdylib",
                "--target",
                &env::var("TARGET")?,
            ])
            // A shim is loaded by the host's programs, so it must need no newer glibc than the binary does.
            .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
            .args(["-Copt-level=2", "-Cpanic=abort", "-Clto", "-Cstrip=symbols", "-o"])
            .arg(PathBuf::from(env::var("OUT_DIR")?).join(format!("{shim}.so")))
            .status()?;
        if !status.success() {
            return Err(format!("cannot build shim/{shim}.rs").into());
        }
    }
    Ok(())
}
