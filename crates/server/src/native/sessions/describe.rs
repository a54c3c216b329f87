//! The session routes, as catalogues and clients are told of them.

use serde_json::json;

use super::answers::{
    Bought, CellAnswer, Entry, ExecAnswer, Listing, Named, Removed, SessionInfo, SessionList, SnapshotList,
};
use super::requests::{ExecRequest, OpenRequest, PauseRequest, RunRequest, TimeRequest};
use crate::http::Envelope;
use crate::schema::{Description, Endpoint, Shape};

pub const SESSIONS: &str = "/api/sessions";
pub const SESSION: &str = "/api/sessions/{id}";
pub const RUN: &str = "/api/sessions/{id}/run";
pub const EXEC: &str = "/api/sessions/{id}/exec";
pub const FILES: &str = "/api/sessions/{id}/files/{path}";
pub const EXTEND: &str = "/api/sessions/{id}/extend";
pub const PAUSE: &str = "/api/sessions/{id}/pause";
pub const RESUME: &str = "/api/sessions/{id}/resume";
pub const TAKE_SNAPSHOT: &str = "/api/sessions/{id}/snapshot";
pub const SNAPSHOTS: &str = "/api/snapshots";
pub const SNAPSHOT: &str = "/api/snapshots/{id}";

impl Endpoint {
    pub fn buys_time(&self) -> bool {
        [EXTEND, RESUME].contains(&self.path)
    }

    pub fn streams(&self) -> bool {
        [RUN, EXEC].contains(&self.path)
    }

    /// Its body or its answer is a file's bytes.
    pub fn carries_file(&self) -> bool {
        self.path == FILES && self.method != "delete"
    }
}

pub fn describe_opening() -> Description {
    let bought = json!({ "id": "5f0c1e7a9b2d4c68a3e1f4b7d0c9e2a6", "expiresAt": "2030-01-01T00:05:00.000Z" });
    Description {
        name: "openSession",
        path: SESSIONS,
        summary: "Open a sandbox that keeps its files and variables between calls. It is paid ahead by the minute, for each \
                  GiB begun, and calls into it are free.",
        request: Shape::request::<OpenRequest>(json!({ "ttlSeconds": 300 })),
        answer: Shape::answer::<Envelope<Bought>>(json!({ "success": true, "data": bought })),
    }
}

pub fn describe_extending() -> Description {
    Description {
        name: "extendSession",
        path: EXTEND,
        summary: "Add to a session's time.",
        request: Shape::request::<TimeRequest>(json!({ "ttlSeconds": 300 })),
        ..describe_opening()
    }
}

pub fn endpoints() -> Vec<Endpoint> {
    let time = json!({ "ttlSeconds": 300 });
    vec![
        Endpoint::new::<CellAnswer>("runCell", "post", RUN, "Run a cell, as in a notebook.")
            .taking::<RunRequest>(json!({ "code": "x = 6; x * 7" })),
        Endpoint::new::<ExecAnswer>("runCommand", "post", EXEC, "Run a shell command.")
            .taking::<ExecRequest>(json!({ "command": "ls -l" })),
        Endpoint::new::<Listing>("readFile", "get", FILES, "A file's bytes, or a folder's listing."),
        Endpoint::new::<Entry>("writeFile", "put", FILES, "Store the body as a file."),
        Endpoint::new::<Removed>("deleteFile", "delete", FILES, "Delete a file or a folder."),
        Endpoint::new::<Bought>("extendSession", "post", EXTEND, "Add to a session's time.")
            .taking::<TimeRequest>(time.clone()),
        Endpoint::new::<SessionInfo>(
            "pauseSession",
            "post",
            PAUSE,
            "Stop its processes. At its expiry, its files are stored.",
        )
        .taking::<PauseRequest>(json!({})),
        Endpoint::new::<Bought>(
            "resumeSession",
            "post",
            RESUME,
            "Continue a paused session, buying time if it has none.",
        )
        .taking::<TimeRequest>(time),
        Endpoint::new::<SessionInfo>("showSession", "get", SESSION, "A session's state."),
        Endpoint::new::<Named>(
            "deleteSession",
            "delete",
            SESSION,
            "End a session. A key gets its unused minutes back.",
        ),
        Endpoint::new::<SessionList>("listSessions", "get", SESSIONS, "The sessions of the API key."),
        Endpoint::new::<Named>(
            "takeSnapshot",
            "post",
            TAKE_SNAPSHOT,
            "Store its files, for new sessions to start from.",
        ),
        Endpoint::new::<SnapshotList>("listSnapshots", "get", SNAPSHOTS, "The snapshots of the API key."),
        Endpoint::new::<Named>("deleteSnapshot", "delete", SNAPSHOT, "Delete a snapshot."),
    ]
}
