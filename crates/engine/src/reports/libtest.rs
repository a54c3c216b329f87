//! What `cargo test` prints. Stable Rust has no other report.

use std::collections::HashMap;

use super::report::{Sink, Unfinished, test};
use crate::answer::TestStatus;

const CUT: Unfinished = Unfinished("a test program did not print its result");
const MAX_TESTS: usize = 100_000;
const WORDS: [(&str, &str, TestStatus); 3] = [
    ("ok", " passed", TestStatus::Pass),
    ("FAILED", " failed", TestStatus::Fail),
    ("ignored", " ignored", TestStatus::Skip),
];

/// Each test program prints `running N tests`, a line for each test, the failed ones' output, and its totals.
pub fn read(mut text: &str, sink: Sink) -> Result<(), Unfinished> {
    let is_start = |line: &&str| {
        let words = line.strip_prefix("running ").and_then(|rest| rest.split_once(' '));
        words.is_some_and(|(count, noun)| count.parse::<u32>().is_ok() && ["test", "tests"].contains(&noun))
    };
    let (mut ended, mut unnamed_left) = (Err(CUT), MAX_TESTS);
    while text.lines().any(|line| is_start(&line)) {
        let (program, rest) = text.split_once("\ntest result: ").ok_or(CUT)?;
        let totals = rest.lines().next().unwrap_or_default();
        // Output that Cargo replays for a failed test comes later, and may hold anything.
        let (lines, failures) = program.split_once("\nfailures:\n").unwrap_or((program, ""));
        let is_whole = lines.lines().filter(is_start).count() == 1;
        read_program(lines, failures, totals, &mut unnamed_left, sink)?;
        (text, ended) = (&rest[totals.len()..], Ok(()));
        if !is_whole {
            return Err(CUT);
        }
    }
    ended
}

fn read_program(
    lines: &str,
    failures: &str,
    totals: &str,
    unnamed_left: &mut usize,
    sink: Sink,
) -> Result<(), Unfinished> {
    let outputs = failures.split("\nfailures:\n").next().unwrap_or_default().split("\n---- ").take(MAX_TESTS);
    let outputs = HashMap::<_, _>::from_iter(outputs.filter_map(|part| part.split_once(" stdout ----\n")));
    let total = |noun: &str| {
        totals.split(';').find_map(|part| part.strip_suffix(noun)?.rsplit(' ').next()?.parse::<usize>().ok())
    };
    let [Some(passed), Some(failed), Some(ignored)] = WORDS.map(|(_, noun, _)| total(noun)) else { return Err(CUT) };
    let (mut left, mut started) = ([passed, failed, ignored], None);
    for line in lines.lines() {
        // What a test prints can come between its name and its result.
        let named = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... "));
        started = named.map(|(name, _)| name).or(started);
        let ending = named.map_or(line, |(_, ending)| ending);
        let (word, note) = ending.split_once(", ").unwrap_or((ending, ""));
        if let Some(index) = WORDS.iter().position(|(known, ..)| *known == word).filter(|&index| left[index] > 0)
            && let Some(name) = started.take()
        {
            left[index] -= 1;
            let name = name.trim_end_matches(" - should panic");
            let output =
                outputs.get(name).map_or(note, |output| output.split("\nnote: run with").next().unwrap_or(output));
            sink(test(name, WORDS[index].2, output, None));
        }
    }
    // With `--quiet` no test is named.
    for (count, (.., result)) in left.into_iter().zip(WORDS) {
        *unnamed_left = unnamed_left.checked_sub(count).ok_or(Unfinished("the totals name too many tests"))?;
        (0..count).for_each(|_| sink(test("(unnamed)", result, "", None)));
    }
    Ok(())
}
