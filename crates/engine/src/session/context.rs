//! A context is one language's variables: it runs cells in turn, and starts its kernel again if that has died.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;
use tollbox_sandbox::{SessionProcess, Wiring};

use super::call::{Callee, random_id};
use super::image::KernelCommand;
use super::kernel::{CellEnd, Kernel};
use super::messages::{Cell, CellTarget, ContextInfo, Event, Fault, Finish, Result, Variables};
use super::workspace::{Workspace, absolute};
use crate::answer::Status;
use crate::error::quoted;

const MAX_CONTEXTS: usize = 16;
const MAX_WAITING_CELLS: usize = 16;

pub struct Contexts {
    workspace: Arc<Workspace>,
    list: Mutex<Vec<Context>>,
}

struct Context {
    info: ContextInfo,
    /// Absent until its first cell.
    runner: Option<(mpsc::Sender<Turn>, AbortOnDropHandle<()>)>,
}

struct Turn {
    cell: Cell,
    callee: Callee,
    result: oneshot::Sender<Result<Finish>>,
}

struct Runner {
    workspace: Arc<Workspace>,
    info: ContextInfo,
    kernel: Option<Kernel>,
    count: u64,
    /// The kernel died between cells, and the next one has to say so.
    has_died_idle: bool,
}

impl Contexts {
    /// Each language has a context from the start. `warm` is the first one's kernel.
    pub fn new(workspace: Arc<Workspace>, warm: Option<SessionProcess>) -> Result<Self> {
        let context = |kernel: &KernelCommand| Context::new(&kernel.language, None);
        let mut list = Vec::from_iter(workspace.image.kernels.iter().map(context));
        if let Some(kernel) = warm.map(Kernel::new).transpose()? {
            list[0].runner(&workspace, Some(kernel));
        }
        Ok(Self { workspace, list: list.into() })
    }

    pub fn list(&self) -> Vec<ContextInfo> {
        self.list.lock().iter().map(|context| context.info.clone()).collect()
    }

    pub fn create(&self, language: Option<&str>, directory: Option<&str>) -> Result<ContextInfo> {
        let mut list = self.list.lock();
        if list.len() >= MAX_CONTEXTS {
            return Err(
                Fault::Busy.because(format!("a session is limited to {MAX_CONTEXTS} contexts; remove one first"))
            );
        }
        Ok(list.push_mut(Context::new(&command_for(&self.workspace, language)?.language, directory)).info.clone())
    }

    pub fn restart(&self, id: &str) -> Result<()> {
        let mut list = self.list.lock();
        position(&list, id).map(|index| list[index].runner = None)
    }

    pub fn remove(&self, id: &str) -> Result<()> {
        let mut list = self.list.lock();
        position(&list, id).map(|index| drop(list.remove(index)))
    }

    pub fn clear(&self) {
        self.list.lock().clear();
    }

    pub async fn run(&self, cell: Cell, callee: &Callee) -> Result<()> {
        let (turns, (result, finished)) = (self.runner_for(&cell.target)?, oneshot::channel());
        let turn = Turn { cell, callee: callee.without_input(), result };
        let busy = format!("a context is limited to {MAX_WAITING_CELLS} cells that wait for their turn");
        turns.try_send(turn).map_err(|_| Fault::Busy.because(busy))?;
        let restarted = || Fault::NotFound.because("the cell's context was restarted or removed");
        callee.send(Event::Finished(finished.await.map_err(|_| restarted())??)).await;
        Ok(())
    }

    fn runner_for(&self, target: &CellTarget) -> Result<mpsc::Sender<Turn>> {
        let mut list = self.list.lock();
        let index = match target {
            CellTarget::Context(id) => position(&list, id)?,
            CellTarget::Language(language) => {
                let language = &command_for(&self.workspace, language.as_deref())?.language;
                list.iter().position(|context| context.info.language == *language).unwrap_or_else(|| {
                    list.push(Context::new(language, None));
                    list.len() - 1
                })
            }
        };
        Ok(list[index].runner(&self.workspace, None))
    }
}

