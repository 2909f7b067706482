//! Stands between the webhook and the API server. It can list a generated fleet in place of the real
//! objects, and can expire every watch. All else passes through.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::Request,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::sync::Notify;

use crate::{cluster::Cluster, fleet::namespace_name, stored};

const EXPIRED: &str = concat!(
    r#"{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410,"#,
    r#""message":"too old resource version"}}"#,
    "\n"
);

pub struct StandIn {
    pub address: String,
    real: kube::Client,
    /// How many namespaces the generated fleet has, if there is one.
    generated: Option<usize>,
    expire: Notify,
    /// Watches on the fleet's collections since the last expiry. Each follows a whole list.
    watches: AtomicUsize,
}

impl StandIn {
    pub async fn start(cluster: &Cluster, generated: Option<usize>) -> Arc<Self> {
        let file = Kubeconfig::read_from(cluster.state.join("webhook.kubeconfig")).unwrap();
        let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, real) = (listener.local_addr().unwrap().to_string(), config.try_into().unwrap());
        let this = Arc::new(Self { address, real, generated, expire: Notify::new(), watches: AtomicUsize::new(0) });
        let serving = this.clone();
        let routes = Router::new().fallback(move |request: Request| serving.clone().answer(request));
        tokio::spawn(axum::serve(listener, routes).into_future());
        this
    }

    /// Expires every watch, and returns once each collection has been listed again.
    pub async fn force_relist(&self) {
        self.watches.store(0, Ordering::SeqCst);
        self.expire.notify_waiters();
        while self.watches.load(Ordering::SeqCst) < stored::RESOURCES.len() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let uri = request.uri().clone();
        let query: HashMap<_, _> = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).collect();
        let (place, resource) = uri.path().rsplit_once('/').unwrap();
        let namespace = place.split_once("/namespaces/").map(|(_, namespace)| namespace);
        let of_fleet = stored::RESOURCES.contains(&resource) && namespace.is_none_or(|name| name.starts_with("fleet-"));
        let generated = self.generated.filter(|_| of_fleet);
        if !query.contains_key("watch") {
            let Some(namespaces) = generated else { return self.pass(request).await };
            let (limit, from) = (query["limit"].parse().unwrap(), query.get("continue").map_or("0-0", |from| from));
            return page(resource, namespace, namespaces, from, limit).into_response();
        }
        let events = match generated {
            Some(_) => stream::pending().boxed(),
            None => self.pass(request).await.into_body().into_data_stream().boxed(),
        };
        self.watches.fetch_add(of_fleet.into(), Ordering::SeqCst);
        let until_expired = events.take_until(async move { self.expire.notified().await });
        Body::from_stream(until_expired.chain(stream::iter([Ok(Bytes::from(EXPIRED))]))).into_response()
    }

    async fn pass(&self, request: Request) -> Response {
        let (mut head, body) = request.into_parts();
        head.headers.remove(http::header::HOST);
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let response = self.real.send(http::Request::from_parts(head, body.into())).await.unwrap();
        (response.status(), Body::new(response.into_body())).into_response()
    }
}

/// Up to `limit` objects. `from` holds a namespace's number, and how many of its objects have been sent.
fn page(resource: &str, only: Option<&str>, namespaces: usize, from: &str, limit: usize) -> String {
    let [first, sent] = <[&str; 2]>::from(from.split_once('-').unwrap()).map(|n| n.parse::<usize>().unwrap());
    let numbers = (first..namespaces).filter(|number| only.is_none_or(|name| name == namespace_name(*number)));
    let placed = |number| (0..).zip(stored::list(resource, number, namespaces)).map(move |(n, item)| (number, n, item));
    let mut rest = numbers.flat_map(placed).skip(sent);
    let items: Vec<_> = rest.by_ref().take(limit).map(|(.., item)| item).collect();
    let next = rest.next().map(|(number, n, _)| format!("{number}-{n}")).unwrap_or_default();
    format!(r#"{{"metadata":{{"resourceVersion":"48151623","continue":"{next}"}},"items":[{}]}}"#, items.join(","))
}
