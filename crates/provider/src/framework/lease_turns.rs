//! The server cannot hold a NIC's address while the NIC is detached to be attached again, and gives
//! it to the next who asks for any. So those who release and those who ask take turns.

use tokio::sync::watch;

#[derive(Default)]
pub struct LeaseTurns(watch::Sender<Sides>);

/// How many are on each side.
#[derive(Clone, Copy, Default)]
struct Sides {
    releasing: usize,
    asking: usize,
}

/// Keeps the other side waiting for as long as it lives.
#[must_use]
pub struct LeaseTurn<'a>(&'a LeaseTurns, Sides);

impl LeaseTurns {
    /// For as long as an address is released and about to be asked for again.
    /// One who also asks for any meanwhile is on both sides, and so has the turn alone.
    pub async fn to_release(&self, also_asks: bool) -> LeaseTurn<'_> {
        let (releasing, asking) = (1, also_asks.into());
        self.join(Sides { releasing, asking }).await
    }

    /// For as long as a call that takes any free address is under way.
    pub async fn to_ask(&self) -> LeaseTurn<'_> {
        let (releasing, asking) = (0, 1);
        self.join(Sides { releasing, asking }).await
    }

    async fn join(&self, own: Sides) -> LeaseTurn<'_> {
        let mut changes = self.0.subscribe();
        let try_to_join = |all: &mut Sides| {
            let is_free = own.releasing * all.asking == 0 && own.asking * all.releasing == 0;
            if is_free {
                all.releasing += own.releasing;
                all.asking += own.asking;
            }
            is_free
        };
        while !self.0.send_if_modified(try_to_join) {
            // It fails only without a sender, and that is `self`.
            let _ = changes.changed().await;
        }
        LeaseTurn(self, own)
    }
}

impl Drop for LeaseTurn<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|all| {
            all.releasing -= self.1.releasing;
            all.asking -= self.1.asking;
        });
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
        let mut release = Box::pin(turns.to_release(false));
        drop(first);
        assert!((&mut release).now_or_never().is_none());
        drop(second);
        let release = release.now_or_never().unwrap();
        assert!(turns.to_release(false).now_or_never().is_some());
        assert!(turns.to_release(true).now_or_never().is_none());
        assert!(turns.to_ask().now_or_never().is_none());
        drop(release);
        assert!(turns.to_ask().now_or_never().is_some());
    }
}
