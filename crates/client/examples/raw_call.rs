//! Builds a client with limits of its own, and makes calls that have no method: it keeps a document.

use std::time::Duration;

use opennebula_client::{ClientBuilder, Element, Environment, Template};

/// Any number that no other program uses for its documents.
const DOCUMENT_TYPE: i32 = 7431;

/// Runs against the cloud that the environment names.
#[tokio::main]
pub async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let settings = Environment::new(|name| std::env::var(name).ok()).settings()?;
    let client = ClientBuilder::from(settings)
        .max_calls(2)
        .cache_lifetime(Duration::ZERO)
        .build()?
        .within(Duration::from_secs(60));

    let body = Template::new()
        .with("NAME", "example")
        .with("COLOR", "teal");
    let id = client
        .raw_write(
            "one.document.allocate",
            &[body.into(), DOCUMENT_TYPE.into()],
        )
        .await?;
    let id: i32 = id.parse()?;

    let answer = client.raw_read("one.document.info", &[id.into()]).await?;
    let document: Element = answer.parse()?;
    let color = document.field("TEMPLATE/COLOR").unwrap_or("of no color");
    println!("document {id} is {color}");

    client
        .raw_write("one.document.delete", &[id.into()])
        .await?;
    Ok(())
}
