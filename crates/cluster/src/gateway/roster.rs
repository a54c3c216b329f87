//! The workers that this gateway has heard from lately. Gateways need not agree on it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use tollbox_engine::{Requirement, ToolchainInfo};

use crate::wire::{self, Announcement, FORMAT};

/// A worker that misses this many pulses is taken for dead.
const MOST_MISSED: u8 = 5;
/// A lane whose setup in NATS has failed this often in a row gets no jobs. Fewer failures may be a passing timeout.
const MAX_SETUP_FAILURES: u8 = 3;

#[derive(Default)]
pub(super) struct Roster {
    /// By address.
    workers: HashMap<String, Worker>,
    /// Those that have a worker.
    lanes: BTreeMap<String, Lane>,
    foreign_formats: HashSet<u32>,
}

struct Worker {
    lane: String,
    slots: u16,
    missed: u8,
}

struct Lane {
    stock: Vec<ToolchainInfo>,
    slots: usize,
    /// Each of our jobs in the lane holds a clone.
    name: Arc<str>,
    setup_failures: u8,
}

impl Lane {
    fn meets(&self, needs: &[Requirement]) -> bool {
        needs.iter().all(|need| need.is_met_by(&self.stock))
    }

    fn is_usable(&self) -> bool {
        self.setup_failures < MAX_SETUP_FAILURES
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum News {
    None,
    Changed,
    /// The worker at this address has to be asked for its stock.
    Stranger(String),
}

impl Roster {
    pub fn hear(&mut self, Announcement { format, address, lane, slots, stock }: Announcement) -> News {
        if format != FORMAT {
            if self.foreign_formats.len() < 16 && self.foreign_formats.insert(format) {
                tracing::warn!(format, ours = FORMAT, "leaving workers of another format to their own gateways");
            }
            return News::None;
        }
        if slots == 0 {
            return self.workers.remove(&address).map_or(News::None, |_| self.recount());
        }
        if !self.lanes.contains_key(&lane) {
            let Some(stock) = stock else { return News::Stranger(address) };
            // The hash also shows that the name is safe in a subject.
            let (true, Ok(stock)) = (wire::lane_of(&stock) == lane, wire::decode(&stock)) else { return News::None };
            self.lanes.insert(lane.clone(), Lane { stock, slots: 0, name: lane.as_str().into(), setup_failures: 0 });
        }
        let before = self.workers.insert(address, Worker { lane: lane.clone(), slots, missed: 0 });
        if before.is_some_and(|it| it.lane == lane && it.slots == slots) { News::None } else { self.recount() }
    }

    /// Counts one pulse.
    pub fn age(&mut self) -> News {
        let before = self.workers.len();
        self.workers.retain(|_, worker| {
            worker.missed += 1;
            worker.missed <= MOST_MISSED
        });
        if self.workers.len() == before { News::None } else { self.recount() }
    }

    /// Counts an attempt to set every lane up in NATS. `failures` has the cause for each lane that failed.
    pub fn record_setup(&mut self, failures: &HashMap<String, String>) {
        for (name, lane) in &mut self.lanes {
            let cause = failures.get(name);
            lane.setup_failures = cause.map_or(0, |_| lane.setup_failures.saturating_add(1));
            if lane.setup_failures == MAX_SETUP_FAILURES {
                tracing::error!(
                    lane = name,
                    cause,
                    "cannot set up the queue, so these workers get no jobs; check NATS's limits"
                );
            }
        }
    }

    /// Whether some workers have all of `needs`, whether or not their lane is usable.
    pub fn offers(&self, needs: &[Requirement]) -> bool {
        self.lanes.values().any(|lane| lane.meets(needs))
    }

    /// The least busy usable lane that has all of `needs`. The job counts towards its load while the name is held.
    pub fn board(&self, needs: &[Requirement]) -> Option<Arc<str>> {
        let able = self.lanes.values().filter(|lane| lane.is_usable() && lane.meets(needs));
        let load = |lane: &Lane| Arc::strong_count(&lane.name) as f64 / lane.slots as f64;
        able.min_by(|a, b| load(a).total_cmp(&load(b))).map(|lane| lane.name.clone())
    }

    pub fn serves(&self, lane: &str) -> bool {
        self.lanes.get(lane).is_some_and(Lane::is_usable)
    }

    /// That of the widest lane first, so that a language's default version is the one with the most room.
    pub fn stock(&self) -> Vec<ToolchainInfo> {
        let mut lanes: Vec<_> = self.lanes.values().collect();
        lanes.sort_by_key(|lane| std::cmp::Reverse(lane.slots));
        lanes.into_iter().flat_map(|lane| lane.stock.clone()).collect()
    }

    pub fn lanes(&self) -> Vec<String> {
        self.lanes.keys().cloned().collect()
    }

    pub fn workers(&self) -> usize {
        self.workers.len()
    }

    pub fn slots(&self) -> usize {
        self.lanes.values().map(|lane| lane.slots).sum()
    }

    fn recount(&mut self) -> News {
        self.lanes.retain(|name, lane| {
            let served_by = self.workers.values().filter(|worker| worker.lane == *name);
            lane.slots = served_by.map(|worker| usize::from(worker.slots)).sum();
            lane.slots > 0
        });
        News::Changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worker(address: &str, slots: u16, languages: &[&str]) -> Announcement {
        let stock = |name: &&str| ToolchainInfo { language: (*name).into(), version: "1".into(), packages: Vec::new() };
        let stock = wire::encode(&languages.iter().map(stock).collect::<Vec<_>>());
        Announcement { format: FORMAT, address: address.into(), lane: wire::lane_of(&stock), slots, stock: Some(stock) }
    }

    fn needs(languages: &[&str]) -> Vec<Requirement> {
        languages.iter().map(|name| Requirement { language: (*name).into(), version: None }).collect()
    }

    #[test]
    fn jobs_are_shared_by_slots_among_the_lanes_that_can_run_them() {
        let (mut roster, wide) = (Roster::default(), worker("a", 6, &["c", "lua"]));
        let wide_lane = wide.lane.clone();
        roster.hear(wide);
        roster.hear(worker("b", 2, &["c", "go"]));
        let boarded: Vec<_> = (0..8).flat_map(|_| roster.board(&needs(&["c"]))).collect();
        assert_eq!(boarded.iter().filter(|lane| ***lane == *wide_lane).count(), 6);
        assert!(roster.board(&needs(&["lua", "go"])).is_none());
        assert_eq!(roster.hear(worker("b", 0, &["c", "go"])), News::Changed);
        assert!(roster.board(&needs(&["go"])).is_none());
    }

    #[test]
    fn a_lane_that_nats_keeps_refusing_gets_no_jobs_until_it_is_accepted() {
        let (mut roster, refused) = (Roster::default(), worker("a", 1, &["c", "go"]));
        let failures = HashMap::from([(refused.lane.clone(), "too many consumers".into())]);
        roster.hear(refused);
        roster.hear(worker("b", 1, &["c"]));
        for _ in 0..MAX_SETUP_FAILURES {
            assert!(roster.board(&needs(&["go"])).is_some());
            roster.record_setup(&failures);
        }
        assert!(roster.board(&needs(&["go"])).is_none() && roster.board(&needs(&["c"])).is_some());
        roster.record_setup(&HashMap::new());
        assert!(roster.board(&needs(&["go"])).is_some());
    }

    #[test]
    fn a_worker_counts_only_in_our_format_with_its_true_stock_and_while_it_speaks() {
        let (mut roster, announcement) = (Roster::default(), || worker("a", 1, &["c"]));
        assert_eq!(roster.hear(Announcement { format: FORMAT + 1, ..announcement() }), News::None);
        assert_eq!(roster.hear(Announcement { lane: "*".into(), ..announcement() }), News::None);
        assert_eq!(roster.hear(Announcement { stock: None, ..announcement() }), News::Stranger("a".into()));
        assert_eq!((roster.hear(announcement()), roster.hear(announcement())), (News::Changed, News::None));
        assert_eq!((0..9).position(|_| roster.age() == News::Changed), Some(MOST_MISSED.into()));
        assert_eq!((roster.workers(), roster.lanes().len()), (0, 0));
    }
}
