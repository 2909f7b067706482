//! `opa run --server` as the same webhook: the default policy, behind an assessment written in Rego.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::{
    load::Server,
    measure::{Process, free_address},
};

/// Each comparison meets OPA at its best: it can read cached objects quickly, or keep them small.
#[derive(PartialEq)]
pub enum Tuning {
    Speed,
    Size,
}

pub struct Opa {
    pub server: Server,
    _process: Process,
    _files: tempfile::TempDir,
}

impl Opa {
    /// `cached` is `data.kubernetes`: objects by resource, namespace and name, as kube-mgmt keeps them.
    pub async fn start(cached: Value, tuning: Tuning) -> Self {
        let files = tempfile::tempdir().unwrap();
        let write = |name: &str, content: String| {
            let path = files.path().join(name);
            std::fs::write(&path, content).unwrap();
            path
        };
        let pair = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let data =
            serde_json::json!({"kubernetes": cached, "settings": blastgate::gate::Settings::default().policy_data()});
        let address = free_address();
        let process = Command::new("opa")
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .args([
                "run",
                "--server",
                "--log-level=error",
                "--skip-version-check",
                "--ignore=*_test.rego",
                "--addr",
                &address,
            ])
            .args((tuning == Tuning::Speed).then_some("--optimize-store-for-read-speed"))
            .arg("--tls-cert-file")
            .arg(write("tls.crt", pair.cert.pem()))
            .arg("--tls-private-key-file")
            .arg(write("tls.key", pair.signing_key.serialize_pem()))
            .args(["policy", "benches/gate/admission.rego"])
            .arg(write("data.json", data.to_string()))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let server = Server {
            pid: process.id(),
            address,
            path: "/v0/data/admission/review".into(),
            authority: pair.cert.pem().into(),
        };
        let mut process = Process(process);
        Self { server: server.started(&mut process).await, _process: process, _files: files }
    }
}
