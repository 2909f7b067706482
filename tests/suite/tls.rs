//! Who the HTTPS server answers.

use std::{net::SocketAddr, path::Path, sync::Arc};

use blastgate::tls;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::{ClientConfig, RootCertStore, pki_types::PrivateKeyDer};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

type Authority = CertifiedIssuer<'static, KeyPair>;

fn authority() -> Authority {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn issue(by: &Authority) -> (rcgen::Certificate, KeyPair) {
    let key = KeyPair::generate().unwrap();
    (CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, by).unwrap(), key)
}

async fn server(by: &Authority, client_ca: Option<&Path>) -> SocketAddr {
    let (certificate, key) = issue(by);
    let served = tls::certified(certificate.pem().as_bytes(), key.serialize_pem().as_bytes()).unwrap();
    let config = tls::server_config(move || served.clone(), client_ca).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(tls::serve(listener, config, axum::Router::new().fallback("served")));
    address
}

async fn get(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> std::io::Result<String> {
    stream.write_all(b"GET / HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n").await?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).await?;
    Ok(String::from_utf8_lossy(&answer).into_owned())
}

async fn get_securely(address: SocketAddr, trusting: &Authority, shown: Option<&Authority>) -> std::io::Result<String> {
    let mut roots = RootCertStore::empty();
    roots.add(trusting.der().clone()).unwrap();
    let config = ClientConfig::builder_with_provider(tls::provider()).with_safe_default_protocol_versions().unwrap();
    let config = config.with_root_certificates(roots);
    let config = match shown.map(issue) {
        None => config.with_no_client_auth(),
        Some((certificate, key)) => {
            let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
            config.with_client_auth_cert(vec![certificate.der().clone()], key).unwrap()
        }
    };
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
    get(connector.connect("localhost".try_into().unwrap(), TcpStream::connect(address).await?).await?).await
}

#[tokio::test]
async fn plain_text_gets_no_answer() {
    let ours = authority();
    let address = server(&ours, None).await;
    assert!(get_securely(address, &ours, None).await.unwrap().ends_with("served"));
    let plain = get(TcpStream::connect(address).await.unwrap()).await.unwrap_or_default();
    assert!(!plain.contains("HTTP"), "{plain}");
}

#[tokio::test]
async fn with_a_client_authority_only_its_clients_are_served() {
    let (ours, clients, file) = (authority(), authority(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, clients.pem()).unwrap();
    let address = server(&ours, Some(file.path())).await;
    assert!(get_securely(address, &ours, Some(&clients)).await.unwrap().ends_with("served"));
    for stranger in [None, Some(&ours)] {
        // The reset that follows the server's alert can overtake it.
        let refusal = get_securely(address, &ours, stranger).await.unwrap_err().to_string();
        assert!(["fatal alert", "reset", "Broken pipe"].iter().any(|sign| refusal.contains(sign)), "{refusal}");
    }
}
