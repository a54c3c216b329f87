//! Decides what a job will run: its files, its steps and its limits. Planning needs no sandbox, so a gateway does it
//! too, and makes every refusal itself.

mod arguments;
mod cases;
mod folder;
mod joined;
mod judges;
mod layout;
mod patterns;
mod planner;
mod program;
mod project;
mod suite;
mod verify;

pub(crate) use arguments::Signature;
pub(crate) use cases::PlannedCase;
pub(crate) use folder::{Folder, clean_path};
pub(crate) use judges::{Convention, Judge};
pub(crate) use layout::top_folder;
pub(crate) use planner::{Plan, Targets, extras, plan, validate};
pub(crate) use program::{Program, check_arguments};
pub(crate) use project::{PREPARATION_MS, ProjectPlan};
pub(crate) use suite::{Callee, Method, TestPlan, validate_problem};
pub(crate) use verify::{TestRun, VerifyPlan};
