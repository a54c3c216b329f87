use std::sync::Arc;

use super::executable::Executable;
use super::{project, suite, verify};
use crate::answer::Answer;
use crate::error::{Result, internal};
use crate::executor::RunContext;
use crate::plan::Plan;
use crate::runtime::Runtime;

/// The runtimes of a job's `Targets`.
pub struct Runtimes {
    pub code: Arc<Runtime>,
    pub judges: [Option<Arc<Runtime>>; 2],
    pub layouts: Vec<Arc<Runtime>>,
}

pub async fn run(plan: Plan, runtimes: Runtimes, context: RunContext) -> Result<Answer> {
    let RunContext { slot, deadline, console, data } = context;
    let caller = Some(&*slot.caller);
    match plan {
        Plan::Run(program, stdin) => {
            Executable::new(program, runtimes.code).build_and_run(stdin, caller, console).await.map(Answer::Ran)
        }
        Plan::Check(program) => {
            let built = Executable::new(program, runtimes.code).compile(caller).await?;
            built.map(|(outcome, _)| Answer::Ran(outcome)).ok_or_else(|| internal("there is nothing to check with"))
        }
        Plan::Verify(plan) => verify::run(plan, runtimes.code, &slot.caller).await.map(Answer::Verified),
        Plan::Project(plan) => project::run(*plan, runtimes.code, &runtimes.layouts).await,
        Plan::Test(plan) => suite::run(*plan, runtimes, data, &slot, deadline).await.map(Answer::Tested),
    }
}
