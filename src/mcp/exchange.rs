//! One request of a client, and what passes between it and a server while that request is in progress.

#![expect(deprecated, reason = "clients of the older generation still log and sample")]

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use rmcp::{
    ErrorData, RoleServer, ServiceError,
    model::{
        ClientCapabilities, ClientRequest, ClientResult, LoggingLevel, ProgressNotificationParam, ServerRequest,
        ServerResult,
    },
    service::RequestContext,
};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio_util::sync::CancellationToken;

use super::Caller;
use crate::domains::mcp::{Aside, Line, Trouble, Upstream};

const PROGRESS_EVERY: Duration = Duration::from_secs(5);
const MOST_ASIDES: usize = 256;

pub struct Exchange {
    pub caller: Caller,
    pub context: RequestContext<RoleServer>,
    /// Cancelled when the client's connection ends, which rmcp does not always take for a cancellation.
    pub gone: CancellationToken,
    pub log_level: Option<LoggingLevel>,
    pub is_stateless: bool,
    /// How often the client has been told that its call is waiting.
    pub reminders: AtomicU32,
    pub _turn: OwnedSemaphorePermit,
}

impl Exchange {
    pub fn is_abandoned(&self) -> bool {
        self.context.ct.is_cancelled() || self.gone.is_cancelled()
    }

    pub async fn abandoned(&self) {
        self.gone.run_until_cancelled(self.context.ct.cancelled()).await;
    }

    /// Keeps a client that asked for progress informed. Never ends.
    pub async fn remind(&self) {
        while let Some(token) = self.context.meta.get_progress_token() {
            let progress = ProgressNotificationParam::new(token, self.reminders.fetch_add(1, Ordering::Relaxed).into());
            let _ = self.context.peer.notify_progress(progress.with_message("Waiting for a person to approve")).await;
            tokio::time::sleep(PROGRESS_EVERY).await;
        }
        std::future::pending().await
    }

    /// Runs `work`, and passes on whatever the server says over its line meanwhile.
    pub async fn relaying<F: Future>(&self, work: impl FnOnce(Line) -> F) -> F::Output {
        let (asides, mut heard) = mpsc::channel(MOST_ASIDES);
        let mut capabilities = ClientCapabilities::default();
        if let Some(own) = self.context.client_capabilities().filter(|_| self.is_stateless) {
            (capabilities.sampling, capabilities.elicitation) = (own.sampling, own.elicitation);
        }
        let caller = self.caller.actor.username.clone();
        let work = work(Line { caller, asides, capabilities, log_level: self.log_level, takes_questions: true });
        let done = CancellationToken::new();
        let work = async {
            let _done = done.drop_guard_ref();
            work.await
        };
        let relay = async {
            loop {
                tokio::select! {
                    biased;
                    Some(aside) = heard.recv() => self.pass_on(aside, &done).await,
                    () = done.cancelled() => break,
                }
            }
        };
        let relay = async {
            tokio::select! { () = relay => {}, () = self.abandoned() => {} }
        };
        tokio::join!(work, relay).0
    }

    async fn pass_on(&self, aside: Aside, done: &CancellationToken) {
        let peer = &self.context.peer;
        match aside {
            Aside::Progress(mut progress) => {
                let Some(token) = self.context.meta.get_progress_token() else { return };
                // Progress has to increase, also from where the wait left it.
                let waited = f64::from(self.reminders.load(Ordering::Relaxed));
                progress.progress_token = token;
                progress.progress += waited;
                progress.total = progress.total.map(|total| total + waited);
                let _ = peer.notify_progress(progress).await;
            }
            Aside::Log(log) => {
                if self.log_level.is_some_and(|least| log.level as u8 >= least as u8) {
                    let _ = peer.notify_logging_message(log).await;
                }
            }
            Aside::Question(question, answer) => {
                if let Some(answered) = done.run_until_cancelled(self.ask(*question)).await {
                    let _ = answer.send(answered);
                }
            }
        }
    }

    async fn ask(&self, question: ServerRequest) -> Result<ClientResult, ErrorData> {
        let can = self.context.client_capabilities().unwrap_or_default();
        let takes = match question.method() {
            "sampling/createMessage" => can.sampling.is_some(),
            "elicitation/create" => can.elicitation.is_some(),
            _ => false,
        };
        if !takes {
            return Err(ErrorData::invalid_request(format!("the client does not take {}", question.method()), None));
        }
        self.context.peer.send_request(question).await.map_err(|error| match error {
            ServiceError::McpError(refusal) => refusal,
            other => ErrorData::internal_error(other.to_string(), None),
        })
    }

    /// Passes a read through, and cancels it if the client does.
    pub async fn forward(&self, upstream: &Arc<Upstream>, request: ClientRequest) -> Result<ServerResult, Trouble> {
        tokio::select! {
            answer = self.relaying(|line| upstream.request(request, Some(line))) => answer,
            () = self.abandoned() => Err(Trouble::Unanswered("the client cancelled its request".into())),
        }
    }
}
