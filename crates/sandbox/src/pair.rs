//! Two jobs in sandboxes of their own, each of which reads what the other prints.

use std::convert::Infallible;
use std::os::fd::OwnedFd;
use std::pin::pin;

use tokio::net::unix::pipe;

use crate::error::{Context, Result};
use crate::streams::shared_pipe;
use crate::{Collected, Exit, Job, Sandbox};

/// One process's standard input and output.
pub(crate) struct PipeEnds {
    pub stdin: OwnedFd,
    pub stdout: OwnedFd,
}

pub struct PairExit {
    pub leader: (Exit, Vec<Collected>),
    pub follower: (Exit, Vec<Collected>),
    /// The leader exited while the follower ran, and its exit ended the follower.
    pub was_stopped: bool,
}

/// Runs both jobs, which are joined by plain pipes. If the leader exits first, `stops_follower` says whether to kill the
/// other at once.
///
/// The server holds a copy of each end until its process has exited. So neither job sees the other's end before the
/// server has, which makes the order of their exits a fact, and neither dies of a closed pipe.
pub async fn run_pair(
    (leaders, leader): (Sandbox, Job),
    (followers, follower): (Sandbox, Job),
    stops_follower: impl Fn(&Exit) -> bool,
) -> Result<PairExit> {
    let ((leader_in, follower_out), (follower_in, leader_out)) = (shared_pipe()?, shared_pipe()?);
    let leader_ends = PipeEnds { stdin: leader_in, stdout: leader_out };
    let follower_ends = PipeEnds { stdin: follower_in, stdout: follower_out };
    // Both are prepared before either's clock starts.
    let (leader, follower) = tokio::try_join!(
        leaders.prepare_job(leader, Some(&leader_ends)),
        followers.prepare_job(follower, Some(&follower_ends))
    )?;
    let signaller = follower.signaller();
    let (mut leader, mut follower) = (pin!(leader.run()), pin!(follower.run()));
    tokio::select! {
        biased;
        leader = &mut leader => {
            let leader = leader?;
            let was_stopped = stops_follower(&leader.0);
            if was_stopped {
                signaller.signal(libc::SIGKILL).await;
                return Ok(PairExit { leader, follower: follower.await?, was_stopped });
            }
            Ok(PairExit { leader, follower: leader_ends.close_for(follower).await?, was_stopped })
        }
        follower = &mut follower => {
            Ok(PairExit { follower: follower?, leader: follower_ends.close_for(leader).await?, was_stopped: false })
        }
    }
}

impl PipeEnds {
    /// Ends the input of `other`, and discards its output until it has exited.
    async fn close_for<T>(self, other: impl Future<Output = Result<T>>) -> Result<T> {
        drop(self.stdout);
        let mut output = pipe::Receiver::from_owned_fd(self.stdin).context("watch a pipe")?;
        let discard = async {
            _ = tokio::io::copy(&mut output, &mut tokio::io::sink()).await;
            std::future::pending::<Infallible>().await
        };
        tokio::select! { exit = other => exit, never = discard => match never {} }
    }
}
