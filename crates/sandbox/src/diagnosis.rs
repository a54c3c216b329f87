//! What this host lacks.

use std::sync::Arc;

use crate::cgroup::Version;
use crate::remedies::{cgroup_remedy, namespace_remedy};
use crate::{Disk, Error, Host, Layout, Occupant, Root, Sandbox};

#[derive(Debug, serde::Serialize)]
pub struct Finding {
    pub subject: &'static str,
    pub detail: String,
    /// Present when something is wrong.
    pub remedy: Option<String>,
}

/// Tries each part for real. Settings are read only to explain a failure.
pub async fn diagnose() -> Vec<Finding> {
    let cgroups = match Host::open(false) {
        Ok(host) => Finding { subject: "cgroups", detail: describe(&host), remedy: None },
        Err(error) => Finding { subject: "cgroups", detail: error.to_string(), remedy: Some(cgroup_remedy()) },
    };
    vec![check_sandbox().await, cgroups]
}

/// Makes an empty sandbox, with or without a cgroup.
pub async fn check_sandbox() -> Finding {
    let subject = "sandbox";
    match async { try_sandbox(Host::open(true)?).await }.await {
        Ok(()) => Finding { subject, detail: "namespaces, mounts and seccomp work".into(), remedy: None },
        Err(error) => Finding { subject, detail: error.to_string(), remedy: Some(namespace_remedy()) },
    }
}

async fn try_sandbox(host: Arc<Host>) -> Result<(), Error> {
    let disk = Disk { bytes: 1 << 20, files: 1 };
    let layout = Layout { entries: Vec::new(), system_facts: false, disk, is_session: false };
    Sandbox::new(Root::open(host, layout).await?, Occupant::Empty).await.map(drop)
}

fn describe(host: &Host) -> String {
    let Some(paths) = host.cgroups().map(|tree| tree.paths()) else { return "none".into() };
    let parent = paths.memory.parent().unwrap_or(&paths.memory).display();
    match paths.version {
        Version::V1 => format!("v1, beneath {parent}"),
        Version::V2 if paths.cpu.join("cpu.weight").exists() => format!("v2, beneath {parent}"),
        Version::V2 => format!("v2, beneath {parent}; `cpu` is not delegated, so busy jobs do not share cores evenly"),
    }
}
