//! The workers that this gateway has heard from lately. Gateways need not agree on it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use tollbox_engine::session::FIRST_REVISION;
use tollbox_engine::{Requirement, ToolchainInfo};

use crate::wire::{self, Announcement, FORMAT};

/// A worker that misses this many heartbeats is taken for dead.
const MAX_MISSED: u8 = 5;
/// A lane whose setup in NATS has failed this often in a row gets no jobs. Fewer failures may be a passing timeout.
const MAX_SETUP_FAILURES: u8 = 3;

#[derive(Default)]
pub(super) struct Roster {
    /// By address.
    workers: HashMap<String, Worker>,
    /// The lanes that have a worker.
    lanes: BTreeMap<String, Lane>,
    foreign_formats: HashSet<u32>,
}

struct Worker {
    lane: String,
    slots: u16,
    missed: u8,
}

struct Lane {
    toolchains: Vec<ToolchainInfo>,
    slots: usize,
    /// Each of our jobs in the lane holds a clone.
    name: Arc<str>,
    setup_failures: u8,
}

impl Lane {
    fn meets(&self, needs: &[Requirement]) -> bool {
        needs.iter().all(|need| need.is_met_by(&self.toolchains))
    }

    fn is_usable(&self) -> bool {
        self.setup_failures < MAX_SETUP_FAILURES
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum RosterEvent {
    None,
    Changed,
    /// The worker at this address has to be asked for its toolchains.
    UnknownLane(String),
}

impl Roster {
    pub fn update(&mut self, Announcement { format, address, lane, slots, toolchains }: Announcement) -> RosterEvent {
        if format != FORMAT {
            if self.foreign_formats.len() < 16 && self.foreign_formats.insert(format) {
                tracing::warn!(format, ours = FORMAT, "leaving workers of another format to their own gateways");
            }
            return RosterEvent::None;
        }
        if slots == 0 {
            return self.workers.remove(&address).map_or(RosterEvent::None, |_| self.recount());
        }
        if !self.lanes.contains_key(&lane) {
            let Some(toolchains) = toolchains else { return RosterEvent::UnknownLane(address) };
            // The hash also shows that the name is safe in a subject.
            let (true, Ok(toolchains)) = (wire::lane_of(&toolchains) == lane, wire::decode(&toolchains)) else {
                return RosterEvent::None;
            };
            self.lanes
                .insert(lane.clone(), Lane { toolchains, slots: 0, name: lane.as_str().into(), setup_failures: 0 });
        }
        let before = self.workers.insert(address, Worker { lane: lane.clone(), slots, missed: 0 });
        if before.is_some_and(|it| it.lane == lane && it.slots == slots) { RosterEvent::None } else { self.recount() }
    }

    /// Counts one heartbeat.
    pub fn age(&mut self) -> RosterEvent {
        let before = self.workers.len();
        self.workers.retain(|_, worker| {
            worker.missed += 1;
            worker.missed <= MAX_MISSED
        });
        if self.workers.len() == before { RosterEvent::None } else { self.recount() }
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
    pub fn pick_lane(&self, needs: &[Requirement]) -> Option<Arc<str>> {
        let able = self.lanes.values().filter(|lane| lane.is_usable() && lane.meets(needs));
        let load = |lane: &Lane| Arc::strong_count(&lane.name) as f64 / lane.slots as f64;
        able.min_by(|a, b| load(a).total_cmp(&load(b))).map(|lane| lane.name.clone())
    }

    pub fn serves(&self, lane: &str) -> bool {
        self.lanes.get(lane).is_some_and(Lane::is_usable)
    }

    /// Those of the lane with the most slots come first, so that they are the default versions.
    pub fn toolchains(&self) -> Vec<ToolchainInfo> {
        let mut lanes: Vec<_> = self.lanes.values().collect();
        lanes.sort_by_key(|lane| std::cmp::Reverse(lane.slots));
        lanes.into_iter().flat_map(|lane| lane.toolchains.clone()).collect()
    }

    pub fn lanes(&self) -> Vec<String> {
        self.lanes.keys().cloned().collect()
    }

    pub fn addresses(&self) -> Vec<String> {
        self.workers.keys().cloned().collect()
    }

    /// The addresses of the workers that can hold a session in this environment.
    pub fn session_hosts(&self, environment: Option<&str>) -> Vec<String> {
        let fits = |it: &ToolchainInfo| {
            it.revision >= FIRST_REVISION && it.language.split_once('/').map(|(name, _)| name) == environment
        };
        let has_it =
            |worker: &Worker| self.lanes.get(&worker.lane).is_some_and(|lane| lane.toolchains.iter().any(fits));
        self.workers.iter().filter(|(_, worker)| has_it(worker)).map(|(address, _)| address.clone()).collect()
    }

    pub fn workers(&self) -> usize {
        self.workers.len()
    }

    pub fn slots(&self) -> usize {
        self.lanes.values().map(|lane| lane.slots).sum()
    }

    fn recount(&mut self) -> RosterEvent {
        self.lanes.retain(|name, lane| {
            let served_by = self.workers.values().filter(|worker| worker.lane == *name);
            lane.slots = served_by.map(|worker| usize::from(worker.slots)).sum();
            lane.slots > 0
        });
        RosterEvent::Changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worker(address: &str, slots: u16, languages: &[&str]) -> Announcement {
        let toolchains = |name: &&str| ToolchainInfo {
            language: (*name).into(),
            version: "1".into(),
            packages: Vec::new(),
            revision: 0,
            contents: BTreeMap::new(),
        };
        let toolchains = wire::encode(&languages.iter().map(toolchains).collect::<Vec<_>>());
        Announcement {
            format: FORMAT,
            address: address.into(),
            lane: wire::lane_of(&toolchains),
            slots,
            toolchains: Some(toolchains),
        }
    }

    fn needs(languages: &[&str]) -> Vec<Requirement> {
        languages.iter().map(|name| Requirement { language: (*name).into(), version: None, revision: 0 }).collect()
    }

    #[test]
    fn jobs_are_shared_by_slots_among_the_lanes_that_can_run_them() {
        let (mut roster, wide) = (Roster::default(), worker("a", 6, &["c", "lua"]));
        let wide_lane = wide.lane.clone();
        roster.update(wide);
        roster.update(worker("b", 2, &["c", "go"]));
        let picked: Vec<_> = (0..8).flat_map(|_| roster.pick_lane(&needs(&["c"]))).collect();
        assert_eq!(picked.iter().filter(|lane| ***lane == *wide_lane).count(), 6);
        assert!(roster.pick_lane(&needs(&["lua", "go"])).is_none());
        assert_eq!(roster.update(worker("b", 0, &["c", "go"])), RosterEvent::Changed);
        assert!(roster.pick_lane(&needs(&["go"])).is_none());
    }

    #[test]
    fn a_job_of_a_later_revision_goes_to_no_earlier_worker() {
        let mut roster = Roster::default();
        roster.update(worker("a", 1, &["c"]));
        let need = |revision| [Requirement { language: "c".into(), version: None, revision }];
        assert!(roster.offers(&need(0)) && !roster.offers(&need(1)));
    }

    #[test]
    fn a_lane_that_nats_keeps_refusing_gets_no_jobs_until_it_is_accepted() {
        let (mut roster, refused) = (Roster::default(), worker("a", 1, &["c", "go"]));
        let failures = HashMap::from([(refused.lane.clone(), "too many consumers".into())]);
        roster.update(refused);
        roster.update(worker("b", 1, &["c"]));
        for _ in 0..MAX_SETUP_FAILURES {
            assert!(roster.pick_lane(&needs(&["go"])).is_some());
            roster.record_setup(&failures);
        }
        assert!(roster.pick_lane(&needs(&["go"])).is_none() && roster.pick_lane(&needs(&["c"])).is_some());
        roster.record_setup(&HashMap::new());
        assert!(roster.pick_lane(&needs(&["go"])).is_some());
    }

    #[test]
    fn a_worker_counts_only_in_our_format_with_its_true_toolchains_and_while_it_sends_heartbeats() {
        let (mut roster, announcement) = (Roster::default(), || worker("a", 1, &["c"]));
        assert_eq!(roster.update(Announcement { format: FORMAT + 1, ..announcement() }), RosterEvent::None);
        assert_eq!(roster.update(Announcement { lane: "*".into(), ..announcement() }), RosterEvent::None);
        assert_eq!(
            roster.update(Announcement { toolchains: None, ..announcement() }),
            RosterEvent::UnknownLane("a".into())
        );
        assert_eq!(
            (roster.update(announcement()), roster.update(announcement())),
            (RosterEvent::Changed, RosterEvent::None)
        );
        assert_eq!((0..9).position(|_| roster.age() == RosterEvent::Changed), Some(MAX_MISSED.into()));
        assert_eq!((roster.workers(), roster.lanes().len()), (0, 0));
    }
}
