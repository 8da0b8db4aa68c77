//! OneFlow, the HTTP API for services.

use crate::cloud::Cloud;
use crate::transport::{Request, Response};

pub fn handle(_cloud: &mut Cloud, _request: &Request) -> Response {
    Response::error(404)
}
