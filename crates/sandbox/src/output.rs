use std::collections::VecDeque;

/// What a process wrote to one stream: all of it, or its head and its tail if it was too long.
#[derive(Debug)]
pub struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    kept: usize,
    written: u64,
}

impl Output {
    pub fn with_capacity(kept: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), kept, written: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.written += bytes.len() as u64;
        let tail_size = self.kept / 2;
        let (head, rest) = bytes.split_at(bytes.len().min(self.kept - tail_size - self.head.len()));
        self.head.extend_from_slice(head);
        let rest = &rest[rest.len().saturating_sub(tail_size)..];
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(tail_size));
        self.tail.extend(rest);
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn is_truncated(&self) -> bool {
        self.written > self.kept as u64
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.head.extend(self.tail);
        self.head
    }

    /// The text, with invalid UTF-8 replaced.
    pub fn into_text(self) -> String {
        String::from_utf8(self.into_bytes())
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_is_cut_however_the_writes_were_split() {
        for size in 1..=10 {
            for (kept, expected) in [(1, "0"), (5, "01289"), (10, "0123456789"), (11, "0123456789")] {
                let mut output = Output::with_capacity(kept);
                b"0123456789".chunks(size).for_each(|chunk| output.push(chunk));
                assert_eq!(output.is_truncated(), kept < 10);
                assert_eq!(output.into_text(), expected);
            }
        }
    }
}
