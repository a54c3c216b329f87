//! Rows of text for a terminal.

use std::time::{Duration, UNIX_EPOCH};

use console::{Alignment, measure_text_width, pad_str};
use tollbox_pay::clock::Millis;

use super::say;

/// Prints rows under their headings, in columns as wide as they need be.
pub fn print<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let rows: Vec<_> =
        [headings.map(String::from)].into_iter().chain(rows.into_iter().map(|row| row.map(one_line))).collect();
    let widths: [_; N] = std::array::from_fn(|column| rows.iter().map(|row| measure_text_width(&row[column])).max());
    for row in &rows {
        let cells =
            row.iter().zip(widths).map(|(cell, width)| pad_str(cell, width.unwrap_or(0), Alignment::Left, None));
        say(cells.collect::<Vec<_>>().join("  ").trim_end());
    }
}

/// A cell may quote what a program printed, which must not drive the terminal.
fn one_line(cell: String) -> String {
    cell.replace(char::is_control, " ")
}

/// RFC 3339, in UTC.
pub fn time(at: Millis) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(at.unsigned_abs())).to_string()
}
