//! The HTTP endpoints for probes and metrics.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use super::metrics::Metrics;

const TIME_FOR_A_REQUEST: Duration = Duration::from_secs(10);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Route = fn(&str, &Metrics) -> Response<String>;

pub fn probe(path: &str, metrics: &Metrics) -> Response<String> {
    match path {
        "/readyz" if metrics.is_syncing() => plain(StatusCode::SERVICE_UNAVAILABLE),
        // One that waits for the lease is ready, or a rolling update would never end the old leader.
        "/healthz" | "/readyz" => plain(StatusCode::OK),
        _ => plain(StatusCode::NOT_FOUND),
    }
}

pub fn scrape(path: &str, metrics: &Metrics) -> Response<String> {
    if path != "/metrics" {
        return plain(StatusCode::NOT_FOUND);
    }
    let mut response = Response::new(metrics.text());
    let format = HeaderValue::from_static(OPEN_METRICS);
    response.headers_mut().insert(CONTENT_TYPE, format);
    response
}

fn plain(status: StatusCode) -> Response<String> {
    let mut response = Response::new(format!("{status}\n"));
    *response.status_mut() = status;
    response
}

/// Answers in the background, if an address is given. As in other controllers, `0` is none.
pub async fn serve(address: &Option<String>, metrics: &Arc<Metrics>, route: Route) -> Result<()> {
    if let Some(address) = address
        && address != "0"
    {
        let listener = bind(address).await;
        let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
        tracing::info!("listening on {}", listener.local_addr()?);
        tokio::spawn(accept(listener, metrics.clone(), route));
    }
    Ok(())
}

/// `:8080` is every address, of both IP versions if the machine has them.
async fn bind(address: &str) -> std::io::Result<TcpListener> {
    if !address.starts_with(':') {
        return TcpListener::bind(address).await;
    }
    match TcpListener::bind(format!("[::]{address}")).await {
        Err(_) => TcpListener::bind(format!("0.0.0.0{address}")).await,
        bound => bound,
    }
}

async fn accept(listener: TcpListener, metrics: Arc<Metrics>, route: Route) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // It is out of file descriptors, until a connection ends.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let metrics = metrics.clone();
        let answer = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(route(request.uri().path(), &metrics)))
        });
        let mut server = http1::Builder::new();
        let connection = server
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), answer);
        tokio::spawn(timeout(TIME_FOR_A_REQUEST, connection));
    }
}
