//! A bounded first-come queue in front of the slots.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::{Error, Result, internal};

pub(crate) struct Queue {
    slots: Arc<Semaphore>,
    places: Semaphore,
}

/// The right to run one job.
pub struct Slot {
    permit: OwnedSemaphorePermit,
    pub(crate) caller: Arc<str>,
}

impl Queue {
    pub fn new(slots: usize, places: usize) -> Self {
        Self { slots: Arc::new(Semaphore::new(slots)), places: Semaphore::new(places) }
    }

    pub async fn wait(&self, caller: &str) -> Result<Slot> {
        if let Ok(permit) = self.slots.clone().try_acquire_owned() {
            return Ok(Slot { permit, caller: caller.into() });
        }
        let _place = self.places.try_acquire().map_err(|_| Error::Overloaded)?;
        Ok(Slot { permit: self.slots.clone().acquire_owned().await.map_err(internal)?, caller: caller.into() })
    }
}

impl Slot {
    /// Another slot, if one is idle and nobody is waiting.
    pub(crate) fn borrow_idle(&self) -> Option<Self> {
        self.permit
            .semaphore()
            .clone()
            .try_acquire_owned()
            .ok()
            .map(|permit| Self { permit, caller: self.caller.clone() })
    }
}

/// One for each core, so that a job is as fast on a full server as on an idle one, if memory allows.
pub(crate) fn slots_for_this_machine(memory_mb_each: u64) -> usize {
    let machine = rustix::system::sysinfo();
    let memory_mb = (machine.totalram * u64::from(machine.mem_unit)) >> 20;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    cores.min((memory_mb / memory_mb_each) as usize).max(1)
}
