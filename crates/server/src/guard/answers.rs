//! Bounds the answers that wait in memory for slow readers, at no cost to other callers.
//!
//! An address that holds more than its share is given no more until it reads. If all of them together pass the total,
//! the address that holds the most loses its oldest answer, and that connection ends.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body::{Frame, SizeHint};
use parking_lot::Mutex;
use tokio::sync::Notify;

const CHUNK_BYTES: usize = 64 << 10;

pub(super) struct UnreadAnswers {
    total: u64,
    state: Mutex<State>,
    released: Notify,
}

#[derive(Default)]
struct State {
    bytes: u64,
    next_id: u64,
    by_address: HashMap<IpAddr, Holdings>,
}

#[derive(Default)]
struct Holdings {
    bytes: u64,
    /// By id, so the oldest is first. Each with its size.
    answers: BTreeMap<u64, (u64, Arc<Unread>)>,
}

/// The frame being sent and the rest of the body, or `None` once the answer has been dropped.
type Unread = Mutex<Option<(Bytes, Body)>>;

struct HeldBody {
    answers: Arc<UnreadAnswers>,
    address: IpAddr,
    id: u64,
    unread: Arc<Unread>,
    /// What is left to send, if that is known.
    length: Option<u64>,
}

impl UnreadAnswers {
    pub fn new(total: u64) -> Arc<Self> {
        Arc::new(Self { total, state: Mutex::default(), released: Notify::new() })
    }

    pub fn hold(self: &Arc<Self>, address: IpAddr, body: Body, size: u64) -> Body {
        let length = body.size_hint().exact();
        let unread = Arc::new(Mutex::new(Some((Bytes::new(), body))));
        let mut state = self.state.lock();
        let id = state.add(address, size, unread.clone());
        let dropped =
            Vec::from_iter(std::iter::from_fn(|| (state.bytes > self.total).then(|| state.remove_worst())?));
        drop(state);
        for unread in dropped {
            tracing::warn!("dropping an answer that is read too slowly, since unread answers fill their memory");
            unread.lock().take();
            self.released.notify_waiters();
        }
        Body::new(HeldBody { answers: self.clone(), address, id, unread, length })
    }

    pub fn is_over_share(&self, address: IpAddr) -> bool {
        self.state.lock().by_address.get(&address).is_some_and(|held| held.bytes >= self.total / 3)
    }

    pub async fn wait_for_reads(&self, address: IpAddr) {
        while let released = self.released.notified()
            && self.is_over_share(address)
        {
            released.await;
        }
    }
}

impl State {
    fn add(&mut self, address: IpAddr, size: u64, unread: Arc<Unread>) -> u64 {
        let held = self.by_address.entry(address).or_default();
        (self.next_id, self.bytes, held.bytes) = (self.next_id + 1, self.bytes + size, held.bytes + size);
        held.answers.insert(self.next_id, (size, unread));
        self.next_id
    }

    fn remove(&mut self, address: IpAddr, id: u64) -> Option<Arc<Unread>> {
        let held = self.by_address.get_mut(&address)?;
        let (size, unread) = held.answers.remove(&id)?;
        (self.bytes, held.bytes) = (self.bytes - size, held.bytes - size);
        if held.answers.is_empty() {
            self.by_address.remove(&address);
        }
        Some(unread)
    }

    /// Of addresses that hold the same, the one that has waited longest to read loses.
    fn remove_worst(&mut self) -> Option<Arc<Unread>> {
        let oldest = |(address, held): (&IpAddr, &Holdings)| Some((held.bytes, *held.answers.keys().next()?, *address));
        let candidates = self.by_address.iter().filter_map(oldest);
        let (_, id, address) = candidates.max_by_key(|&(bytes, id, _)| (bytes, std::cmp::Reverse(id)))?;
        self.remove(address, id)
    }
}

impl HttpBody for HeldBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Self { unread, length, .. } = self.get_mut();
        let mut unread = unread.lock();
        let Some((frame, rest)) = &mut *unread else {
            return Poll::Ready(Some(Err(axum::Error::new("the answer was read too slowly"))));
        };
        while frame.is_empty() {
            let Some(next) = ready!(Pin::new(&mut *rest).poll_frame(context)?) else { return Poll::Ready(None) };
            *frame = next.into_data().unwrap_or_default();
        }
        // A copy, since a slice in the connection's buffer would keep all of a dropped answer in memory.
        let chunk = Bytes::copy_from_slice(&frame.split_to(frame.len().min(CHUNK_BYTES)));
        *length = length.map(|left| left - chunk.len() as u64);
        Poll::Ready(Some(Ok(Frame::data(chunk))))
    }

    fn size_hint(&self) -> SizeHint {
        self.length.map_or_else(SizeHint::default, SizeHint::with_exact)
    }
}

impl Drop for HeldBody {
    fn drop(&mut self) {
        let _removed = self.answers.state.lock().remove(self.address, self.id);
        self.answers.released.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use http_body_util::BodyExt;

    use super::*;

    #[tokio::test]
    async fn a_slow_reader_waits_for_itself_and_is_the_one_to_lose() {
        let (answers, [slow, other]) =
            (UnreadAnswers::new(300_000), [1, 2].map(|last| IpAddr::from([192, 0, 2, last])));
        let hold = |address, size: usize| answers.hold(address, vec![7; size].into(), size as u64);
        let (early, first, second) = (hold(other, 70_000), hold(slow, 110_000), hold(slow, 110_000));
        let mut waiting = Box::pin(answers.wait_for_reads(slow));
        assert!((&mut waiting).now_or_never().is_none() && !answers.is_over_share(other));

        let late = hold(other, 20_000);
        assert!(first.collect().await.is_err());
        for (body, size) in [(early, 70_000), (second, 110_000), (late, 20_000)] {
            assert_eq!(body.collect().await.unwrap().to_bytes(), vec![7; size]);
        }
        assert!(waiting.now_or_never().is_some() && answers.state.lock().by_address.is_empty());
    }
}
