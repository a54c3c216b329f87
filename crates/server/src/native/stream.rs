//! A run as server-sent events: `stdout` and `stderr` as they come, then `result`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use tollbox_engine::{Console, Event, Terminal};

use super::Route;
use crate::admission::live::{LiveRun, OutputDecoder, name_of};
use crate::admission::{Call, Caller, Rejection, Reply};
use crate::{ApiError, App};

pub(crate) const MEDIA_TYPE: &str = "text/event-stream";
/// Proxies hang up on a connection that has been quiet for long.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
const PIECE: usize = 64 << 10;

pub(super) fn is_wanted(headers: &HeaderMap) -> bool {
    let mut types = headers.get_all(header::ACCEPT).iter().flat_map(|list| list.to_str()).flat_map(|it| it.split(','));
    types.any(|kind| kind.split(';').next().is_some_and(|kind| kind.trim().eq_ignore_ascii_case(MEDIA_TYPE)))
}

/// Until the job starts, a refusal is an ordinary answer.
pub(super) async fn run(app: Arc<App>, route: Route, caller: Caller, body: Bytes) -> Result<Response, Rejection> {
    let (console, Terminal { events, .. }) = Console::pair();
    let ((start, started), (tell_room, room)) = (oneshot::channel(), oneshot::channel());
    let engine = app.engine.clone();
    // In a task, so that a reader who stalls cannot stall the job's own clock.
    let mut call = AbortOnDropHandle::new(tokio::spawn(async move {
        let accept = async {
            let job = route.parse(&body)?;
            let asked = job.submission.limits.output_bytes.as_ref().and_then(|bytes| bytes.as_f64());
            _ = tell_room.send(asked.map_or(app.engine.policy().defaults.output_bytes as usize, |it| it as usize));
            Ok(LiveRun { console, start }.work(app.engine.accept(job).await?, move |answer| route.render(answer)))
        };
        let routes = [route];
        let reply = app.admit(&caller, Call { settle_first: true, ..Call::new(route.path(), &routes, &body) }, accept);
        reply.await.map(|reply| (engine.hold(reply.body.len() as u64), reply))
    }));
    let (settlement, events) = tokio::select! {
        biased;
        Ok(start) = started => {
            let end = stream::once(call).flat_map(|ended| match ended.map_err(ApiError::internal) {
                Ok(Ok((held, reply))) => result(reply, held).boxed(),
                Ok(Err(Rejection { error, .. })) | Err(error) => stream::iter([event("error", &error.body())]).boxed(),
            });
            (start.settlement, output(events, room.await.unwrap_or_default()).chain(end).boxed())
        }
        ended = &mut call => {
            let (held, reply) = ended.map_err(ApiError::internal)??;
            (reply.paid.as_ref().and_then(|paid| paid.settlement.clone()), result(reply, held).boxed())
        }
    };
    let headers = [(header::CONTENT_TYPE, MEDIA_TYPE), (header::CACHE_CONTROL, "private, no-store")];
    let settlement = settlement.map(|settlement| [settlement.header()]);
    let body = Body::from_stream(events.map(Ok::<_, Infallible>));
    Ok((headers, [("x-accel-buffering", "no")], settlement, body).into_response())
}

/// The first `room` bytes of each stream.
fn output(events: mpsc::Receiver<Event>, room: usize) -> impl Stream<Item = Bytes> {
    let text_event = |(stream, text): (_, String)| event(name_of(stream), &json!({ "text": text }));
    let pieces = stream::unfold(Some((events, OutputDecoder::new(), [room; 2])), move |state| async move {
        let (mut events, mut decoder, mut left) = state?;
        let piece = match timeout(KEEP_ALIVE, events.recv()).await {
            Ok(Some(Event::Output(stream, mut bytes))) => {
                bytes.truncate(left[stream as usize]);
                left[stream as usize] -= bytes.len();
                let text = decoder.text(stream, &bytes);
                if text.is_empty() { Bytes::new() } else { text_event((stream, text)) }
            }
            Ok(Some(_)) => Bytes::new(),
            Ok(None) => {
                let uncut = decoder.rest().filter(|(stream, _)| left[*stream as usize] > 0);
                return Some((uncut.flat_map(text_event).collect(), None));
            }
            Err(_) => ":\n\n".into(),
        };
        Some((piece, Some((events, decoder, left))))
    });
    pieces.filter(|piece| std::future::ready(!piece.is_empty()))
}

/// In pieces, so that a download cut short counts as undelivered.
fn result(Reply { body, paid }: Reply, held: tollbox_engine::Held) -> impl Stream<Item = Bytes> {
    let receipt = paid.as_ref().map(|paid| event("receipt", &json!({ "receipt": paid.receipt })));
    let data = (0..body.len()).step_by(PIECE).map(move |at| body.slice(at..body.len().min(at + PIECE)));
    let end = std::iter::once_with(move || {
        paid.into_iter().for_each(|paid| paid.delivery.confirm());
        drop(held);
        "\n\n".into()
    });
    stream::iter(receipt.into_iter().chain(["event: result\ndata: ".into()]).chain(data).chain(end))
}

fn event(name: &str, data: &serde_json::Value) -> Bytes {
    format!("event: {name}\ndata: {data}\n\n").into()
}
