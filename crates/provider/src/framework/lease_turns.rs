//! The server cannot hold a NIC's address while the NIC is detached to be attached again, and gives
//! it to the next who asks for any. So those who release and those who ask take turns.

use tokio::sync::watch;

/// How many are releasing if it is positive, and how many are asking if it is negative.
#[derive(Default)]
pub struct LeaseTurns(watch::Sender<isize>);

/// Keeps the other side waiting for as long as it lives.
#[must_use]
pub struct LeaseTurn<'a>(&'a LeaseTurns, isize);

impl LeaseTurns {
    /// For as long as an address is released and about to be asked for again.
    pub async fn to_release(&self) -> LeaseTurn<'_> {
        self.join(1).await
    }

    /// For as long as a call that takes any free address is under way.
    pub async fn to_ask(&self) -> LeaseTurn<'_> {
        self.join(-1).await
    }

    async fn join(&self, side: isize) -> LeaseTurn<'_> {
        let mut changes = self.0.subscribe();
        let try_to_join = |count: &mut isize| {
            let is_free = count.signum() != -side;
            if is_free {
                *count += side;
            }
            is_free
        };
        while !self.0.send_if_modified(try_to_join) {
            // It fails only without a sender, and that is `self`.
            let _ = changes.changed().await;
        }
        LeaseTurn(self, side)
    }
}

impl Drop for LeaseTurn<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|count| *count -= self.1);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn each_side_shares_its_turn_and_keeps_the_other_out() {
        let turns = LeaseTurns::default();
        let [first, second] = [(); 2].map(|()| turns.to_ask().now_or_never().unwrap());
        let mut release = Box::pin(turns.to_release());
        drop(first);
        assert!((&mut release).now_or_never().is_none());
        drop(second);
        let release = release.now_or_never().unwrap();
        assert!(turns.to_release().now_or_never().is_some());
        assert!(turns.to_ask().now_or_never().is_none());
        drop(release);
        assert!(turns.to_ask().now_or_never().is_some());
    }
}
