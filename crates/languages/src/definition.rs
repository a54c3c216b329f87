//! The shape of a language's data file.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::Path;

use bytes::Bytes;
use regex::Regex;
use serde::Deserialize;

use crate::outline::Syntax;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Language {
    /// The data file's name.
    #[serde(skip)]
    pub name: String,
    pub title: String,
    #[serde(default)]
    pub aliases: Vec<String>,
    pub extensions: Vec<String>,
    /// The usual names of a program's main file. Code that comes with no name gets the first.
    pub main: Vec<String>,
    /// Matches the source file that holds a program's `main`.
    pub main_pattern: Option<Pattern>,
    /// A program that reads an integer and prints its square.
    pub example: String,
    /// A program that compiles, and then ends with a status other than 0.
    pub failing: Option<String>,
    /// The executable that `{program}` stands for.
    pub program: String,
    /// A command that prints the version. Without one, it is that of the first Debian package.
    #[serde(default)]
    pub version: Vec<String>,
    pub oldest_version: Option<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The runtime reads `/proc/cpuinfo`, `meminfo`, `stat` or `sys`.
    #[serde(default)]
    pub system_facts: bool,
    /// Matches what the runtime prints on standard error when its own heap is full.
    pub out_of_memory: Option<Pattern>,
    /// Matches the report of a library that is not installed. The first group that matches is its name.
    pub missing_import: Option<Pattern>,
    pub stack_trace: Option<StackTrace>,
    /// Start the plain program's template with the server, and not at the first call.
    #[serde(default)]
    pub preheat: bool,
    /// Other languages whose support files this one needs too.
    #[serde(default)]
    pub uses: Vec<String>,
    pub host: Option<OnHost>,
    pub install: Option<Install>,
    /// Runs once for each toolchain. What it keeps is at `{prepared}` in every later step.
    pub prepare: Option<Step>,
    pub build: Option<Step>,
    pub run: Step,
    /// Finds errors without running the program. If there is none, the build step is used.
    pub check: Option<Step>,
    pub plots: Option<Plots>,
    pub syntax: Option<Syntax>,
    pub verify: Option<Verify>,
    /// `/verify` for a language that has no harness.
    pub assertions: Option<Assertions>,
    pub verify_example: Option<VerifyExample>,
    pub call: Option<Call>,
    pub project: Option<Project>,
    /// The files in the directories named after this language and those it `uses`, by their paths in the catalogue.
    #[serde(skip)]
    pub support: BTreeMap<String, Bytes>,
    /// The data file itself.
    #[serde(skip)]
    pub text: String,
}

/// Where to look for the host's own toolchains, besides `PATH`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OnHost {
    /// Asks a version manager which executable its shim stands for.
    #[serde(default)]
    pub which: Vec<String>,
    /// Globs of directories that each hold one whole toolchain and nothing else. They may use `$VARIABLES`.
    #[serde(default)]
    pub prefixes: Vec<String>,
    /// Globs of configuration that the toolchain reads.
    #[serde(default)]
    pub configuration: Vec<String>,
}

/// What `tollbox languages install` fetches.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Install {
    /// The smallest set that holds the language.
    pub set: Set,
    /// Roughly what it adds to the disk, beyond the languages that it is installed `with`.
    pub size_mb: u64,
    /// Languages that it needs, which are installed first and cannot be removed before it.
    pub with: Vec<String>,
    pub debian: Vec<String>,
    pub conda: Vec<String>,
    /// Skip the conda-forge packages' dependencies, because the Debian packages supply them.
    pub conda_alone: bool,
    /// The conda-forge package that gives `NAME@VERSION`.
    pub versioned: Option<String>,
    /// The versions that the set `all` holds beside the default.
    pub other_versions: Vec<String>,
    /// The package manager that installs libraries in the prefix.
    pub manager: Option<Manager>,
    pub libraries: Vec<String>,
    /// The libraries that the sets `popular` and `all` add.
    pub popular_libraries: Vec<String>,
    /// The Debian packages that come with a library, by its name.
    pub library_debian: BTreeMap<String, Vec<String>>,
    /// Directories of the Debian root that it needs, besides `/usr` and `/etc`.
    pub mounts: Vec<String>,
    /// Symbolic links to make in the sandbox: each path, and its target.
    pub links: BTreeMap<String, String>,
}

/// Each set includes those before it.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Set {
    Core,
    Popular,
    #[default]
    All,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Manager {
    Pip,
    Npm,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub command: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Raises the default memory limit.
    pub memory_mb: Option<u64>,
    /// Globs of the files that a build or a preparation makes.
    #[serde(default)]
    pub keep: Vec<String>,
    pub warm: Option<Warm>,
    /// Other templates, for programs of one source file that would otherwise load something slow.
    #[serde(default)]
    pub variants: Vec<Variant>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    /// Matches the source.
    pub when: Pattern,
    /// Tells the template what to load.
    pub env: BTreeMap<String, String>,
}

/// How pictures that a program shows come back as artifacts.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plots {
    /// Matches a source that may show one.
    pub when: Pattern,
    /// Makes the library save it in `/tmp/.tollbox/plots`.
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Warm {
    /// The command is a template, and jobs are its forks.
    Fork,
    /// The command is started in each waiting sandbox.
    Start,
}

