//! HTTPS, with whichever certificate is current.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Context;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto::Builder,
    service::TowerToHyperService,
};
use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier},
    sign::CertifiedKey,
};
use tokio::net::TcpListener;

use super::provider;

const HANDSHAKE: Duration = Duration::from_secs(5);
/// Longer than the API server keeps an idle connection, so that it never sends on one that is closing.
const IDLE: Duration = Duration::from_secs(120);

pub fn certified(chain: &[u8], key: &[u8]) -> anyhow::Result<Arc<CertifiedKey>> {
    let chain =
        CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>().context("the certificate is not PEM")?;
    let key = PrivateKeyDer::from_pem_slice(key).context("the private key is not PEM")?;
    Ok(Arc::new(CertifiedKey::from_der(chain, key, &provider()).context("the certificate and its key do not match")?))
}

struct CurrentCertificate(Box<dyn Fn() -> Arc<CertifiedKey> + Send + Sync>);

impl std::fmt::Debug for CurrentCertificate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("CurrentCertificate")
    }
}

impl ResolvesServerCert for CurrentCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0())
    }
}

pub fn server_config(
    current: impl Fn() -> Arc<CertifiedKey> + Send + Sync + 'static,
    client_ca: Option<&Path>,
) -> anyhow::Result<ServerConfig> {
    let clients = match client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(path) => {
            let unusable = || format!("{} holds no usable client authority", path.display());
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(CertificateDer::pem_file_iter(path).with_context(unusable)?.flatten());
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build().with_context(unusable)?
        }
    };
    let config = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(config.with_client_cert_verifier(clients).with_cert_resolver(Arc::new(CurrentCertificate(Box::new(current)))))
}

pub async fn serve(listener: TcpListener, tls: ServerConfig, routes: axum::Router) -> anyhow::Result<()> {
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(tls));
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Out of file descriptors, most likely, and some will be freed.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let (acceptor, service) = (acceptor.clone(), TowerToHyperService::new(routes.clone()));
        tokio::spawn(async move {
            socket.set_nodelay(true).ok()?;
            let stream = tokio::time::timeout(HANDSHAKE, acceptor.accept(socket)).await.ok()?.ok()?;
            let mut http = Builder::new(TokioExecutor::new()).http1_only();
            http.http1().timer(TokioTimer::new()).header_read_timeout(IDLE);
            http.serve_connection(TokioIo::new(stream), service).await.ok()
        });
    }
}
