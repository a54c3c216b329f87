//! Interleaved timing. Each result is split into rounds, and the spread is that of the rounds' ratios.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

/// Does one piece of work and checks its answer. The number makes each source differ.
pub type Contender<'a> = &'a (dyn Fn(usize) + Sync);

pub const ROUNDS: usize = 5;
pub const CALLERS: usize = 4;
/// Lets pools refill, as they do between an agent's calls.
pub const PAUSE: Duration = Duration::from_millis(30);
/// The kernel takes namespaces and cgroups down a little later.
const CLEAN_UP: Duration = Duration::from_millis(100);

pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

/// Each contender's figures: tollbox's, the baseline's, and bubblewrap's if it ran.
pub struct Samples(pub Vec<Vec<f64>>);

fn next_number() -> usize {
    static NUMBER: AtomicUsize = AtomicUsize::new(0);
    NUMBER.fetch_add(1, Ordering::Relaxed)
}

/// Measures the contenders in turn, after one call each to warm caches.
pub fn interleave(turns: usize, contenders: &[Contender], measure: impl Fn(Contender) -> f64) -> Samples {
    contenders.iter().for_each(|contender| contender(next_number()));
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..turns {
        for (samples, contender) in samples.iter_mut().zip(contenders) {
            thread::sleep(PAUSE);
            samples.push(measure(contender));
        }
    }
    Samples(samples)
}

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1e3
}

pub fn latency(turns: usize, contenders: &[Contender]) -> Samples {
    paused(turns, PAUSE, contenders)
}

pub fn paused(turns: usize, pause: Duration, contenders: &[Contender]) -> Samples {
    interleave(turns, contenders, |contender| {
        thread::sleep(pause.saturating_sub(PAUSE));
        milliseconds(|| contender(next_number()))
    })
}

/// Calls per second, with no pauses.
pub fn throughput(seconds: u64, callers: usize, contenders: &[Contender]) -> Samples {
    let round = Duration::from_secs(seconds) / ROUNDS as u32;
    interleave(ROUNDS, contenders, |contender| {
        let (started, done) = (Instant::now(), AtomicUsize::new(0));
        in_parallel(callers, || {
            while started.elapsed() < round {
                contender(next_number());
                done.fetch_add(1, Ordering::Relaxed);
            }
        });
        done.into_inner() as f64 / started.elapsed().as_secs_f64()
    })
}

/// The time for `callers` to get through work numbered from 0 to `count`.
pub fn batch(count: usize, callers: usize, contenders: &[Contender]) -> Samples {
    interleave(ROUNDS, contenders, |contender| milliseconds(|| share_out(count, callers, contender)))
}

/// The whole machine's CPU time for each of `count` calls, which includes the kernel's own threads.
pub fn cpu_time(count: usize, contenders: &[Contender]) -> Samples {
    // The sum of user, nice, system, interrupt and soft interrupt time. Each tick is 10 ms.
    let busy = || {
        let stat = std::fs::read_to_string("/proc/stat").unwrap();
        let ticks: Vec<f64> = stat.split_whitespace().skip(1).take(7).map(|ticks| ticks.parse().unwrap()).collect();
        10.0 * (ticks.iter().sum::<f64>() - ticks[3] - ticks[4])
    };
    interleave(ROUNDS, contenders, |contender| {
        let before = busy();
        share_out(count, CALLERS, contender);
        thread::sleep(CLEAN_UP);
        (busy() - before) / count as f64
    })
}

pub fn share_out(count: usize, callers: usize, contender: Contender) {
    let next = AtomicUsize::new(0);
    let numbers =
        || std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&number| number < count);
    in_parallel(callers, || numbers().for_each(contender));
}

pub fn in_parallel(callers: usize, work: impl Fn() + Sync) {
    thread::scope(|scope| (0..callers).for_each(|_| _ = scope.spawn(&work)));
}

pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent / 100).min(sorted.len() - 1)]
}

impl Samples {
    pub fn report(&self, work: &str, unit: &str, target: Target) {
        self.report_percentile(50, work, unit, target);
    }

    /// Sets a percentile of tollbox's against the others' medians.
    pub fn report_percentile(&self, percent: usize, work: &str, unit: &str, target: Target) {
        let (ours, bare) = (&self.0[0], &self.0[1]);
        let ratio = |ours, bare| percentile(ours, percent) / percentile(bare, 50);
        let size = ours.len().div_ceil(ROUNDS);
        let rounds: Vec<_> = ours.chunks(size).zip(bare.chunks(size)).map(|(ours, bare)| ratio(ours, bare)).collect();
        let (overall, lowest, highest) = (ratio(ours, bare), percentile(&rounds, 0), percentile(&rounds, 100));
        let wrapped = self.0.get(2).map(|samples| format!("{:.1} {unit}", percentile(samples, 50))).unwrap_or_default();
        let (ours, bare, target) = (percentile(ours, percent), percentile(bare, 50), target.judge(overall));
        println!(
            "| {work} | {ours:.1} {unit} | {bare:.1} {unit} | **{overall:.3}** ({lowest:.3}–{highest:.3}) | {target} | {wrapped} |"
        );
    }
}

impl Target {
    pub fn judge(&self, figure: f64) -> String {
        let (sign, bound, is_met) = match *self {
            Self::AtMost(bound) => ('≤', bound, figure <= bound),
            Self::AtLeast(bound) => ('≥', bound, figure >= bound),
        };
        format!("{sign} {bound}{}", if is_met { "" } else { ", **missed**" })
    }
}