fn position(list: &[Context], id: &str) -> Result<usize> {
    let missing = || Fault::NotFound.because(format!("the session has no context `{}`", quoted(id)));
    list.iter().position(|context| context.info.id == id).ok_or_else(missing)
}

fn command_for<'a>(workspace: &'a Workspace, language: Option<&str>) -> Result<&'a KernelCommand> {
    let kernels = &workspace.image.kernels;
    kernels.iter().find(|kernel| language.is_none_or(|language| language == kernel.language)).ok_or_else(|| {
        let known = Vec::from_iter(kernels.iter().map(|kernel| &*kernel.language)).join(", ");
        let language = quoted(language.unwrap_or_default());
        Fault::Invalid.because(format!("`language`: this session runs cells in {known}; run {language} as a command"))
    })
}

impl Context {
    fn new(language: &str, directory: Option<&str>) -> Self {
        let info = ContextInfo { id: random_id(), language: language.into(), directory: absolute(directory) };
        Self { info, runner: None }
    }

    fn runner(&mut self, workspace: &Arc<Workspace>, kernel: Option<Kernel>) -> mpsc::Sender<Turn> {
        let start = || {
            let (workspace, info, (turns, queue)) =
                (workspace.clone(), self.info.clone(), mpsc::channel(MAX_WAITING_CELLS));
            let runner = Runner { workspace, info, kernel, count: 0, has_died_idle: false };
            (turns, AbortOnDropHandle::new(tokio::spawn(runner.serve(queue))))
        };
        self.runner.get_or_insert_with(start).0.clone()
    }
}

impl Runner {
    async fn serve(mut self, mut turns: mpsc::Receiver<Turn>) {
        loop {
            let idle = async {
                self.kernel.as_mut()?.idle().await;
                Some(())
            };
            tokio::select! {
                biased;
                Some(()) = idle => (self.kernel, self.has_died_idle) = (None, true),
                turn = turns.recv() => match turn {
                    Some(Turn { callee, .. }) if callee.events.is_closed() => {}
                    Some(Turn { cell, callee, result }) => _ = result.send(self.run(&cell, &callee).await),
                    None => return,
                },
            }
        }
    }

    async fn run(&mut self, cell: &Cell, callee: &Callee) -> Result<Finish> {
        let (workspace, meter) = (self.workspace.clone(), self.workspace.meter());
        let KernelCommand { language, version, argv } = command_for(&workspace, Some(&self.info.language))?;
        let mut kernel = match self.kernel.take() {
            Some(kernel) => kernel,
            None => {
                self.count = 0;
                let directory = Some(&*self.info.directory);
                Kernel::new(workspace.spawn(argv.clone(), &Variables::new(), directory, Wiring::Socket).await?)?
            }
        };
        self.count += 1;
        callee.send(Event::Counted(self.count)).await;
        let CellEnd { ending, stop, is_alive, error, mut warnings } = kernel.run(cell, callee).await?;
        self.kernel = is_alive.then_some(kernel);
        if std::mem::take(&mut self.has_died_idle) {
            warnings.push("The interpreter had ended since the last cell, so its variables are gone.".into());
        }
        let mut finish = workspace.finish(if is_alive { "The cell" } else { "The interpreter" }, &meter, ending, stop);
        finish.message = match (finish.message, error) {
            (message, _) if !is_alive => {
                finish.status = if finish.status == Status::Ok { Status::RuntimeError } else { finish.status };
                let message = message.unwrap_or("The interpreter exited.".into());
                Some(format!("{message} Its variables are gone, and the files are kept; the next cell starts another."))
            }
            (Some(message), _) if stop.is_some() => Some(format!("{message} The variables are kept.")),
            (Some(_), Some(name)) if finish.limit.is_none() => Some(format!("The cell raised {name}; see `error`.")),
            (message, _) => message,
        };
        Ok(Finish {
            language: language.clone(),
            version: version.clone(),
            lost_variables: !is_alive,
            warnings,
            ..finish
        })
    }
}
