//! A session's files and watchers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use signal_hook::consts::SIGKILL;
use tokio::io::AsyncWriteExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tollbox_sandbox::{Ending, FileOperation, FileReply, Outputs, SessionProcess, Stream};

use super::call::{Callee, random_id};
use super::messages::{Event, Fault, Input, Result, SessionError};
use super::workspace::Workspace;

/// The session's own processes can stop the one that works on its files.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

type Watcher = tokio::sync::Mutex<(SessionProcess, OwnedSemaphorePermit)>;

pub struct Files {
    workspace: Arc<Workspace>,
    watchers: Mutex<HashMap<String, Arc<Watcher>>>,
    /// A reply can be a listing of megabytes, so few are read at once.
    replies: Semaphore,
}

impl Files {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace, watchers: Mutex::default(), replies: Semaphore::new(2) }
    }

    pub async fn operate(&self, operation: FileOperation, callee: &mut Callee) -> Result<()> {
        let takes_input = matches!(operation, FileOperation::Write { .. } | FileOperation::Unpack);
        let gives_content = matches!(operation, FileOperation::Read(_) | FileOperation::Pack);
        let (is_watch, permit) = (matches!(operation, FileOperation::Watch { .. }), self.workspace.permit()?);
        let started = self.workspace.sandbox.operate_on_files(operation).await;
        let mut process = started.map_err(|error| self.workspace.explain(error))?;
        if is_watch {
            let id = self.reply(&mut process.outputs).await.map(|_| random_id())?;
            self.watchers.lock().insert(id.clone(), Arc::new((process, permit).into()));
            callee.send(Event::Watching(id)).await;
            return Ok(());
        }
        if takes_input {
            feed(&mut process, callee).await?;
        }
        let SessionProcess { handle, input, mut outputs, .. } = process;
        drop(input);
        callee.send(Event::Files(self.reply(&mut outputs).await?)).await;
        let mut complaint = Vec::new();
        while gives_content && let Some((stream, bytes)) = patiently(outputs.next()).await? {
            match stream {
                _ if callee.events.is_closed() => return Ok(()),
                Stream::Stdout => callee.send(Event::Output(stream, bytes)).await,
                Stream::Stderr => complaint = bytes.into(),
            }
        }
        match if gives_content { patiently(handle.wait()).await? } else { return Ok(()) } {
            Ok(Ending::Code(0)) => Ok(()),
            Ok(Ending::Code(_)) => Err(Fault::Invalid.because(String::from_utf8_lossy(&complaint))),
            Ok(Ending::Signal(_)) | Err(_) => Err(self.killed()),
        }
    }

    pub async fn poll_watcher(&self, id: &str) -> Result<FileReply> {
        let watcher = self.watchers.lock().get(id).cloned().ok_or_else(no_watcher)?;
        let (process, _) = &mut *watcher.lock().await;
        _ = patiently(process.input.write_all(b"?")).await?;
        self.reply(&mut process.outputs).await.inspect_err(|_| _ = self.remove_watcher(id))
    }

    pub fn remove_watcher(&self, id: &str) -> Result<()> {
        self.watchers.lock().remove(id).map(drop).ok_or_else(no_watcher)
    }

    async fn reply(&self, outputs: &mut Outputs) -> Result<FileReply> {
        let _turn = self.replies.acquire().await;
        Ok(patiently(outputs.file_reply()).await?.ok_or_else(|| self.killed())??)
    }

    fn killed(&self) -> SessionError {
        if !self.workspace.sandbox.is_alive() {
            return SessionError::gone();
        }
        Fault::NoSpace.because("the operation was killed; files count against the session's memory, which may be full")
    }
}

/// Returns when all input is written, or the process has stopped reading it, which its reply explains.
async fn feed(process: &mut SessionProcess, callee: &mut Callee) -> Result<()> {
    let fault = loop {
        match callee.input.recv().await {
            Some(Input::Data(bytes)) => match patiently(process.input.write_all(&bytes)).await {
                Ok(Ok(())) => {}
                Ok(Err(_)) => return Ok(()),
                Err(stalled) => break stalled,
            },
            Some(Input::End) => return Ok(()),
            None => break Fault::Invalid.because("the upload was cut short"),
        }
    };
    // It must be dead before its input closes, or it would take a part for the whole.
    process.handle.signal(SIGKILL).await;
    _ = patiently(process.handle.wait()).await;
    Err(fault)
}

async fn patiently<T>(step: impl Future<Output = T>) -> Result<T> {
    let stalled = || Fault::Busy.because("the operation made no progress for a minute; the session may be overloaded");
    timeout(STALL_TIMEOUT, step).await.map_err(|_| stalled())
}

fn no_watcher() -> SessionError {
    Fault::NotFound.because("the session has no such watcher")
}
