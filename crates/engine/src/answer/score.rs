//! What a submission earns in a suite that has groups.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::test_report::CaseResult;
use crate::suite::{Aggregate, Group};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GroupResult {
    pub score: f64,
    pub max_score: f64,
    pub passed: usize,
    pub total: usize,
}

pub fn of_groups(groups: &BTreeMap<String, Group>, results: &[CaseResult]) -> BTreeMap<String, GroupResult> {
    let mut members = BTreeMap::<_, Vec<_>>::new();
    results.iter().for_each(|result| members.entry(result.group.as_ref()).or_default().push(result));
    let score = |(name, group): (&String, &Group)| {
        let cases = members.get(&Some(name)).map_or(&[][..], |cases| cases);
        let fractions = cases.iter().map(|case| case.fraction.unwrap_or(f64::from(u8::from(case.passed))));
        let fraction = match group.aggregate {
            Aggregate::All => fractions.fold(1.0, f64::min),
            Aggregate::Sum => fractions.sum::<f64>() / cases.len() as f64,
        };
        let (passed, total) = (cases.iter().filter(|case| case.passed).count(), cases.len());
        (name.clone(), GroupResult { score: group.score * fraction, max_score: group.score, passed, total })
    };
    groups.iter().map(score).collect()
}
