//! Posts one review over and over on kept-alive TLS connections, as an API server does.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::join_all;
use rustls::pki_types::{CertificateDer, ServerName, pem::PemObject};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::measure::{Process, cpu_time};

const CONNECTIONS: usize = 16;
/// After one more that warms up.
const TURNS: usize = 4;
const TURN: Duration = Duration::from_millis(400);

pub struct Server {
    pub pid: u32,
    pub address: String,
    pub path: String,
    pub authority: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    answered: u32,
    took: Duration,
    spent: Duration,
}

impl Cost {
    /// Microseconds of user and system time for each review.
    pub fn cpu(self) -> f64 {
        self.spent.as_secs_f64() * 1e6 / f64::from(self.answered)
    }

    pub fn per_second(self) -> f64 {
        f64::from(self.answered) / self.took.as_secs_f64()
    }
}

fn request(method: &str, path: &str, body: &str) -> Vec<u8> {
    let headers = format!("Host: gate\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
    format!("{method} {path} HTTP/1.1\r\n{headers}\r\n\r\n{body}").into_bytes()
}

type Connection = BufReader<tokio_rustls::client::TlsStream<tokio::net::TcpStream>>;

async fn exchange(connection: &mut Connection, request: &[u8]) -> Vec<u8> {
    connection.write_all(request).await.unwrap();
    connection.flush().await.unwrap();
    let (mut line, mut length) = (String::new(), 0);
    connection.read_line(&mut line).await.unwrap();
    assert!(line.starts_with("HTTP/1.1 20"), "{line}");
    while line != "\r\n" {
        line.clear();
        connection.read_line(&mut line).await.unwrap();
        length =
            line.to_lowercase().strip_prefix("content-length:").map_or(length, |value| value.trim().parse().unwrap());
    }
    let mut body = vec![0; length];
    connection.read_exact(&mut body).await.unwrap();
    body
}

impl Server {
    async fn connect(&self) -> Connection {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&self.authority).flatten());
        let config = rustls::ClientConfig::builder_with_provider(blastgate::tls::provider());
        let config =
            config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
        let socket = tokio::net::TcpStream::connect(&self.address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let name = ServerName::try_from("127.0.0.1").unwrap();
        BufReader::new(tokio_rustls::TlsConnector::from(Arc::new(config)).connect(name, socket).await.unwrap())
    }

    /// Waits until it listens.
    pub async fn started(self, process: &mut Process) -> Self {
        while tokio::net::TcpStream::connect(&self.address).await.is_err() {
            assert!(process.0.try_wait().unwrap().is_none(), "a server exited at its start");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self
    }

    pub async fn send(&self, method: &str, path: &str, body: &str) -> Vec<u8> {
        exchange(&mut self.connect().await, &request(method, path, body)).await
    }

    /// The response in its answer to one review.
    pub async fn ask(&self, review: &Value) -> Value {
        serde_json::from_slice::<Value>(&self.send("POST", &self.path, &review.to_string()).await).unwrap()["response"]
            .take()
    }
}

/// One server under load, and what it has done so far.
struct Load {
    pid: u32,
    connections: Vec<Connection>,
    request: Vec<u8>,
    expected: Vec<u8>,
    cost: Cost,
}

impl Load {
    async fn drive(&mut self) {
        let (started, before, request, expected) = (Instant::now(), cpu_time(self.pid), &self.request, &self.expected);
        let each = self.connections.iter_mut().map(async |connection| {
            let mut answered = 0;
            while started.elapsed() < TURN {
                assert!(exchange(connection, request).await == *expected, "the answer changed under load");
                answered += 1;
            }
            answered
        });
        self.cost.answered += join_all(each).await.into_iter().sum::<u32>();
        self.cost.took += started.elapsed();
        self.cost.spent += cpu_time(self.pid) - before;
    }
}

/// The servers take turns, so that whatever else the machine does falls on them alike.
pub async fn compare<const N: usize>(servers: [&Server; N], review: &Value) -> [Cost; N] {
    let mut loads = Vec::new();
    for server in servers {
        let mut connections = join_all((0..CONNECTIONS).map(|_| server.connect())).await;
        let request = request("POST", &server.path, &review.to_string());
        let expected = exchange(&mut connections[0], &request).await;
        let mut load = Load { pid: server.pid, connections, request, expected, cost: Cost::default() };
        load.drive().await;
        loads.push(Load { cost: Cost::default(), ..load });
    }
    for turn in 0..TURNS * N {
        loads[turn % N].drive().await;
    }
    std::array::from_fn(|n| loads[n].cost)
}
