//! Where sandboxes come from. A root or a template that has died is replaced at the next request.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use tollbox_languages::Warm;
use tollbox_sandbox::{Command, Error, Host, Layout, Occupant, Root, Sandbox};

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
    running: Mutex<Option<Running>>,
}

#[derive(Clone)]
struct Running {
    root: Arc<Root>,
    occupant: Occupant,
    since: Instant,
}

impl Source {
    pub fn new(root: Arc<SharedRoot>, start: Option<(Command, Warm)>, slots: usize) -> Self {
        let template_copies = slots.div_ceil(SLOTS_PER_TEMPLATE).try_into().unwrap_or(u8::MAX);
        Self { root, start, template_copies, running: Mutex::default() }
    }

    pub async fn make(&self) -> Result<Sandbox, Error> {
        let mut running = self.running.lock().await;
        let Running { root, occupant, .. } = match running.clone().filter(Running::is_good) {
            Some(good) => good,
            None => running.insert(self.run().await?).clone(),
        };
        drop(running);
        Sandbox::new(root, occupant).await
    }

    /// Lets go of the root and the template.
    pub fn rest(&self) {
        _ = self.running.try_lock().map(|mut running| running.take());
    }

    async fn run(&self) -> Result<Running, Error> {
        let root = self.root.get().await?;
        let occupant = match self.start.clone() {
            Some((command, Warm::Fork)) => Occupant::Fork(root.template(command, self.template_copies).await?),
            Some((command, Warm::Start)) => Occupant::Started(command),
            None => Occupant::Empty,
        };
        Ok(Running { root, occupant, since: Instant::now() })
    }
}

impl Running {
    fn is_good(&self) -> bool {
        let has_template =
            |template: &tollbox_sandbox::Template| template.is_alive() && self.since.elapsed() < TEMPLATE_LIFE;
        self.root.is_alive() && !matches!(&self.occupant, Occupant::Fork(template) if !has_template(template))
    }
}
