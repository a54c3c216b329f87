//! A case's input and expected value, which may be on the disk.

use std::sync::Arc;
use std::{fs, io};

use tollbox_sandbox::{Content, Extent};

use crate::compare::{self, Rules, TooComplex};
use crate::json::Json;
use crate::suite::{Case, Expectation, Input, StoredValue};

/// How much of a stored text a result shows.
pub const SHOWN_BYTES: usize = 4 << 10;
const COMPARED_AT_ONCE: usize = 256 << 10;

/// A text that stays on the disk has its extent here, and only its start in `input` or `expectation`.
pub struct Values {
    pub input: Input,
    pub expectation: Expectation,
    input_extent: Option<Extent>,
    expected_extent: Option<Extent>,
}

impl Values {
    /// Reads what is stored, apart from texts unless `whole`.
    pub fn load(case: &Case, data: Option<&Arc<fs::File>>, whole: bool) -> io::Result<Self> {
        let load = |stored: Option<StoredValue>| match (stored, data) {
            (Some(StoredValue { offset, length, is_text }), Some(file)) => {
                let extent = Extent { file: file.clone(), offset, length };
                Ok(Some(match (is_text, whole) {
                    (true, true) => (Json::of(&text(&extent)?), None),
                    (true, false) => (Json::of(&start_of(&extent)?), Some(extent)),
                    (false, _) => (Json::parse(&text(&extent)?).map_err(io::Error::other)?, None),
                }))
            }
            _ => Ok::<_, io::Error>(None),
        };
        let (input, input_extent) = load(case.stored_input)?.unzip();
        let (expected, expected_extent) = load(case.stored_expected)?.unzip();
        Ok(Self {
            input: input.map_or_else(|| case.input.clone(), |json| case.input.with(json)),
            expectation: expected.map_or_else(|| case.expectation.clone(), Expectation::Value),
            input_extent: input_extent.flatten(),
            expected_extent: expected_extent.flatten(),
        })
    }

    /// The bytes that are in memory.
    pub fn size(&self) -> usize {
        self.input.json().text().len() + self.expectation.json_size()
    }

    /// The bytes that grading may read.
    pub fn stored_size(&self) -> usize {
        self.size() + self.expected_extent.as_ref().map_or(0, |extent| extent.length as usize)
    }

    /// Whether `input` or `expectation` holds less than all.
    pub fn is_partial(&self) -> bool {
        self.input_extent.iter().chain(&self.expected_extent).any(|extent| extent.length > SHOWN_BYTES as u64)
    }

    /// As a file for a program. A function's values are JSON, and a fed program's are text.
    pub fn input_file(&self, is_fed: bool) -> Content {
        file_of(&self.input_extent, &self.input.json(), is_fed)
    }

    pub fn expected_file(&self, is_fed: bool) -> Content {
        match &self.expectation {
            Expectation::Value(expected) => file_of(&self.expected_extent, expected, is_fed),
            Expectation::Throws(_) => Content::default(),
        }
    }

    /// How `output` differs from an expected text that is on the disk. `None` if there is no such text.
    pub fn compare_stored(&self, rules: Rules, output: &str) -> io::Result<Option<Result<Option<String>, TooComplex>>> {
        let Some(expected) = &self.expected_extent else { return Ok(None) };
        // Most right answers are the very same bytes, which takes neither parsing nor memory.
        if is_same(expected, output.as_bytes())? {
            return Ok(Some(Ok(None)));
        }
        Ok(Some(compare::text_difference(rules, &text(expected)?, output)))
    }
}

fn file_of(extent: &Option<Extent>, value: &Json, is_fed: bool) -> Content {
    match extent {
        Some(extent) => Content::Extent(extent.clone()),
        None if is_fed => compare::as_text(value.node()).into_owned().into(),
        None => value.text().to_owned().into(),
    }
}

fn text(extent: &Extent) -> io::Result<String> {
    String::from_utf8(extent.read(0, extent.length)?).map_err(io::Error::other)
}

fn start_of(extent: &Extent) -> io::Result<String> {
    let start = extent.read(0, SHOWN_BYTES as u64)?;
    let mark = if extent.length > SHOWN_BYTES as u64 { "[…]" } else { "" };
    Ok([start.utf8_chunks().next().map_or("", |chunk| chunk.valid()), mark].concat())
}

fn is_same(extent: &Extent, bytes: &[u8]) -> io::Result<bool> {
    if extent.length != bytes.len() as u64 {
        return Ok(false);
    }
    for (index, part) in bytes.chunks(COMPARED_AT_ONCE).enumerate() {
        if extent.read((index * COMPARED_AT_ONCE) as u64, part.len() as u64)? != part {
            return Ok(false);
        }
    }
    Ok(true)
}
