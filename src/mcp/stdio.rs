//! One client, on standard input and output.

use std::sync::Arc;

use rmcp::{
    service::{ServerInitializeError, serve_server},
    transport::{async_rw::AsyncRwTransport, stdio_pipes},
};
use tokio_util::sync::CancellationToken;

use super::{
    Caller, Gateway, LARGEST_MESSAGE,
    session::{Client, Session},
};
use crate::domains::mcp::Tap;

/// Serves until the client closes its end.
pub async fn stdio(gateway: Arc<Gateway>, caller: Caller) -> anyhow::Result<()> {
    let ((input, output), gone) = (stdio_pipes(), CancellationToken::new());
    let transport = AsyncRwTransport::new_server(input, output).with_max_line_length(LARGEST_MESSAGE);
    let session = Session::new(gateway, Some(Client { caller, gone: gone.clone() }));
    match serve_server(session, Tap(transport, gone)).await {
        Ok(running) => drop(running.waiting().await?),
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}
