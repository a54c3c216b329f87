//! Sandboxes made ahead of their jobs. A pool deepens when a job has to wait, and empties when nobody calls.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tokio::task::JoinHandle;
use tollbox_sandbox::{Command, Error, Host, Layout, Root, Sandbox, Template};

use super::lock;
use crate::error::{Result, internal};

const RESTING_DEPTH: usize = 2;
const SHRINK_AFTER: Duration = Duration::from_secs(20);
const EMPTY_AFTER: Duration = Duration::from_secs(300);
/// Forks share their template's hash seed and address layout, so it is not kept for long.
const TEMPLATE_LIFE: Duration = Duration::from_secs(600);
const RETRY_TEMPLATE_AFTER: Duration = Duration::from_secs(30);
/// Making a sandbox takes a core for some milliseconds. With more in stock, let a short job finish first.
const REFILL_DELAY: Duration = Duration::from_millis(3);

/// A root that is open while any pool or job uses it.
pub struct SharedRoot {
    host: Arc<Host>,
    layout: Layout,
    open: tokio::sync::Mutex<Weak<Root>>,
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

/// Where a pool's sandboxes come from.
struct Source {
    root: Arc<SharedRoot>,
    command: Option<Command>,
    started: tokio::sync::Mutex<Option<Started>>,
}

#[derive(Clone)]
struct Started {
    root: Arc<Root>,
    template: Option<Arc<Template>>,
    at: Instant,
}

impl Source {
    async fn make(&self) -> Result<Sandbox, Error> {
        let mut started = self.started.lock().await;
        let is_good = |started: &Started| {
            started.at.elapsed() < TEMPLATE_LIFE
                && started.root.is_alive()
                && started.template.as_ref().is_none_or(|t| t.is_alive())
        };
        let Started { root, template, .. } = match started.clone().filter(is_good) {
            Some(good) => good,
            None => started.insert(self.start().await?).clone(),
        };
        drop(started);
        Sandbox::new(root, template).await
    }

    async fn start(&self) -> Result<Started, Error> {
        let root = self.root.get().await?;
        let template = match &self.command {
            Some(command) => Some(root.template(command.clone()).await?),
            None => None,
        };
        Ok(Started { root, template, at: Instant::now() })
    }
}

/// A sandbox on its way, given up when dropped.
struct Making(JoinHandle<Result<Sandbox, Error>>);

impl Drop for Making {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub struct Pool {
    source: Arc<Source>,
    deepest: usize,
    state: Mutex<State>,
}

struct State {
    stock: VecDeque<Making>,
    depth: usize,
    /// Never empties.
    kept_filled: bool,
    last_taken: Instant,
    last_failed: Option<Instant>,
}

impl Pool {
    pub fn new(root: Arc<SharedRoot>, command: Option<Command>, deepest: usize) -> Arc<Self> {
        let state = State {
            stock: VecDeque::new(),
            depth: 0,
            kept_filled: false,
            last_taken: Instant::now(),
            last_failed: None,
        };
        Arc::new(Self {
            source: Arc::new(Source { root, command, started: Default::default() }),
            deepest,
            state: state.into(),
        })
    }

    pub fn is_usable(&self) -> bool {
        lock(&self.state).last_failed.is_none_or(|at| at.elapsed() > RETRY_TEMPLATE_AFTER)
    }

    pub async fn take(&self) -> Result<Sandbox> {
        if let Some(mut making) = self.next()
            && let Ok(sandbox) = (&mut making.0).await.map_err(internal)?
            && sandbox.is_alive()
        {
            return Ok(sandbox);
        }
        // None was in stock, or it died with its keeper, which `make` replaces.
        Ok(self.source.make().await.inspect_err(|_| lock(&self.state).last_failed = Some(Instant::now()))?)
    }

    pub fn keep_filled(&self) {
        let mut state = lock(&self.state);
        state.kept_filled = true;
        self.fill(&mut state, RESTING_DEPTH, Duration::ZERO);
    }

    pub fn tend(&self) {
        let mut state = lock(&self.state);
        let idle = state.last_taken.elapsed();
        if idle > EMPTY_AFTER && !state.kept_filled {
            self.fill(&mut state, 0, Duration::ZERO);
            _ = self.source.started.try_lock().map(|mut started| started.take());
        } else if idle > SHRINK_AFTER && state.depth > RESTING_DEPTH {
            self.fill(&mut state, RESTING_DEPTH, Duration::ZERO);
        }
    }

    fn next(&self) -> Option<Making> {
        let mut state = lock(&self.state);
        state.last_taken = Instant::now();
        let next = state.stock.pop_front();
        let is_ready = |making: Option<&Making>| making.is_some_and(|making| making.0.is_finished());
        let depth = (state.depth + usize::from(!is_ready(next.as_ref()))).max(RESTING_DEPTH);
        let delay = if is_ready(state.stock.front()) { REFILL_DELAY } else { Duration::ZERO };
        self.fill(&mut state, depth, delay);
        next
    }

    fn fill(&self, state: &mut State, depth: usize, delay: Duration) {
        state.depth = depth.min(self.deepest);
        state.stock.resize_with(state.depth, || {
            let source = self.source.clone();
            Making(tokio::spawn(async move {
                if !delay.is_zero() {
                    tokio::time::sleep(delay).await;
                }
                source.make().await
            }))
        });
    }
}
