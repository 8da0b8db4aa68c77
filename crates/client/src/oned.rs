//! One attempt at a call to oned, and what its reply means.

use base64::prelude::{BASE64_STANDARD, Engine};
use quick_xml::escape::partial_escape;
use reqwest::header::CONTENT_TYPE;
use tokio::time::Instant;

use crate::{
    Error, Result,
    attempt::AttemptError,
    http::{Endpoint, Reply},
    rpc::{self, Params},
    shared::Shared,
};

impl Shared {
    pub(crate) fn request(&self, method: &str, params: impl Params) -> Result<String> {
        let session = self.settings.credentials.session();
        if crate::template::check_characters(&session).is_err() {
            return Err(Error::Invalid(
                "the username or password holds a control character or an emoji, which OpenNebula cannot take".to_owned(),
            ));
        }
        rpc::request(method, (session, params))
    }

    /// Sends a read to oned once.
    pub(crate) async fn read_once(
        &self,
        method: &str,
        params: impl Params,
    ) -> Result<String, AttemptError> {
        self.attempt(
            method,
            self.request(method, params).map_err(AttemptError::Final)?,
        )
        .await
    }

    pub(crate) async fn attempt(&self, method: &str, body: String) -> Result<String, AttemptError> {
        let oned = self.oned().map_err(AttemptError::Final)?;
        let request = oned
            .http
            .post(oned.url.clone())
            .header(CONTENT_TYPE, "text/xml")
            .body(body);
        let start = Instant::now();
        let reply = oned.exchange(request).await?;
        tracing::debug!(
            "{method}: {} bytes in {:.1?}",
            reply.body.len(),
            start.elapsed()
        );
        check_is_rpc(oned, &reply)?;
        rpc::response(method, &reply.body).map_err(|error| match error {
            Error::BadReply { reason, .. } if !reply.body.contains("</methodResponse>") => {
                AttemptError::Lost(reason)
            }
            Error::BadReply { reason, .. } => AttemptError::Garbled(reason),
            Error::Refused { method, code, text } => {
                refusal(method, code, self.without_secrets(&text))
            }
            other => AttemptError::Final(other),
        })
    }

    /// A server's words, less any echo of our credentials.
    pub(crate) fn without_secrets(&self, text: &str) -> String {
        let session = self.settings.credentials.session();
        let forms = [
            BASE64_STANDARD.encode(&session),
            partial_escape(&session).into_owned(),
            session,
        ];
        forms.iter().fold(text.to_owned(), |text, form| {
            text.replace(form, "(credentials)")
        })
    }
}

/// Tells a refusal from the passing troubles of a highly available front-end, which share its code.
fn refusal(method: String, code: i32, text: String) -> AttemptError {
    const INTERNAL: i32 = 8192;
    const NO_LEADER: [&str; 3] = [
        "no leader found",
        "cluster in election mode",
        "cluster is replicating log",
    ];
    // A follower passes on what its XML-RPC library said when it could not hear from the leader.
    // A slave has one text for all that can go wrong with a call to its master.
    const LEADER_LOST: [&str; 5] = [
        "Could not connect to the federation master",
        "RPC call timed out",
        "RPC failed",
        "Unable to transport",
        "libcurl failed",
    ];
    if code == INTERNAL
        && text.starts_with("Cannot process request")
        && NO_LEADER.iter().any(|words| text.contains(words))
    {
        AttemptError::NotDelivered(text)
    } else if code == INTERNAL && LEADER_LOST.iter().any(|words| text.contains(words)) {
        AttemptError::Lost(text)
    } else {
        AttemptError::Final(Error::Refused { method, code, text })
    }
}

/// Explains a reply that comes from something other than oned.
fn check_is_rpc(oned: &Endpoint, Reply { status, body }: &Reply) -> Result<(), AttemptError> {
    let start = body
        .chars()
        .take(256)
        .collect::<String>()
        .to_ascii_lowercase();
    let is_page = start.contains("<html") || start.contains("<!doctype html");
    let is_xml = !is_page
        && start
            .trim_start_matches('\u{FEFF}')
            .trim_start()
            .starts_with('<');
    let what = if is_page {
        "a web page"
    } else {
        "something other than XML-RPC"
    };
    let advice = "`endpoint` must be oned's XML-RPC address, usually on port 2633 and ending in /RPC2, \
                  and not that of the web interface or OneFlow";
    match status {
        200 if is_xml => Ok(()),
        200 if body.is_empty() => Err(AttemptError::Lost("the reply was empty".to_owned())),
        401 | 403 | 407 => Err(AttemptError::Final(oned.unreachable(format!(
            "it answered HTTP {status}, which oned never does: a proxy refuses the request, or this is not oned; {advice}"
        )))),
        413 => Err(AttemptError::Final(oned.unreachable("a proxy refuses a request this large (HTTP 413)".to_owned()))),
        400..500 => Err(AttemptError::Final(oned.unreachable(format!("it answered HTTP {status}; {advice}")))),
        _ => Err(AttemptError::Garbled(format!("{} answered HTTP {status} with {what}; {advice}", oned.name()))),
    }
}
