//! A bounded queue in front of the slots, fair between callers.
//!
//! A free slot goes to the caller with the fewest jobs running, and among those to the one whose turn is oldest. A
//! full queue makes room by refusing the newest job of the longest line. So one caller's flood costs another caller
//! no place, and no more time than one slot takes to free.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use metrics::{gauge, histogram};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::error::{Error, Result};

pub(crate) struct Queue(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    slots: usize,
    places: usize,
    /// Only the queue of jobs reports metrics.
    is_metered: bool,
    running: usize,
    waiting: usize,
    /// Orders tickets and turns.
    clock: u64,
    lines: HashMap<Arc<str>, Line>,
}

/// One caller's jobs.
#[derive(Default)]
struct Line {
    running: usize,
    turn: u64,
    /// By ticket. Each is told whether it may run.
    waiting: BTreeMap<u64, oneshot::Sender<bool>>,
}

/// The right to run one job.
pub struct Slot {
    state: Arc<Mutex<State>>,
    pub(crate) caller: Arc<str>,
}

/// A place in the queue, or a slot that has been granted and not yet taken up.
struct Ticket<'a> {
    queue: &'a Queue,
    caller: Arc<str>,
    number: u64,
    answer: oneshot::Receiver<bool>,
}

impl Queue {
    pub fn new(slots: usize, places: usize) -> Self {
        let queue = Self(Arc::new(State { places, is_metered: true, ..State::default() }.into()));
        queue.resize(slots);
        queue
    }

    /// A queue for other work than jobs. It refuses nobody.
    pub fn unbounded(slots: usize) -> Self {
        Self(Arc::new(State { slots, places: usize::MAX, ..State::default() }.into()))
    }

    /// Jobs that are running keep their slots.
    pub fn resize(&self, slots: usize) {
        let mut state = self.0.lock();
        state.slots = slots;
        gauge!("tollbox_slots").set(slots as f64);
        state.advance();
    }

    /// Whether a job of this caller's would be refused now.
    pub fn is_full_for(&self, caller: &str) -> bool {
        let state = self.0.lock();
        let own = state.lines.get(caller).map_or(0, |line| line.waiting.len());
        let is_full = state.running >= state.slots && state.waiting >= state.places;
        is_full && state.lines.values().all(|line| line.waiting.len() <= own + 1)
    }

    pub async fn wait(&self, caller: &str) -> Result<Slot> {
        let (caller, arrived) = (Arc::<str>::from(caller), Instant::now());
        let (grant, answer) = oneshot::channel();
        let number = self.0.lock().join(&caller, grant);
        let mut ticket = Ticket { queue: self, caller: caller.clone(), number, answer };
        if (&mut ticket.answer).await != Ok(true) {
            return Err(Error::Overloaded);
        }
        if self.0.lock().is_metered {
            histogram!("tollbox_queue_wait_seconds").record(arrived.elapsed());
        }
        Ok(Slot { state: self.0.clone(), caller })
    }
}

impl State {
    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    fn join(&mut self, caller: &Arc<str>, grant: oneshot::Sender<bool>) -> u64 {
        let number = self.tick();
        let line = self.lines.entry(caller.clone()).or_insert(Line { turn: number, ..Line::default() });
        line.waiting.insert(number, grant);
        self.waiting += 1;
        if self.running >= self.slots && self.waiting > self.places {
            // Of equal lines the newcomer's gives way, since it has the newest ticket.
            let newest = self
                .lines
                .iter()
                .filter_map(|(caller, line)| Some((line.waiting.len(), *line.waiting.last_key_value()?.0, caller)));
            if let Some((_, number, caller)) = newest.max() {
                self.leave(&caller.clone(), number);
            }
        }
        self.advance();
        number
    }

    /// Dropping its sender is the ticket's refusal.
    fn leave(&mut self, caller: &str, number: u64) {
        if self.lines.get_mut(caller).and_then(|line| line.waiting.remove(&number)).is_some() {
            self.waiting -= 1;
            self.forget_if_idle(caller);
        }
    }

    fn release(&mut self, caller: &str) {
        let turn = self.tick();
        if let Some(line) = self.lines.get_mut(caller) {
            (line.running, line.turn) = (line.running - 1, turn);
        }
        self.running -= 1;
        self.forget_if_idle(caller);
    }

