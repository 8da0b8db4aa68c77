//! Putting something into a datastore that may be new.

use std::time::Duration;

use opennebula_client::{Client, DatastoreId, ImageId, Template};

use crate::{Error, ErrorKind, Result, conditions, create, wait};

/// A driver that fails to measure a datastore leaves no sign of that on it.
const FIRST_MONITORING: Duration = Duration::from_secs(120);

/// Makes an image exactly once, from a request that has a [`marker`](crate::marker).
pub async fn create_image(
    client: &Client,
    request: &Template,
    datastore: DatastoreId,
) -> Result<ImageId> {
    let allocate = || client.image_allocate(request, datastore);
    once_monitored(client, datastore, || {
        create::once_marked(client, request, allocate)
    })
    .await
}

/// Runs `store`. If that is refused for lack of space in a datastore that has not been measured yet,
/// waits for its first monitoring and runs `store` again.
pub async fn once_monitored<T, F>(
    client: &Client,
    datastore: DatastoreId,
    store: impl Fn() -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let lacks_space = |error: &Error| {
        let refusal = error.client_error();
        refusal.is_some_and(|it| it.says("Not enough space") || it.says("Not enough free space"))
    };
    match store().await {
        Err(error) if lacks_space(&error) => {}
        outcome => return outcome,
    }
    // It may have been measured since the refusal, so even one that is by now gets a second try.
    let (patient, goal) = (client.within(FIRST_MONITORING), "to be monitored");
    match wait::until(&patient, datastore, goal, conditions::datastore_monitored).await {
        Ok(_) => store().await,
        Err(error) if *error.kind() == ErrorKind::TimedOut => {
            Err(error.with_kind(ErrorKind::Failed))
        }
        Err(error) => Err(error),
    }
}
