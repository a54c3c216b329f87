//! A job that its caller watches as it runs.

use bytes::Bytes;
use encoding_rs::{Decoder, UTF_8};
use tokio::sync::oneshot;
use tollbox_engine::{Answer, Console, Stream, ValidJob};
use tollbox_pay::Settlement;

use super::work::{Work, render_aside};
use crate::http::ApiError;

/// The job's side of a watched call.
pub(crate) struct LiveRun {
    pub console: Console,
    /// Told once the job is paid for and has its slot. It is never told of a call that is refused or replayed.
    pub start: oneshot::Sender<Start>,
}

pub(crate) struct Start {
    pub settlement: Option<Settlement>,
    pub version: String,
}

impl LiveRun {
    /// The call must have `settle_first`.
    pub fn work(
        self,
        job: ValidJob,
        render: impl FnOnce(Answer) -> Result<Bytes, ApiError> + Send + Sync + 'static,
    ) -> Work {
        let (_, version) = job.language();
        Work::planned(job, async move |permit, mut job| {
            job.attach(self.console);
            let slot = permit.slot().await?;
            let start = Start { settlement: permit.settlement.clone(), version };
            self.start.send(start).map_err(|_| ApiError::invalid("the caller left before the job started"))?;
            render_aside(job.run(slot, permit.finish_by()).await?, render).await
        })
    }
}

/// Turns output into text as it comes, holding back a character until all of it has.
pub(crate) struct OutputDecoder([Decoder; 2]);

impl OutputDecoder {
    pub fn new() -> Self {
        Self([(); 2].map(|()| UTF_8.new_decoder_without_bom_handling()))
    }

    pub fn text(&mut self, stream: Stream, bytes: &[u8]) -> String {
        decode(&mut self.0[stream as usize], bytes, false)
    }

    /// What was held back when the output ended.
    pub fn rest(&mut self) -> impl Iterator<Item = (Stream, String)> + use<> {
        let texts = std::mem::replace(self, Self::new()).0.map(|mut decoder| decode(&mut decoder, &[], true));
        [Stream::Stdout, Stream::Stderr].into_iter().zip(texts).filter(|(_, text)| !text.is_empty())
    }
}

pub(crate) fn name_of(stream: Stream) -> &'static str {
    ["stdout", "stderr"][stream as usize]
}

fn decode(decoder: &mut Decoder, bytes: &[u8], is_last: bool) -> String {
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
    _ = decoder.decode_to_string(bytes, &mut text, is_last);
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_is_the_same_however_the_bytes_were_split() {
        let bytes = ["\u{feff}aé€😀".as_bytes(), b"\xff\xe2\x82z\xf0\x9f"].concat();
        for size in 1..=bytes.len() {
            let mut decoder = OutputDecoder::new();
            let mut text: String = bytes.chunks(size).map(|piece| decoder.text(Stream::Stderr, piece)).collect();
            text.extend(decoder.rest().map(|(_, text)| text));
            assert_eq!(text, String::from_utf8_lossy(&bytes));
        }
    }
}
