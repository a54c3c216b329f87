//! One installation of a language: the file system that it needs, and its commands filled in.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use tollbox_sandbox::{Command, Disk, Entry, HOME, Layout};

use crate::definition::Variant;
use crate::{Contents, Language, Step};

/// Where jobs see the language's support files, laid out as in the catalogue.
pub(crate) const SUPPORT_DIR: &str = "/opt/tollbox";
const PREPARED_DIR: &str = "/opt/prepared";
/// What `{end}` stands for. Every language can hold it in a string, and no test prints it by chance.
pub const END_MARKER: &str = "tollboxtestsended7f3a91c5";
/// Jobs do not see dpkg's records, but each package's changelog starts with its version.
const DEBIAN_VERSION: &str = r#"zcat "/usr/share/doc/$0/changelog.Debian.gz" | sed -En '1s/.*\(([0-9]+:)?//p'"#;

pub struct Toolchain {
    pub language: Arc<Language>,
    /// The language's `program`, as a job sees it.
    pub program: PathBuf,
    pub entries: Vec<(PathBuf, Entry)>,
    /// Changes whenever the installation does.
    pub stamp: String,
    /// Libraries that can be imported, if it was installed.
    pub packages: Vec<String>,
    /// These keep the toolchain's files from being deleted.
    pub leases: Vec<Arc<File>>,
    pub environment: Option<Arc<InEnvironment>>,
}

/// What the toolchains of one environment share.
pub struct InEnvironment {
    pub name: String,
    pub contents: Contents,
    /// The variables of all its languages, since a program in one may start another.
    pub(crate) variables: BTreeMap<String, String>,
}

/// A job's values for the placeholders in a command, such as `{entry}`.
#[derive(Clone, Copy, Default)]
pub struct Placeholders<'a> {
    pub entry: &'a str,
    pub sources: &'a [String],
    /// The caller's compiler options.
    pub options: &'a [String],
    pub memory_mb: u64,
    pub purpose: Purpose,
}

/// An argument that starts with `{contest}` or `{verify}` is given only for that purpose.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    #[default]
    Run,
    /// The program is judged by its standard output.
    Contest,
    Verify,
}

impl Purpose {
    fn select(self, argument: &str) -> Option<&str> {
        let mut conditions = [(Self::Contest, "{contest}"), (Self::Verify, "{verify}")].into_iter();
        match conditions.find_map(|(purpose, prefix)| Some((purpose, argument.strip_prefix(prefix)?))) {
            Some((purpose, rest)) => (purpose == self).then_some(rest),
            None => Some(argument),
        }
    }
}

impl Toolchain {
    /// Identifies the installation together with the language's definition.
    pub fn fingerprint(&self) -> String {
        let mut hash = Sha256::new().chain_update(&self.stamp).chain_update(&self.language.text);
        self.language.support.iter().for_each(|(path, content)| {
            hash.update(path);
            hash.update(content);
        });
        format!("{}-{:.16x}", self.language.name, hash.finalize())
    }

    /// The directory that records that the toolchain passed its trial, and holds what its `prepare` step made.
    pub fn cache(&self, data_dir: &Path) -> PathBuf {
        data_dir.join("cache").join(self.fingerprint())
    }

    /// Whether the two run the same commands on the very same files.
    pub fn is(&self, other: &Self) -> bool {
        self.entries == other.entries && self.fingerprint() == other.fingerprint()
    }

    pub fn layout(&self, prepared: Option<&Path>, disk: Disk) -> Layout {
        let support = self.language.support.iter();
        let mut entries = self.entries.clone();
        entries
            .extend(support.map(|(path, content)| (Path::new(SUPPORT_DIR).join(path), Entry::File(content.clone()))));
        entries.extend(prepared.map(|directory| (PREPARED_DIR.into(), Entry::Mount(directory.into()))));
        // In an environment any program may start a runtime that needs them.
        let system_facts = self.language.system_facts || self.environment.is_some();
        Layout { entries, system_facts, disk, is_session: false }
    }

    pub fn command(&self, step: &Step, variant: Option<&Variant>, placeholders: Placeholders) -> Command {
        let mut command = self.fill(&step.command, &step.env, placeholders);
        command.env.extend(variant.into_iter().flat_map(|variant| variant.env.clone()));
        command
    }

    /// Fills in the placeholders of some further variables.
    pub fn variables(&self, env: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let mut filled = self.fill(&[], env, Placeholders::default()).env;
        filled.retain(|name, _| env.contains_key(name));
        filled
    }

    pub fn version_command(&self) -> Command {
        let package = self.language.install.iter().flat_map(|install| &install.debian).next();
        let of_package = package.map(|name| ["sh", "-c", DEBIAN_VERSION, name].map(String::from));
        let arguments = match &of_package {
            Some(arguments) if self.language.version.is_empty() => arguments,
            _ => &self.language.version[..],
        };
        self.fill(arguments, &BTreeMap::new(), Placeholders::default())
    }

    fn fill(&self, arguments: &[String], env: &BTreeMap<String, String>, placeholders: Placeholders) -> Command {
        let bin = self.program.parent().unwrap_or(&self.program);
        let values = [
            ("{program}", self.program.display().to_string()),
            ("{prefix}", bin.parent().unwrap_or(bin).display().to_string()),
            ("{support}", SUPPORT_DIR.into()),
            ("{prepared}", PREPARED_DIR.into()),
            ("{memory_mb}", placeholders.memory_mb.to_string()),
            ("{end}", END_MARKER.into()),
            // Last, so that a file's name is never searched for placeholders.
            ("{entry}", as_operand(placeholders.entry)),
        ];
        let fill = |argument: &str| {
            let used = values.iter().filter(|(name, _)| argument.contains(name));
            used.fold(argument.to_owned(), |argument, (name, value)| argument.replace(name, value))
        };
        let arguments = arguments.iter().filter_map(|argument| placeholders.purpose.select(argument));
        let argv = arguments.flat_map(|argument| match argument {
            "{sources}" => placeholders.sources.iter().map(|source| as_operand(source)).collect(),
            "{options}" => placeholders.options.to_vec(),
            _ => vec![fill(argument)],
        });
        let path = format!("{}:/usr/local/bin:/usr/bin:/bin", bin.display());
        let shared = self.environment.iter().flat_map(|environment| environment.variables.clone());
        let basics = [("PATH", &*path), ("HOME", HOME), ("USER", "sandbox"), ("LANG", "C.UTF-8")];
        let basics = basics.map(|(name, value)| (name.into(), value.into()));
        let own = self.language.env.iter().chain(env).map(|(name, value)| (name.clone(), fill(value)));
        Command { argv: argv.collect(), env: basics.into_iter().chain(shared).chain(own).collect() }
    }
}

/// A file named `-o` or `@list` must not be read as an option.
fn as_operand(path: &str) -> String {
    if path.starts_with(char::is_alphanumeric) { path.into() } else { format!("./{path}") }
}