/// The steps of one kind of job.
#[derive(Clone, Copy)]
pub struct Recipe<'a> {
    pub build: Option<&'a Step>,
    pub run: &'a Step,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verify {
    /// The names that the code and the tests are saved under.
    pub code: String,
    pub tests: String,
    /// Files to generate: each name, and the support file that is its template. One may replace the code or the tests.
    #[serde(default)]
    pub glue: BTreeMap<String, String>,
    pub build: Option<Step>,
    pub run: Step,
    /// The language's test runner finds further files of tests by itself.
    #[serde(default)]
    pub finds_test_files: bool,
}

/// Code and tests are joined into one program, which passes if it exits with 0.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assertions {
    /// These take the place of the plain program's steps.
    pub build: Option<Step>,
    pub run: Option<Step>,
    /// More variables for the run.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// A last statement, which prints `{end}`.
    pub end: Option<String>,
    /// The run itself prints `{end}` or writes the record, when the tests have ended.
    #[serde(default)]
    pub reports_end: bool,
    /// Changes to the tests, made in order.
    #[serde(default)]
    pub rewrite: Vec<Replacement>,
    /// Finds the name of a test function, and calls it. It is used for those that nothing else mentions.
    pub test_function: Option<Replacement>,
    /// Matches an import, which must come before any definition; and the lines that imports follow.
    pub import: Option<Pattern>,
    pub header: Option<Pattern>,
    /// Matches a way for a program to end itself.
    pub exit: Option<Pattern>,
    /// Matches a line of output that reports a failure, for frameworks that go on to exit with 0.
    pub failure: Option<Pattern>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replacement {
    pub from: Pattern,
    /// May name the groups of `from`, as in `${1}`.
    pub to: String,
}

/// For the self-test of `/verify`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VerifyExample {
    /// Each of the next three takes the place of `{body}` in it.
    pub code: String,
    pub right: String,
    pub wrong: String,
    /// Ends the process with status 0. Absent if the language has no way to.
    pub exits: Option<String>,
    pub tests: String,
}

/// How a runtime is made to say where it was when a limit stopped it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StackTrace {
    /// Makes it print its stack on standard error, innermost call first, with a blank line between threads.
    pub signal: tollbox_sandbox::StopSignal,
    /// Matches where that begins.
    pub start: Pattern,
    /// Matches one call, with the groups `file`, `line` and perhaps `function`.
    pub frame: Pattern,
}

/// Function mode.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub code: String,
    #[serde(default)]
    pub glue: BTreeMap<String, String>,
    pub build: Option<Step>,
    pub run: Step,
    /// Matches once for each level of list in a declared type.
    pub lists: Pattern,
    /// Matches the parts of a declared type to leave out of that count, such as a map and all within it.
    pub not_lists: Pattern,
    /// Functions can be defined as the code runs, so a name that the parser missed is still tried.
    #[serde(default)]
    pub dynamic: bool,
    /// The harness can make an object and call its methods in turn.
    #[serde(default)]
    pub designs: bool,
    /// The harness can run several cases in turn.
    #[serde(default)]
    pub shares_process: bool,
}

/// How a project's own tests are found and run.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    /// One of these files at its top marks a project of this language.
    #[serde(default)]
    pub manifests: Vec<String>,
    /// Matches the path of a file of tests.
    pub tests: Option<Pattern>,
    /// Is given the project's folder, and the caller's command if there is one.
    pub run: Step,
}

impl Language {
    pub fn recipe(&self) -> Recipe<'_> {
        Recipe { build: self.build.as_ref(), run: &self.run }
    }

    /// The steps of a program that joins code and tests.
    pub fn recipe_with_assertions(&self) -> Option<Recipe<'_>> {
        let Assertions { build, run, .. } = self.assertions.as_ref()?;
        Some(Recipe { build: build.as_ref().or(self.build.as_ref()), run: run.as_ref().unwrap_or(&self.run) })
    }

    /// The library that `output` says is not installed.
    pub fn missing_library<'a>(&self, output: &'a str) -> Option<&'a str> {
        let groups = self.missing_import.as_ref()?.captures(output)?;
        groups.iter().skip(1).flatten().next().map(|name| name.as_str())
    }

    pub fn is_source(&self, path: &str) -> bool {
        let extension = Path::new(path).extension().unwrap_or_default();
        self.extensions.iter().any(|known| extension.eq_ignore_ascii_case(known))
    }
}

impl Install {
    /// Makes the version among `installed` packages the default, and the catalogue's one of the others.
    pub(crate) fn keep_default(&mut self, installed: &[String]) {
        let Some(start) = self.versioned.as_ref().map(|name| format!("{name}=")) else { return };
        let is_versioned = |package: &str| package.starts_with(&start);
        let (ours, theirs) =
            (self.conda.iter_mut().find(|it| is_versioned(it)), installed.iter().find(|it| is_versioned(it)));
        let Some((ours, theirs)) = ours.zip(theirs) else { return };
        if let Some(other) = self.other_versions.iter_mut().find(|other| **other == theirs[start.len()..]) {
            *other = ours[start.len()..].into();
        }
        *ours = theirs.clone();
    }
}

impl Step {
    pub fn takes_options(&self) -> bool {
        self.command.iter().any(|argument| argument == "{options}")
    }
}

impl Verify {
    pub fn recipe(&self) -> Recipe<'_> {
        Recipe { build: self.build.as_ref(), run: &self.run }
    }
}

impl Project {
    pub fn recipe(&self) -> Recipe<'_> {
        Recipe { build: None, run: &self.run }
    }
}

impl Call {
    pub fn recipe(&self) -> Recipe<'_> {
        Recipe { build: self.build.as_ref(), run: &self.run }
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.0
    }
}
