//! Changes to lists and resources, on their way to one client.

use rmcp::model::ServerNotification;
use tokio::sync::broadcast::{Receiver, error::RecvError};

pub struct News {
    receiver: Receiver<ServerNotification>,
    owed: Vec<ServerNotification>,
}

impl News {
    pub fn new(receiver: Receiver<ServerNotification>) -> Self {
        Self { receiver, owed: Vec::new() }
    }

    pub async fn next(&mut self) -> Option<ServerNotification> {
        while self.owed.is_empty() {
            match self.receiver.recv().await {
                Ok(news) => return Some(news),
                // Any list may have changed in what was missed.
                Err(RecvError::Lagged(_)) => self.owed = crate::domains::mcp::every_list_changed().into(),
                Err(RecvError::Closed) => return None,
            }
        }
        self.owed.pop()
    }
}
