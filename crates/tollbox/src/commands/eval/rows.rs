//! Reads a file of JSON objects in any of the forms that benchmarks and models' answers are published in.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use parquet::file::reader::SerializedFileReader;
use regex::{Captures, Regex};
use serde_json::value::RawValue;

/// LiveCodeBench has a problem of 200 MB.
const MAX_ROW_BYTES: u64 = 1 << 30;

/// The text of each row, with its line's number or its place in a list.
pub type Rows = Box<dyn Iterator<Item = Result<(u64, String)>>>;

pub fn read(path: &Path) -> Result<Rows> {
    let mut file = BufReader::new(File::open(path)?);
    let bytes: Box<dyn Read> = match file.fill_buf()? {
        [b'P', b'A', b'R', b'1', ..] => {
            let rows = SerializedFileReader::try_from(path)?.into_iter().zip(1..);
            return Ok(Box::new(rows.map(|(row, number)| Ok((number, row?.to_json_value().to_string())))));
        }
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(file)),
        _ => Box::new(file),
    };
    let mut text = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
    if text.fill_buf()?.trim_ascii_start().starts_with(b"[") {
        let list = standard_json(std::io::read_to_string(text.take(MAX_ROW_BYTES))?);
        let rows: Vec<Box<RawValue>> = serde_json::from_str(&list).context("it is not JSON")?;
        return Ok(Box::new(rows.into_iter().zip(1..).map(|(row, number)| Ok((number, row.get().into())))));
    }
    let mut number = 0;
    let mut next = move || loop {
        let mut line = Vec::new();
        number += 1;
        match text.by_ref().take(MAX_ROW_BYTES).read_until(b'\n', &mut line)? as u64 {
            0 => return Ok(None),
            MAX_ROW_BYTES => bail!("line {number} is longer than 1 GiB"),
            _ => {}
        }
        let line = String::from_utf8(line)
            .ok()
            .with_context(|| format!("line {number} is not UTF-8 text; save the file as UTF-8"))?;
        let line = line.trim_start_matches('\u{feff}').trim();
        if !line.is_empty() {
            return Ok(Some((number, standard_json(line.into()))));
        }
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}

/// Python writes `Infinity` and `NaN`, which JSON lacks. It reads `1e999` back as the first.
fn standard_json(text: String) -> String {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|Infinity|NaN"#).expect("it is a valid pattern"));
    if !text.contains("Infinity") && !text.contains("NaN") {
        return text;
    }
    let standard = |token: &Captures| match &token[0] {
        "Infinity" => "1e999".to_owned(),
        "NaN" => "null".into(),
        string => string.into(),
    };
    TOKEN.replace_all(&text, standard).into()
}
