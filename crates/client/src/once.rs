//! Writes that happen exactly once, even if a reply is lost.

use std::time::Duration;

use crate::{Client, Error, Result, call::retry_pauses};

/// The pause before the second look for a write whose reply was lost, and between the later ones.
const FIRST_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// The time for one last look when the work was cancelled or timed out.
pub(crate) const LAST_PROBE: Duration = Duration::from_millis(500);
/// How often a write is sent in all, if its reply is lost each time.
const MAX_SENDS: usize = 5;

impl Client {
    /// Makes a write happen exactly once. If its reply is lost, `probe` says whether it happened,
    /// by finding its result, and only if it did not is it sent again. The call may still be on its
    /// way, so the probe is repeated for as long as [`late_call_limit`](Self::late_call_limit).
    ///
    /// The probe should read through the handle that it is given, which lasts a moment beyond
    /// cancellation so that what was made is not forgotten.
    pub async fn once<T, W, P>(
        &self,
        mut write: impl FnMut() -> W,
        mut probe: impl FnMut(Client) -> P,
    ) -> Result<T>
    where
        W: Future<Output = Result<T>>,
        P: Future<Output = Result<Option<T>>>,
    {
        let client = self.started();
        let mut pauses = retry_pauses().take(MAX_SENDS - 1);
        let mut repeated = false;
        loop {
            let lost = match write().await {
                Err(error) if error.is_outcome_unknown() => error,
                // A repeat is refused if the first one has arrived after all.
                Err(refusal) if repeated => {
                    return client
                        .probe_fresh(&mut probe)
                        .await
                        .ok()
                        .flatten()
                        .ok_or(refusal);
                }
                settled => return settled,
            };
            tracing::warn!("{lost}; finding out which");
            for pause in probe_pauses(self.late_call_limit()) {
                let in_time = client.sleep(pause).await.is_ok();
                match client.probe_fresh(&mut probe).await {
                    Ok(Some(found)) => return Ok(found),
                    Ok(None) if in_time => {}
                    Ok(None)
                    | Err(Error::Cancelled | Error::TimedOut { .. } | Error::Unreachable { .. }) => {
                        return Err(lost);
                    }
                    Err(error) => return Err(error),
                }
            }
            client.sleep(pauses.next().ok_or(lost)?).await?;
            repeated = true;
        }
    }

    /// How long after its reply was lost a write is still expected to arrive.
    pub fn late_call_limit(&self) -> Duration {
        self.shared.tuning.late_call_limit
    }

    /// Runs a probe on fresh data, briefly even if this handle's time is over.
    async fn probe_fresh<T, P>(&self, probe: &mut impl FnMut(Client) -> P) -> Result<Option<T>>
    where
        P: Future<Output = Result<Option<T>>>,
    {
        self.shared.invalidate_caches();
        match probe(self.clone()).await {
            Err(Error::Cancelled | Error::TimedOut { .. }) => {}
            found => return found,
        }
        probe(self.scoped(LAST_PROBE, crate::CancellationToken::new())).await
    }
}

/// Growing pauses that start with none, and add up to `limit`.
fn probe_pauses(limit: Duration) -> impl Iterator<Item = Duration> {
    let mut waited = Duration::ZERO;
    let later = std::iter::from_fn(move || {
        let pause = waited.clamp(FIRST_PAUSE, LONGEST_PAUSE).min(limit - waited);
        waited += pause;
        Some(pause).filter(|pause| !pause.is_zero())
    });
    std::iter::once(Duration::ZERO).chain(later)
}
