use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::{Args, Subcommand};
use tollbox_languages::{InstallSpec, Language, Manager};

use super::install::InstallOptions;

#[derive(Subcommand)]
pub enum Packages {
    /// Install libraries, as in: install python numpy 'pandas<3', or: install npm lodash
    Install(Install),
}

#[derive(Args)]
pub struct Install {
    /// `python` or `npm`, for every installed version; `python@3.12` or `npm@22` for one
    target: String,
    /// As pip or npm takes them
    #[arg(required = true)]
    packages: Vec<String>,
    #[command(flatten)]
    options: InstallOptions,
}

impl Packages {
    pub async fn execute(self) -> Result<ExitCode> {
        let Self::Install(Install { target, packages, options }) = self;
        let catalogue = options.catalogue()?;
        let (name, version) = target.split_once('@').unwrap_or((&target, ""));
        let manager = match name.to_lowercase().as_str() {
            "pip" | "pypi" => Manager::Pip,
            "npm" => Manager::Npm,
            _ => match catalogue.find(name).and_then(|language| manager_of(language)) {
                Some(manager) => manager,
                None => bail!("libraries can be installed for `python` and for `npm`, and not for `{name}`"),
            },
        };
        let session = options.open()?;
        let mut specs = Vec::new();
        for language in catalogue.languages().iter().filter(|language| manager_of(language) == Some(manager)) {
            let only = (!version.is_empty()).then(|| InstallSpec::new(language, version)).transpose()?;
            let installed = session.installer.versions(language).into_iter();
            let chosen =
                installed.filter(|installed| only.as_ref().is_none_or(|only| only.version == installed.version));
            specs.extend(chosen.map(|installed| InstallSpec { libraries: packages.clone(), ..installed }));
        }
        let language = if manager == Manager::Pip { "python" } else { "javascript" };
        ensure!(
            !specs.is_empty(),
            "libraries go in a toolchain that tollbox installed; first run `tollbox languages install {language}{}`",
            &target[name.len()..]
        );
        session.install(&options, specs, false).await
    }
}

/// `None` for a language that is itself a pip or npm library, which has no versions of its own.
fn manager_of(language: &Language) -> Option<Manager> {
    language.install.as_ref().filter(|install| install.versioned.is_some())?.manager
}
