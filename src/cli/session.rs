//! The gate that a command works on: a cluster's, or this machine's.

use std::sync::Arc;

use super::connection::{ClusterSession, Connection};
use crate::{
    domains::kubernetes::Rewinder,
    engine::{Records, undo::Reverser},
    gate::{Approval, Choice, Settings, Via},
    host::Replayable,
    local::{Home, Upkeep, User},
    store::{cluster::Requests, person::Person},
};

/// The domains that this machine's gate acts in.
#[derive(Clone, Copy, Debug)]
pub struct Hosting {
    pub replayable: fn(&Home) -> Vec<Arc<dyn Replayable>>,
    pub reversers: fn(&Home) -> Vec<Arc<dyn Reverser>>,
    /// Those that can also take back entries in a cluster's records.
    pub cluster_reversers: fn(&Records) -> Vec<Arc<dyn Reverser>>,
}

impl Default for Hosting {
    fn default() -> Self {
        Self { replayable: |_| Vec::new(), reversers: |_| Vec::new(), cluster_reversers: |_| Vec::new() }
    }
}

pub enum Place {
    Cluster(Box<ClusterSession>),
    Laptop { upkeep: Arc<Upkeep>, username: String },
}

pub struct Session {
    pub records: Records,
    pub person: Arc<dyn Person>,
    pub reversers: Vec<Arc<dyn Reverser>>,
    pub place: Place,
}

impl Connection {
    pub async fn open(&self) -> anyhow::Result<Session> {
        self.open_via(Via::Cli).await
    }

    /// `via` is how the person's decisions are said to have come.
    pub async fn open_via(&self, via: Via) -> anyhow::Result<Session> {
        if !self.local {
            let mut session = Session::in_cluster(self.cluster().await?, via);
            session.reversers.extend((self.hosting.cluster_reversers)(&session.records));
            return Ok(session);
        }
        let upkeep = Arc::new(self.upkeep()?);
        upkeep.settle().await?;
        let user = User::new(upkeep.clone(), via)?;
        Ok(Session {
            records: user.records.clone(),
            reversers: (self.hosting.reversers)(&upkeep.home),
            place: Place::Laptop { upkeep, username: user.username.clone() },
            person: Arc::new(user),
        })
    }

    pub fn upkeep(&self) -> anyhow::Result<Upkeep> {
        anyhow::ensure!(self.local, "this command is for the gate on this machine: add --local");
        anyhow::ensure!(
            self.kubeconfig.is_none() && self.context.is_none(),
            "--local (or BLASTGATE_LOCAL) uses no cluster, so it cannot go with --kubeconfig or --context"
        );
        let home = Home::open(None)?;
        home.adopt();
        let replayable = (self.hosting.replayable)(&home);
        Upkeep::start(home, &replayable)
    }
}

impl Session {
    pub fn in_cluster(cluster: ClusterSession, via: Via) -> Self {
        Self {
            records: cluster.records.clone(),
            person: Arc::new(Requests::new(cluster.client.clone(), via)),
            reversers: vec![Arc::new(Rewinder::new(cluster.client.clone()))],
            place: Place::Cluster(Box::new(cluster)),
        }
    }

    pub fn is_local(&self) -> bool {
        matches!(self.place, Place::Laptop { .. })
    }

    pub async fn settings(&self) -> anyhow::Result<Settings> {
        match &self.place {
            Place::Cluster(cluster) => cluster.settings().await,
            Place::Laptop { upkeep, .. } => upkeep.home.settings(),
        }
    }
}

/// The requests that have neither started nor been refused, soonest to expire first.
pub async fn waiting(records: &Records) -> anyhow::Result<Vec<Approval>> {
    let mut open = records.approvals.list_where("status.phase", "Pending").await?;
    // The phase lags behind the decisions while the controller is away.
    open.retain(|request| request.spec.decisions.iter().all(|made| made.decision == Choice::Approved));
    open.sort_by_key(|request| request.spec.expires_at);
    Ok(open)
}
