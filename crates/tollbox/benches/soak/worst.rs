//! The costliest input known for each parser, reader and comparison, sent to a server that has little memory.

use std::io::{Cursor, Write};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::cap::Cap;
use crate::common::TOLLBOX;
use crate::server::{CAP_MB, Server};
use crate::soak::Soak;
use crate::watch::cost_of;

const MAX_MIB: u64 = 250;
const MAX_HEALTH: Duration = Duration::from_millis(100);
const MAX_GROWTH: f64 = 12.0;
/// The kernel counts CPU time in steps of 10 ms, so a request is repeated until it has taken this long.
const ENOUGH_CPU: Duration = Duration::from_millis(400);
const MAX_REPEAT_TIME: Duration = Duration::from_secs(1);
/// One measurement of CPU time is off by up to a third. So an input whose growth is near the limit is measured in this
/// many rounds, and each size's median counts.
const ROUNDS: usize = 5;
const NEAR_GROWTH: f64 = 10.0;

#[derive(Deserialize)]
struct Inputs {
    input: Vec<Input>,
}

/// `worst.toml` describes the fields.
#[derive(Deserialize)]
struct Input {
    name: String,
    path: String,
    body: String,
    size: usize,
    answer: String,
}

#[derive(Default)]
struct Measurement {
    cpu: Duration,
    mib: u64,
    health: Duration,
    answer: String,
}

pub async fn run(soak: &Soak) {
    let cap = Cap::new(CAP_MB);
    let server = Server::of(cap.command(TOLLBOX), soak, &[]);
    let Inputs { input: inputs } = toml::from_str(include_str!("worst.toml")).unwrap();
    for input in inputs.iter().filter(|input| input.name.contains(&soak.only)) {
        let mut rounds = vec![measure_sizes(soak, &server, input).await];
        if growth(&median_cpu(&rounds)) > NEAR_GROWTH {
            for _ in 1..ROUNDS {
                rounds.push(measure_sizes(soak, &server, input).await);
            }
        }
        let (cpu, all) = (median_cpu(&rounds), Vec::from_iter(rounds.into_iter().flatten()));
        let mib = all.iter().map(|size| size.mib).max().unwrap();
        let health = all.iter().map(|size| size.health).max().unwrap();
        let answer = &all.last().unwrap().answer;
        // A small input need not reach the limit that the largest does.
        if health == Duration::MAX
            || answer.contains(r#""internal""#)
            || !(soak.short || answer.contains(&input.answer))
        {
            soak.fact(&input.name, format!("expected `{}`, got `{answer:.400}`", input.answer), false);
            continue;
        }
        let found = format!("{mib} MiB, /health {} ms, CPU {cpu:.0?}, ×{:.1}", health.as_millis(), growth(&cpu));
        soak.figure(&input.name, found, mib < MAX_MIB && health < MAX_HEALTH && growth(&cpu) <= MAX_GROWTH);
    }
}

async fn measure_sizes(soak: &Soak, server: &Server, input: &Input) -> Vec<Measurement> {
    let mut sizes = Vec::new();
    for divisor in if soak.short { &[100][..] } else { &[100, 10, 1] } {
        sizes.push(measure(soak, server, input, (input.size / divisor).max(1)).await);
    }
    sizes
}

fn median_cpu(rounds: &[Vec<Measurement>]) -> Vec<Duration> {
    let median = |size: usize| {
        let mut times = Vec::from_iter(rounds.iter().map(|round| round[size].cpu));
        times.sort();
        times[times.len() / 2]
    };
    (0..rounds[0].len()).map(median).collect()
}

/// The most that a tenfold input multiplied the time.
fn growth(times: &[Duration]) -> f64 {
    times.windows(2).map(|pair| pair[1].div_duration_f64(pair[0])).fold(1.0, f64::max)
}

/// The memory is the server's peak, less the request and the answer.
async fn measure(soak: &Soak, server: &Server, input: &Input, size: usize) -> Measurement {
    let (body, caller) = (Bytes::from(expand(&input.body, size)), server.caller(1));
    let (mut all, mut repeats, started) = (Measurement::default(), 0, Instant::now());
    while repeats == 0 || (!soak.short && all.cpu < ENOUGH_CPU && started.elapsed() < MAX_REPEAT_TIME) {
        let request = caller.request(&input.path, body.clone()).header("content-type", "application/json");
        let (answer, cost) = cost_of(&server.0, async { request.send().await?.text().await }).await;
        let answer = answer.unwrap_or_else(|error| format!("{error:?}"));
        let mib = cost.peak_mib.saturating_sub(((body.len() + answer.len()) >> 20) as u64);
        let (cpu, health) = (all.cpu + cost.cpu, all.health.max(cost.slowest_health));
        (all, repeats) = (Measurement { cpu, mib: all.mib.max(mib), health, answer }, repeats + 1);
    }
    // What took less than one step of the clock counts as one.
    Measurement { cpu: all.cpu.max(Duration::from_millis(10)) / repeats, ..all }
}

fn expand(template: &str, size: usize) -> String {
    let zip = |marker, files, bytes| if template.contains(marker) { zip_of_zeros(files, bytes) } else { String::new() };
    let template = template.replace("<SIZE>", &size.to_string());
    let template = template.replace("<ZIP OF FILES>", &zip("<ZIP OF FILES>", size, 0));
    let template = template.replace("<ZIP OF BYTES>", &zip("<ZIP OF BYTES>", 1, size));
    let expand = |(index, piece): (usize, &str)| match index % 2 {
        0 => piece.into(),
        _ if piece.contains('№') => (0..size).map(|count| piece.replace('№', &count.to_string())).collect(),
        _ => piece.repeat(size),
    };
    template.split(['«', '»']).enumerate().map(expand).collect()
}

fn zip_of_zeros(files: usize, bytes: usize) -> String {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for name in 0..files {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(&vec![0; bytes]).unwrap();
    }
    BASE64_STANDARD.encode(zip.finish().unwrap().into_inner())
}
