//! Deleting a network, whoever made it.

use opennebula_client::{NetworkState, Object, Progress, kind};

use crate::framework::Operation;

/// Asks for its deletion, unless that has begun. The server refuses while the driver is still making it.
pub async fn start_deleting(
    op: &Operation<'_>,
    network: &Object<kind::Network>,
) -> opennebula_client::Result<()> {
    let is_made = |seen: Option<&Object<kind::Network>>| match seen.map(|it| it.state()) {
        Some(state @ NetworkState::LockCreate) => {
            Progress::Pending(format!("it is in state {state}"))
        }
        _ => Progress::Done(()),
    };
    match network.state() {
        NetworkState::LockDelete => return Ok(()),
        NetworkState::LockCreate => op.wait(network.id, "to be made", is_made).await?,
        _ => {}
    }
    op.delete(network.id).await
}
