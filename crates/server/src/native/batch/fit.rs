//! Keeps the answers of a batch within the size of one answer.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Result, from_slice, from_str};

use crate::ApiError;

const ALL_ANSWERS: usize = 60 << 20;
/// Below this, texts would say nothing.
const SHORTEST_TEXT: usize = 64;

/// Half the room is shared out equally, so that one noisy job cuts no quiet one. The rest goes to whoever needs it.
pub(super) struct Room {
    each: usize,
    spare: usize,
}

impl Room {
    pub fn for_answers(count: usize) -> Self {
        Self { each: ALL_ANSWERS / 2 / count, spare: ALL_ANSWERS / 2 }
    }

    pub async fn fit(&mut self, mut answer: Bytes) -> std::result::Result<Bytes, ApiError> {
        let room = self.each + self.spare;
        if answer.len() > room {
            let shrinking = tokio::task::spawn_blocking(move || shrunk(&answer, room));
            answer = shrinking.await.map_err(ApiError::internal)?.map_err(ApiError::internal)?;
        }
        self.spare = room.saturating_sub(answer.len());
        Ok(answer)
    }
}

fn shrunk(answer: &[u8], room: usize) -> Result<Bytes> {
    let (mut answer, mut longest): (Box<RawValue>, _) = (from_slice(answer)?, room);
    while answer.get().len() > room && longest >= SHORTEST_TEXT {
        longest /= 2;
        answer = cut(&answer, longest)?;
    }
    Ok(String::from(Box::<str>::from(answer)).into())
}

/// Cuts what the job wrote to `longest` bytes apiece, and marks where. Verdicts and counts stay.
///
/// Values stay unparsed, since a job chooses their size and depth.
fn cut(report: &RawValue, longest: usize) -> Result<Box<RawValue>> {
    let (mut fields, mut was_cut): (BTreeMap<String, Box<RawValue>>, _) = (from_str(report.get())?, false);
    for (name, value) in fields.iter_mut().filter(|(_, value)| value.get().len() > longest) {
        let items = || from_str::<Vec<&RawValue>>(value.get());
        let shorter = match name.as_str() {
            "stdout" | "stderr" | "message" | "reason" => {
                let text: String = from_str(value.get())?;
                let kept = longest.min(text.len()) / 2;
                let (head, tail) = (text.floor_char_boundary(kept), text.ceil_char_boundary(text.len() - kept));
                to_raw_value(&[&text[..head], &text[tail..]].concat())?
            }
            "input" | "args" | "expected" | "actual" => RawValue::NULL.to_owned(),
            "data" | "compile" => cut(value, longest)?,
            "results" | "tests" | "artifacts" if longest < SHORTEST_TEXT => to_raw_value(&[(); 0][..])?,
            "results" | "tests" => {
                to_raw_value(&items()?.into_iter().map(|item| cut(item, longest)).collect::<Result<Vec<_>>>()?)?
            }
            "artifacts" => to_raw_value(&Vec::from_iter(items()?.into_iter().filter(|it| it.get().len() <= longest)))?,
            _ => continue,
        };
        was_cut |= name != "data" && shorter.get().len() < value.get().len();
        *value = shorter;
    }
    if was_cut {
        fields.insert("truncated".into(), RawValue::TRUE.to_owned());
    }
    to_raw_value(&fields)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn fitted(answer: Value, room: usize) -> Value {
        let body = shrunk(answer.to_string().as_bytes(), room).unwrap();
        assert!(body.len() <= room);
        serde_json::from_slice(&body).unwrap()
    }

    #[test]
    fn output_keeps_its_head_and_tail_and_small_artifacts_stay() {
        let artifacts = json!([{ "content": "x".repeat(9000) }, { "content": "small" }]);
        let stdout = format!("head{}tail", "é\0".repeat(9000));
        let answer = fitted(json!({ "stdout": stdout, "artifacts": artifacts, "truncated": false }), 4000);
        let stdout = answer["stdout"].as_str().unwrap();
        assert!(stdout.starts_with("head") && stdout.ends_with("tail"));
        assert_eq!((&answer["artifacts"], &answer["truncated"]), (&json!([{ "content": "small" }]), &json!(true)));
    }

    #[test]
    fn a_verdict_outlasts_its_cases() {
        let case = json!({ "passed": true, "actual": vec![1; 999], "truncated": false });
        let report = json!({ "data": { "verdict": "pass", "results": vec![case; 100] } });
        let short = json!({ "passed": true, "actual": null, "truncated": true });
        assert_eq!(fitted(report.clone(), 9000)["data"]["results"], json!(vec![short; 100]));
        assert_eq!(fitted(report, 900)["data"], json!({ "verdict": "pass", "results": [], "truncated": true }));
    }
}
