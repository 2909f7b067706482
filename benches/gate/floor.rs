//! The least that a webhook can do: allow everything and, at `/record`, first create one small custom resource.

use std::{process::Command, sync::Arc};

use axum::{Router, body::Bytes, extract::DefaultBodyLimit, http::header::CONTENT_TYPE, routing::post};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde_json::{Value, json};

use crate::{
    cluster::{Caller, Cluster},
    load::Server,
    measure::{Process, free_address},
    objects,
};

/// The address, certificate and key, for the copy of this program that serves.
const SERVE: &str = "BENCH_FLOOR";
const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
const RECORDS: &str = "/apis/bench.example.com/v1/records";

fn uid(review: &[u8]) -> &str {
    let start = memchr::memmem::find(review, br#""uid":""#).unwrap() + 7;
    str::from_utf8(&review[start..start + 36]).unwrap()
}

fn allow(uid: &str) -> impl axum::response::IntoResponse + use<> {
    let review = r#""apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview""#;
    ([(CONTENT_TYPE, "application/json")], format!(r#"{{{review},"response":{{"uid":"{uid}","allowed":true}}}}"#))
}

/// In a process that `Floor::start` started, serves for ever.
pub async fn serve_if_asked() {
    let Ok(settings) = std::env::var(SERVE) else { return };
    let [address, certificate, key]: [String; 3] = serde_json::from_str(&settings).unwrap();
    let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
    let tls = rustls::ServerConfig::builder_with_provider(blastgate::tls::provider());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = tls.with_single_cert(chain, PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap()).unwrap();
    let admin = Caller(kube::Client::try_default().await.unwrap());
    let record = move |review: Bytes| async move {
        let name = uid(&review);
        let object = json!({"apiVersion": "bench.example.com/v1", "kind": "Record", "metadata": {"name": name}});
        admin.create(RECORDS, &object).await;
        allow(name)
    };
    let routes = Router::new()
        .route("/empty", post(|review: Bytes| async move { allow(uid(&review)) }))
        .route("/record", post(record))
        .layer(DefaultBodyLimit::disable());
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(tls));
    let listener = tokio::net::TcpListener::bind(address).await.unwrap();
    loop {
        let (socket, _) = listener.accept().await.unwrap();
        let (acceptor, service) = (acceptor.clone(), TowerToHyperService::new(routes.clone()));
        tokio::spawn(async move {
            socket.set_nodelay(true).ok()?;
            let stream = TokioIo::new(acceptor.accept(socket).await.ok()?);
            hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await.ok()
        });
    }
}

pub struct Floor {
    pub server: Server,
    _process: Process,
}

impl Floor {
    pub async fn start() -> Self {
        let (pair, address) = (rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap(), free_address());
        let settings = json!([address, pair.cert.pem(), pair.signing_key.serialize_pem()]).to_string();
        let mut process = Process(Command::new(std::env::current_exe().unwrap()).env(SERVE, settings).spawn().unwrap());
        let server = Server { pid: process.0.id(), address, path: "/empty".into(), authority: pair.cert.pem().into() };
        Self { server: server.started(&mut process).await, _process: process }
    }

    /// Has it record every write to a ConfigMap in `namespace`. Returns once it does.
    pub async fn register(&self, cluster: &Cluster, namespace: &str) {
        let (admin, definitions) = (&cluster.admin, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
        let definition = json!({"metadata": {"name": "records.bench.example.com"}, "spec": {
            "group": "bench.example.com", "scope": "Cluster", "names": {"kind": "Record", "plural": "records"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
        }});
        admin.create(definitions, &definition).await;
        let established = |definition: &Value| definition["status"]["conditions"][1]["status"] == "True";
        admin.wait(&format!("{definitions}/records.bench.example.com"), established).await;
        let Server { address, authority, .. } = &self.server;
        let webhook = json!({
            "name": "floor.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "NoneOnDryRun",
            "clientConfig": {"url": format!("https://{address}/record"), "caBundle": BASE64_STANDARD.encode(authority)},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["*"]}],
        });
        admin.create(WEBHOOKS, &json!({"metadata": {"name": "floor"}, "webhooks": [webhook]})).await;
        let probe = format!("/api/v1/namespaces/{namespace}/configmaps?dryRun=All");
        while admin.get(RECORDS).await["items"][0].is_null() {
            admin.create(&probe, &objects::config_map("probe", 100)).await;
        }
    }

    pub async fn unregister(self, cluster: &Cluster) {
        cluster.admin.delete(&format!("{WEBHOOKS}/floor")).await;
    }
}
