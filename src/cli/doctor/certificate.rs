//! When the gate's certificates expire.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Secret};
use x509_parser::pem::Pem;

use super::{Level, Report};
use crate::cli::{connection::ClusterSession, output::relative};

const CHECK: &str = "certificate";
/// The gate and cert-manager both renew a month ahead, so less than this means that renewal is stuck.
const SOON: SignedDuration = SignedDuration::from_hours(24 * 14);

/// The gate's own certificate expires with its authority. One that the operator supplies has its own date.
pub async fn check(
    report: &mut Report,
    session: &ClusterSession,
    authorities: Option<Vec<u8>>,
    webhook: Option<Deployment>,
) {
    match authorities {
        Some(pem) => judge(report, "the registered authority", expiries(&pem).max(), Timestamp::now()),
        None => report.add(CHECK, Level::Skipped, "its expiry is read from the registration's caBundle"),
    }
    let containers = webhook.and_then(|webhook| webhook.spec?.template.spec).into_iter().flat_map(|pod| pod.containers);
    let mut arguments = containers.filter_map(|container| container.args).flatten();
    if let Some(name) = arguments.find_map(|argument| argument.strip_prefix("--tls-secret=").map(String::from))
        && let Some(secret) = report.get::<Secret>(CHECK, session.in_gate_namespace(), &name).await
    {
        let expiry = secret.data.and_then(|data| expiries(&data.get("tls.crt")?.0).min());
        judge(report, &format!("tls.crt in Secret {name}"), expiry, Timestamp::now());
    }
}

fn expiries(pem: &[u8]) -> impl Iterator<Item = Timestamp> {
    Pem::iter_from_buffer(pem)
        .map_while(Result::ok)
        .filter_map(|block| Timestamp::from_second(block.parse_x509().ok()?.validity().not_after.timestamp()).ok())
}

fn judge(report: &mut Report, what: &str, expiry: Option<Timestamp>, now: Timestamp) {
    let (level, state) = match expiry {
        None => (Level::Failed, "is not a PEM certificate".into()),
        Some(end) if end <= now => (Level::Failed, format!("expired {}", relative(end))),
        Some(end) if end <= now + SOON => {
            (Level::Warning, format!("expires {} and has not been renewed", relative(end)))
        }
        Some(end) => (Level::Ok, format!("expires {}", relative(end))),
    };
    report.add(CHECK, level, format!("{what} {state}"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_warns_before_it_fails() {
        let mut params = rcgen::CertificateParams::default();
        params.not_after = rcgen::date_time_ymd(2030, 6, 30);
        let pem = params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem();
        let mut report = Report::default();
        for (pem, day) in [(&*pem, "06-01"), (&pem, "06-20"), (&pem, "07-01"), ("junk", "06-01")] {
            judge(&mut report, "it", expiries(pem.as_bytes()).max(), format!("2030-{day}T00:00Z").parse().unwrap());
        }
        let levels: Vec<_> = report.checks.iter().map(|check| check.level).collect();
        assert_eq!(levels, [Level::Ok, Level::Warning, Level::Failed, Level::Failed]);
    }
}
