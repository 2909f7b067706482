//! Where a command reads the ledger from: a file, this machine's gate, or the controller's pod.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use tokio::time::timeout;
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::{
    cli::connection::{ClusterSession, Connection, api_error},
    k8s::names::{ARCHIVE_PATH, ARCHIVE_PORT, CONTROLLER_POD},
    ledger::{Reader, Scribe},
};

/// How long the controller may send nothing.
const PATIENCE: Duration = Duration::from_secs(30);

pub type Lines = Reader<Box<dyn BufRead + Send>>;

#[derive(clap::Args, Debug)]
pub struct Source {
    /// Read this copy of ledger.jsonl, or - for standard input, and need no cluster
    #[arg(short, long)]
    pub file: Option<PathBuf>,
}

/// A ledger that is ready to be read once.
pub struct Opened(Lines);

impl Source {
    pub async fn open(&self, connection: &Connection) -> anyhow::Result<Opened> {
        match &self.file {
            Some(path) if path.as_os_str() == "-" => Ok(Opened::new(io::stdin())),
            Some(path) => Ok(Opened::new(File::open(path).with_context(|| format!("cannot open {}", path.display()))?)),
            None if connection.local => Ok(Opened::new(connection.upkeep()?.ledger().await?.0)),
            None => Opened::archive(&connection.cluster().await?).await,
        }
    }

    /// Like `open`, but while the controller is away it makes do with the cluster's entries, and says so.
    pub async fn open_or_recent(&self, connection: &Connection) -> anyhow::Result<Opened> {
        if self.file.is_some() || connection.local {
            return self.open(connection).await;
        }
        let session = connection.cluster().await?;
        let away = match Opened::archive(&session).await {
            Ok(opened) => return Ok(opened),
            Err(error) => error,
        };
        let mut scribe = Scribe::default();
        let entries = session.records.entries.list().await.context("cannot read the ledger")?;
        entries.iter().for_each(|entry| scribe.entry(entry));
        eprintln!("warning: showing only the LedgerEntry objects still in the cluster: {away:#}");
        Ok(Opened::new(io::Cursor::new(scribe.take_unwritten())))
    }
}

impl Opened {
    pub(super) fn new(bytes: impl io::Read + Send + 'static) -> Self {
        Self(Reader::new(Box::new(BufReader::with_capacity(1 << 18, bytes))))
    }

    /// The file on the controller's volume, streamed through a port-forward.
    pub async fn archive(session: &ClusterSession) -> anyhow::Result<Self> {
        let response = timeout(PATIENCE, request(session)).await.unwrap_or_else(|_| Err(anyhow!("it did not answer")));
        let body = response.with_context(|| {
            format!("cannot reach the ledger file in pod {}/{CONTROLLER_POD}", session.gate_namespace)
        })?;
        let chunks = futures::stream::try_unfold(body, async |mut body| {
            let stalled = |_| io::Error::other("the controller stopped sending before the end of the file");
            let frame =
                timeout(PATIENCE, body.frame()).await.map_err(stalled)?.transpose().map_err(io::Error::other)?;
            io::Result::Ok(frame.map(|frame| (frame.into_data().unwrap_or_default(), body)))
        });
        Ok(Self::new(SyncIoBridge::new(StreamReader::new(Box::pin(chunks)))))
    }

    /// Runs `work`, which may block, on the lines. It is for `work` to mind damaged ones.
    pub fn read_with_damage<T>(mut self, work: impl FnOnce(&mut Lines) -> anyhow::Result<T>) -> anyhow::Result<T> {
        tokio::task::block_in_place(|| work(&mut self.0))
    }

    /// Runs `work` on the sound lines, and then fails if there were others.
    pub fn read<T>(self, work: impl FnOnce(&mut Lines) -> anyhow::Result<T>) -> anyhow::Result<T> {
        self.read_with_damage(|lines| {
            let result = work(lines)?;
            match lines.damage() {
                Some(damage) => {
                    bail!(
                        "the result is incomplete, because {damage}; `{} ledger verify` says more",
                        crate::cli::program()
                    )
                }
                None => Ok(result),
            }
        })
    }
}

async fn request(session: &ClusterSession) -> anyhow::Result<hyper::body::Incoming> {
    let pods = Api::<Pod>::namespaced(session.client.clone(), &session.gate_namespace);
    let mut forward = pods.portforward(CONTROLLER_POD, &[ARCHIVE_PORT]).await.map_err(api_error)?;
    let stream = forward.take_stream(ARCHIVE_PORT).context("the port-forward has no stream")?;
    let (mut sender, driver) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(async move {
        let _ = driver.await;
        forward.abort();
    });
    let get =
        http::Request::get(ARCHIVE_PATH).header(http::header::HOST, "localhost").body(Empty::<bytes::Bytes>::new())?;
    let (head, body) = sender.send_request(get).await?.into_parts();
    if !head.status.is_success() {
        let text = Limited::new(body, 1000).collect().await.map(|text| text.to_bytes()).unwrap_or_default();
        bail!("{}: {}", head.status, String::from_utf8_lossy(&text));
    }
    Ok(body)
}
