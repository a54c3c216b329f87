//! A limited resource, and how much of it each address holds.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;

pub(super) struct Quota {
    pub total: u64,
    used: Mutex<Used>,
}

#[derive(Default)]
struct Used {
    by_all: u64,
    by_address: HashMap<IpAddr, u64>,
}

/// A share that is released when this is dropped.
pub(super) struct Reservation {
    quota: Arc<Quota>,
    /// `None` for a proxy, which speaks for many.
    address: Option<IpAddr>,
    amount: u64,
}

impl Quota {
    pub fn new(total: u64) -> Arc<Self> {
        Arc::new(Self { total, used: Mutex::default() })
    }

    pub fn reservation(self: &Arc<Self>, address: Option<IpAddr>) -> Reservation {
        Reservation { quota: self.clone(), address, amount: 0 }
    }

    pub fn used(&self) -> u64 {
        self.used.lock().by_all
    }
}

impl Reservation {
    /// False if there is no room, or if the address has half of the whole in its other shares.
    pub(super) fn grow_to(&mut self, amount: u64) -> bool {
        let (mut used, more) = (self.quota.used.lock(), amount.saturating_sub(self.amount));
        let own = self.address.and_then(|address| used.by_address.get(&address)).map_or(0, |own| own - self.amount);
        if used.by_all + more > self.quota.total || own * 2 >= self.quota.total {
            return false;
        }
        if let Some(address) = self.address.filter(|_| more > 0) {
            *used.by_address.entry(address).or_default() += more;
        }
        used.by_all += more;
        self.amount += more;
        true
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.amount == 0 {
            return;
        }
        let mut used = self.quota.used.lock();
        used.by_all -= self.amount;
        if let Some(address) = self.address
            && let Some(own) = used.by_address.get_mut(&address)
        {
            *own -= self.amount;
            if *own == 0 {
                used.by_address.remove(&address);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_address_leaves_room_for_another() {
        let (quota, [one, other]) = (Quota::new(100), [1, 2].map(|last| Some(IpAddr::from([192, 0, 2, last]))));
        let mut shares = [one, one, one, other, other].map(|address| quota.reservation(address));
        let grown: Vec<_> = shares.iter_mut().map(|reservation| reservation.grow_to(30)).collect();
        assert_eq!(grown, [true, true, false, true, false]);
        drop(shares);
        assert!(quota.reservation(one).grow_to(100) && quota.used.lock().by_address.is_empty());
    }
}
