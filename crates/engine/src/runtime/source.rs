//! Where sandboxes come from. A root or a template that has died is replaced at the next request.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, OwnedSemaphorePermit};
use tollbox_languages::Warm;
use tollbox_sandbox::{Command, Error, Host, Layout, Occupant, Root, Sandbox, Template};

use super::pool_memory::PoolMemory;

/// Forks share their template's hash seed and address layout, so it is not kept for long.
const TEMPLATE_LIFE: Duration = Duration::from_secs(600);
/// Forking is about a tenth of a short job's CPU time, and a template does it for one job at a time.
const SLOTS_PER_TEMPLATE: usize = 6;

/// A root that is open while any pool or job uses it.
pub struct SharedRoot {
    host: Arc<Host>,
    layout: Layout,
    open: Mutex<Weak<Root>>,
}

impl SharedRoot {
    pub fn new(host: Arc<Host>, layout: Layout) -> Arc<Self> {
        Arc::new(Self { host, layout, open: Default::default() })
    }

    async fn get(&self) -> Result<Arc<Root>, Error> {
        let mut open = self.open.lock().await;
        if let Some(root) = open.upgrade().filter(|root| root.is_alive()) {
            return Ok(root);
        }
        let root = Root::open(self.host.clone(), self.layout.clone()).await?;
        *open = Arc::downgrade(&root);
        Ok(root)
    }
}

pub struct Source {
    root: Arc<SharedRoot>,
    pub start: Option<(Command, Warm)>,
    template_copies: u8,
    /// What the last template held.
    template_mb: AtomicU32,
    memory: Arc<PoolMemory>,
    running: Mutex<Option<Running>>,
}

#[derive(Clone)]
struct Running {
    root: Arc<Root>,
    occupant: Occupant,
    since: Instant,
    /// A template's share of the pools' memory.
    _memory: Option<Arc<OwnedSemaphorePermit>>,
}

impl Source {
    pub fn new(root: Arc<SharedRoot>, start: Option<(Command, Warm)>, slots: usize, memory: Arc<PoolMemory>) -> Self {
        let template_copies = slots.div_ceil(SLOTS_PER_TEMPLATE).try_into().unwrap_or(u8::MAX);
        Self { root, start, template_copies, template_mb: AtomicU32::new(0), memory, running: Mutex::default() }
    }

    pub async fn make(&self) -> Result<Sandbox, Error> {
        let mut running = self.running.lock().await;
        let Running { root, occupant, .. } = match running.clone().filter(Running::is_good) {
            Some(good) => good,
            None => {
                *running = None;
                running.insert(self.run().await?).clone()
            }
        };
        drop(running);
        Sandbox::new(root, occupant).await
    }

    /// A template is being started.
    pub fn is_busy(&self) -> bool {
        self.running.try_lock().is_err()
    }

    /// Lets go of the root and the template.
    pub fn rest(&self) {
        _ = self.running.try_lock().map(|mut running| running.take());
    }

    async fn run(&self) -> Result<Running, Error> {
        let occupant = match self.start.clone() {
            Some((command, Warm::Fork)) => return self.start_template(command).await,
            Some((command, Warm::Start)) => Occupant::Started(command),
            None => Occupant::Empty,
        };
        Ok(Running { root: self.root.get().await?, occupant, since: Instant::now(), _memory: None })
    }

    /// A template runs libraries' code, so it gets a root of its own, and reaches no sandbox but its own forks'.
    async fn start_template(&self, command: Command) -> Result<Running, Error> {
        let room = async |megabytes| {
            self.memory.take_evicting(megabytes).await.ok_or_else(|| {
                Error::Setup(format!("the template holds {megabytes} MiB, for which pool-memory-mb has no room"))
            })
        };
        // Starting can take seconds, so one that is known not to fit is not started again.
        drop(room(self.template_mb.load(Ordering::Relaxed)).await?);
        let root = Root::open(self.root.host.clone(), self.root.layout.clone()).await?;
        let template = Template::start(root.clone(), command, self.template_copies).await?;
        self.template_mb.store((template.memory_bytes() >> 20) as u32, Ordering::Relaxed);
        let memory = room(self.template_mb.load(Ordering::Relaxed)).await?;
        Ok(Running { root, occupant: Occupant::Fork(template), since: Instant::now(), _memory: Some(memory.into()) })
    }
}

impl Running {
    fn is_good(&self) -> bool {
        let has_template = |template: &Template| template.is_alive() && self.since.elapsed() < TEMPLATE_LIFE;
        self.root.is_alive() && !matches!(&self.occupant, Occupant::Fork(template) if !has_template(template))
    }
}
