//! Plans `/api/project`. Which runner a project gets is known only once it is unpacked and patched.

use std::collections::BTreeMap;
use std::time::Duration;

use super::folder::Folder;
use super::layout;
use super::program::{Program, check_arguments};
use crate::error::{Error, Result};
use crate::job::{Project, Submission};
use crate::registry::Target;

/// For unpacking, and again for patching.
pub const PREPARATION_MS: u64 = 5000;

pub struct ProjectPlan {
    pub shell: Target,
    pub layouts: Vec<Target>,
    /// The request's own files.
    pub folder: Folder,
    pub project: Project,
    submission: Submission,
}

impl ProjectPlan {
    pub fn new(shell: &Target, layouts: &[Target], submission: &Submission, project: &Project) -> Result<Self> {
        if submission.files.is_empty() == project.archive.is_none() {
            return Err(Error::Invalid("a project needs either `files` or `archive`, and not both".into()));
        }
        check_arguments("command", project.command.as_slice(), &[], &BTreeMap::new())?;
        let (folder, mut submission) = (Folder::new(&shell.language, &submission.files)?, submission.clone());
        // The one limit covers the build too.
        submission.limits.timeout_ms.get_or_insert(shell.policy.ceilings.timeout_ms.into());
        Ok(Self { shell: shell.clone(), layouts: layouts.into(), folder, project: project.clone(), submission })
    }

    pub fn time_needed(&self) -> Result<Duration> {
        let steps = u64::from(self.project.archive.is_some()) + u64::from(self.project.patch.is_some());
        let run = Program::for_project(&self.shell, Folder::default(), Vec::new(), &self.submission)?;
        Ok(run.time_needed() + Duration::from_millis(steps * PREPARATION_MS))
    }

    /// Only a sandbox can tell whether it is a valid project.
    pub fn needs_preparation(&self) -> bool {
        self.project.archive.is_some() || self.project.patch.is_some()
    }

    /// Refuses a layout that is already known to be unusable.
    pub fn checked(self) -> Result<Self> {
        if !self.needs_preparation() {
            self.program(self.folder.clone(), layout::top_folder(&self.folder, &self.layouts, false))?;
        }
        Ok(self)
    }

    /// The run of the tests in `top`, a folder of the finished `folder`.
    pub fn program(&self, folder: Folder, top: String) -> Result<Program> {
        let Project { language, command, .. } = &self.project;
        let target = match layout::choose(&folder, &top, &self.layouts) {
            _ if language.is_some() => &self.layouts[0],
            Ok(Some(target)) => target,
            _ if command.is_some() => &self.shell,
            Ok(None) => return Err(self.no_layout()),
            Err(ambiguous) => return Err(ambiguous),
        };
        Program::for_project(target, folder, [top].into_iter().chain(command.clone()).collect(), &self.submission)
    }

    fn no_layout(&self) -> Error {
        let manifests = self.layouts.iter().filter_map(|target| target.language.project.as_ref()?.manifests.first());
        Error::Invalid(format!(
            "the project has no tests that its environment knows how to find, and none of [{}] at its top; give a `command`",
            Vec::from_iter(manifests.map(String::as_str)).join(", ")
        ))
    }
}
