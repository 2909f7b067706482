//! What the browser calls. Every call is a POST of JSON, since only then does a browser always name its origin.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::{Context, bail, ensure};
use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, Path, State},
    http::{HeaderMap, StatusCode, header},
    middleware,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    Backend,
    access::{self, Access},
    assets,
    board::Board,
    controls::{FreezeForm, GrantForm},
    detail::Detail,
    history::Query,
    undo::UndoDesk,
};
use crate::{
    engine::undo::{Selection, Undoer},
    gate::{Choice, RunCommand, text::inert},
};

const LARGEST_CALL: usize = 1 << 20;
const LONGEST_TEXT: usize = 4000;
/// Time alone ends freezes, grants and runs, so a browser looks again this often.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub struct Page {
    backend: Backend,
    board: Board,
    pub undo: UndoDesk,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Decided {
    name: String,
    choice: Choice,
    reason: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ToUndo {
    Run(String),
    Entry(String),
}

fn read<T: DeserializeOwned>(body: &[u8]) -> anyhow::Result<T> {
    serde_json::from_slice(body).context("cannot read the call")
}

fn name(body: &[u8]) -> anyhow::Result<String> {
    let Named { name } = read(body)?;
    ensure!(!name.is_empty(), "the call names nothing");
    Ok(name)
}

impl Page {
    pub fn start(backend: Backend) -> Self {
        let board = Board::start(&backend.records);
        let undoer = Undoer { records: backend.records.clone(), reversers: backend.reversers.clone() };
        Self { undo: UndoDesk::new(undoer, board.pulse.clone()), backend, board }
    }

    async fn answer(&self, call: &str, body: &[u8]) -> anyhow::Result<Value> {
        let (board, now) = (&self.board, Timestamp::now());
        Ok(match call {
            "pulse" => self.pulse(read(body)?).await,
            "queue" => json!(board.queue(&read::<BTreeSet<String>>(body)?)),
            "detail" => {
                let mut detail = Detail::load(&self.backend.records, &name(body)?).await?;
                detail.held = board.holding(&detail, now);
                json!(detail)
            }
            "ledger" => {
                let query: Query = read(body)?;
                query.check()?;
                json!(board.entries.read(|entries| query.run(entries.values(), now)))
            }
            "runs" => json!(board.run_list(now)),
            "controls" => board.controls(now),
            "undo-plan" => {
                let selection = match read(body)? {
                    ToUndo::Run(id) => Selection::Run(id),
                    ToUndo::Entry(name) => Selection::Entries(vec![name]),
                };
                self.undo.plan(&selection).await?
            }
            "undo-progress" => self.undo.progress(read(body)?)?,
            _ => self.act(call, body, now).await.map(|()| Value::Null)?,
        })
    }

    async fn act(&self, call: &str, body: &[u8], now: Timestamp) -> anyhow::Result<()> {
        let person = &self.backend.person;
        match call {
            "decide" => {
                let Decided { name, choice, reason } = read(body)?;
                person.decide(&name, choice, Some(reason.trim()).filter(|reason| !reason.is_empty())).await.map(drop)
            }
            "resume" => {
                // Resuming a run that is going would hand the agent fresh meters.
                let run = self.backend.records.runs.get(&name(body)?).await?;
                let run = run.filter(|run| run.status.stopped.is_some()).context("this run is no longer stopped")?;
                person.command(&run.spec.agent, RunCommand::Resume).await.map(drop)
            }
            "freeze" => person.freeze(read::<FreezeForm>(body)?.spec(now)?).await.map(drop),
            "unfreeze" => person.unfreeze(&name(body)?).await,
            "grant" => person.grant(read::<GrantForm>(body)?.spec(now)?).await.map(drop),
            "revoke" => person.revoke(&name(body)?).await,
            "undo-start" => self.undo.start(read(body)?),
            "undo-stop" => read(body).map(|id| self.undo.stop(id)),
            _ => bail!("there is no call {call:?}"),
        }
    }

    /// Answers once anything has changed since the beat that the browser has `seen`.
    async fn pulse(&self, seen: Option<u64>) -> Value {
        let mut beats = self.board.pulse.subscribe();
        drop(tokio::time::timeout(LONGEST_WAIT, beats.wait_for(|beat| Some(*beat) != seen)).await);
        let beat = *beats.borrow();
        let Backend { place, username, .. } = &self.backend;
        json!({"beat": beat, "place": place, "username": username, "counts": self.board.counts(Timestamp::now())})
    }
}

/// Text nodes keep markup out, but not characters that reorder or hide what a person reads.
fn disarmed(value: Value) -> Value {
    let safe = |text: String| inert(&text, LONGEST_TEXT).into_owned();
    match value {
        Value::String(text) => safe(text).into(),
        Value::Array(items) => items.into_iter().map(disarmed).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (safe(key), disarmed(value))).collect(),
        other => other,
    }
}

fn respond(answer: anyhow::Result<Value>) -> Response {
    match answer {
        Ok(value) => ([(header::CONTENT_TYPE, "application/json")], disarmed(value).to_string()).into_response(),
        Err(error) => {
            (StatusCode::UNPROCESSABLE_ENTITY, inert(&format!("{error:#}"), LONGEST_TEXT).into_owned()).into_response()
        }
    }
}

async fn call(State(page): State<Arc<Page>>, Path(call): Path<String>, body: Bytes) -> Response {
    respond(page.answer(&call, &body).await)
}

async fn enter(State(access): State<Arc<Access>>, headers: HeaderMap) -> Response {
    match access.enter(&headers).transpose() {
        Some(token) => respond(token.map(Value::from)),
        None => (StatusCode::UNAUTHORIZED, "this link has been used, or is from an earlier start").into_response(),
    }
}

pub fn routes(page: Arc<Page>, access: Arc<Access>) -> Router {
    Router::new()
        .route(access::ENTRANCE, post(enter).with_state(access.clone()))
        .route("/api/{call}", post(call).with_state(page))
        .fallback(get(assets::serve))
        .layer(DefaultBodyLimit::max(LARGEST_CALL))
        .layer(middleware::from_fn_with_state(access, access::guard))
}
