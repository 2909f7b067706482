//! Serves the ledger file. It listens on the pod's loopback, so the right to port-forward is the right to read.

use std::{net::SocketAddr, path::PathBuf};

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use crate::{k8s::names::ARCHIVE_PATH, keeper::journal::Handle, ops};

pub async fn serve(address: SocketAddr, path: PathBuf, journal: Handle) -> anyhow::Result<()> {
    let routes = Router::new().route(ARCHIVE_PATH, get(download)).with_state((path, journal));
    Ok(axum::serve(ops::listen(address).await?, routes).await?)
}

async fn download(State((path, journal)): State<(PathBuf, Handle)>) -> Result<impl IntoResponse, (StatusCode, String)> {
    let failed = |error| (StatusCode::SERVICE_UNAVAILABLE, format!("cannot open {}: {error}", path.display()));
    let file = tokio::fs::File::open(&path).await.map_err(failed)?;
    // A line that is being written would read as cut off.
    let on_disk = journal.written.borrow().length.unwrap_or(u64::MAX);
    let length = file.metadata().await.map_err(failed)?.len().min(on_disk);
    let headers =
        [(header::CONTENT_TYPE, "application/jsonl".to_owned()), (header::CONTENT_LENGTH, length.to_string())];
    Ok((headers, Body::from_stream(ReaderStream::with_capacity(file.take(length), 1 << 18))))
}