    fn forget_if_idle(&mut self, caller: &str) {
        if self.lines.get(caller).is_some_and(|line| line.running == 0 && line.waiting.is_empty()) {
            self.lines.remove(caller);
        }
    }

    fn advance(&mut self) {
        while self.running < self.slots
            && let waiting = self.lines.values_mut().filter(|line| !line.waiting.is_empty())
            && let Some(line) = waiting.min_by_key(|line| (line.running, line.turn))
            && let Some((_, grant)) = line.waiting.pop_first()
        {
            (line.running, self.running, self.waiting) = (line.running + 1, self.running + 1, self.waiting - 1);
            // A ticket leaves its line before its receiver goes, so this arrives.
            _ = grant.send(true);
        }
        if self.is_metered {
            gauge!("tollbox_jobs_running").set(self.running as f64);
            gauge!("tollbox_jobs_waiting").set(self.waiting as f64);
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut state = self.queue.0.lock();
        state.leave(&self.caller, self.number);
        if self.answer.try_recv() == Ok(true) {
            state.release(&self.caller);
        }
        state.advance();
    }
}

impl Slot {
    /// Another slot, if one is idle, which it is only when nobody waits.
    pub(crate) fn borrow_idle(&self) -> Option<Self> {
        let mut state = self.state.lock();
        if state.running >= state.slots {
            return None;
        }
        state.lines.get_mut(&self.caller)?.running += 1;
        state.running += 1;
        Some(Self { state: self.state.clone(), caller: self.caller.clone() })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.release(&self.caller);
        state.advance();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    type Waiting<'a> = std::pin::Pin<Box<dyn Future<Output = Result<Slot>> + 'a>>;

    fn join<'a>(queue: &'a Queue, caller: &'a str) -> Waiting<'a> {
        let mut waiting: Waiting = Box::pin(queue.wait(caller));
        assert!(poll(&mut waiting).is_none(), "{caller} did not have to wait");
        waiting
    }

    fn poll(waiting: &mut Waiting) -> Option<Result<Slot>> {
        waiting.now_or_never()
    }

    #[tokio::test]
    async fn a_flood_costs_another_caller_no_place_and_one_slots_wait() {
        for slots in 1..=3 {
            let queue = Queue::new(slots, 4);
            let mut running = Vec::new();
            for _ in 0..slots {
                running.push(queue.wait("flood").await.unwrap());
            }
            let mut flood: Vec<_> = (0..4).map(|_| join(&queue, "flood")).collect();
            assert!(queue.is_full_for("flood") && !queue.is_full_for("other"));
            assert!(queue.wait("flood").await.is_err());
            let mut other = join(&queue, "other");
            assert!(matches!(poll(&mut flood[3]), Some(Err(Error::Overloaded))));

            running.pop();
            let slot = poll(&mut other).unwrap().unwrap();
            assert!(poll(&mut flood[0]).is_none() && slot.borrow_idle().is_none());
            drop(slot);
            assert!(poll(&mut flood[0]).unwrap().is_ok());
        }
    }

    #[tokio::test]
    async fn the_queue_is_full_for_just_those_whom_it_would_refuse() {
        let callers = ["a", "b", "c"];
        // Each number spells, in base 3, the callers of five jobs.
        for (places, number) in (0..4).flat_map(|places| (0..243).map(move |number| (places, number))) {
            let (queue, mut held) = (Queue::new(1, places), Vec::new());
            for caller in (0..5).map(|digit| callers[number / 3usize.pow(digit) % 3]) {
                let (is_full, mut waiting): (_, Waiting) = (queue.is_full_for(caller), Box::pin(queue.wait(caller)));
                let outcome = tokio::task::unconstrained(&mut waiting).now_or_never();
                assert_eq!(matches!(outcome, Some(Err(_))), is_full);
                held.push((waiting, outcome));
            }
        }
    }

    #[tokio::test]
    async fn a_caller_who_leaves_at_any_moment_holds_nothing() {
        let queue = Queue::new(1, 4);
        let first = queue.wait("a").await.unwrap();
        let [waiting, granted, mut last] = ["b", "c", "d"].map(|caller| join(&queue, caller));
        drop(waiting);
        drop(first);
        drop(granted);
        assert!(poll(&mut last).unwrap().is_ok());
        let state = queue.0.lock();
        assert_eq!((state.running, state.waiting, state.lines.len()), (0, 0, 0));
    }
}
