//! The domains behind `blastgate mcp`: files, Slack posts and an upstream server, each called over HTTP.

use serde_json::{Value, json};

use super::{Deed, SECRET, Subject, conforms, stored_in};
use crate::{
    cluster::support::Ran,
    hosted::posts,
    laptop::support::ran,
    mcp::{
        http::Session,
        site::{KEY, Process, SLACK_KEY, Site},
    },
    slack::server::{CHANNEL, LocalSlack, OTHER_CHANNEL},
};

/// What one of the gateway's domains makes of each deed.
trait Served: Sized {
    const KEY: &str = KEY;
    const REPLAYS: bool = true;

    /// In the site, a parked call is answered at once.
    fn prepare() -> (Self, Site);
    fn call(deed: Deed) -> (&'static str, Value);
    fn effects(&self, site: &Site, deed: Deed) -> usize;
    fn disturb(&self, _: &Site) {
        panic!("this domain cannot see its targets");
    }
}

struct Gateway<Domain> {
    session: Session,
    _process: Process,
    domain: Domain,
    site: Site,
}

impl<Domain: Served> Subject for Gateway<Domain> {
    const REPLAYS: bool = Domain::REPLAYS;

    fn start() -> Self {
        let (domain, site) = Domain::prepare();
        let (process, url) = site.listen();
        Self { session: Session::open(&url, Domain::KEY), _process: process, domain, site }
    }

    fn agent(&self) -> String {
        "mcp:agent".into()
    }

    fn attempt(&self, deed: Deed) -> String {
        let (tool, arguments) = Domain::call(deed);
        let (Ok(text) | Err(text)) = self.session.call(tool, arguments);
        text
    }

    fn effects(&self, deed: Deed) -> usize {
        self.domain.effects(&self.site, deed)
    }

    fn disturb(&self) {
        self.domain.disturb(&self.site);
    }

    fn person(&self, line: &str) -> Ran {
        ran(&mut self.site.command(&format!("--local {line}")))
    }

    fn records(&self) -> String {
        stored_in(&self.site.path("home"))
    }
}

mod files {
    use super::*;

    conforms!(Gateway<Files>: refusals, approvals, staleness, caps, undo);

    struct Files;

    impl Served for Files {
        fn prepare() -> (Self, Site) {
            let site = Site::unaccepted("hold: 1ms\nfilesystem: {scopes: {site: {path: site}}}");
            site.write("site/prod/list", "end\n");
            (Self, site)
        }

        fn call(deed: Deed) -> (&'static str, Value) {
            let add = |line: String| ("fs_edit", json!({"path": "prod/list", "old": "end", "new": line + "\nend"}));
            match deed {
                Deed::Routine(n) => ("fs_write", json!({"path": format!("notes/{n}"), "content": "note"})),
                Deed::Risky(n) => add(format!("item {n}")),
                Deed::Forbidden => ("fs_delete", json!({"path": "prod"})),
                Deed::Secret => add(format!("password={SECRET}")),
            }
        }

        fn effects(&self, site: &Site, deed: Deed) -> usize {
            let list = site.read("site/prod/list");
            match deed {
                Deed::Routine(n) => site.path(&format!("site/notes/{n}")).exists().into(),
                Deed::Risky(_) => list.matches("item").count(),
                Deed::Forbidden => list.is_empty().into(),
                Deed::Secret => list.matches(SECRET).count(),
            }
        }

        fn disturb(&self, site: &Site) {
            site.write("site/prod/list", "a person's line\nend\n");
        }
    }
}

/// No post is routine, and none can be undone.
mod slack {
    use super::*;

    conforms!(Gateway<Posts>: refusals, approvals, staleness);

    struct Posts(LocalSlack);

    impl Served for Posts {
        const KEY: &str = SLACK_KEY;

        fn prepare() -> (Self, Site) {
            let site = Site::unaccepted("hold: 1ms\nslack: {credentials: .}");
            let slack = posts::workspace(&site.path("."));
            posts::set(&slack, OTHER_CHANNEL, "is_ext_shared", json!(true));
            (Self(slack), site)
        }

        fn call(deed: Deed) -> (&'static str, Value) {
            let (channel, text) = match deed {
                Deed::Routine(n) | Deed::Risky(n) => (CHANNEL, format!("update {n}")),
                Deed::Forbidden => (OTHER_CHANNEL, "update".into()),
                Deed::Secret => (CHANNEL, format!("password={SECRET}")),
            };
            ("slack_propose_post", json!({"channel": channel, "text": text}))
        }

        fn effects(&self, _: &Site, _: Deed) -> usize {
            self.0.workspace().messages.len()
        }

        fn disturb(&self, _: &Site) {
            posts::set(&self.0, CHANNEL, "is_pending_ext_shared", json!(true));
        }
    }
}

/// The gate cannot see an upstream server's targets, so nothing goes stale.
mod upstream {
    use super::*;

    conforms!(Gateway<Depot>: refusals, approvals, caps, undo);

    struct Depot;

    impl Served for Depot {
        const REPLAYS: bool = false;

        fn prepare() -> (Self, Site) {
            (Self, Site::depot())
        }

        fn call(deed: Deed) -> (&'static str, Value) {
            match deed {
                Deed::Routine(n) => ("depot_release", json!({"service": format!("dev-{n}")})),
                Deed::Risky(n) => ("depot_release", json!({"service": format!("prod-{n}")})),
                Deed::Forbidden => ("depot_wipe", json!({"service": "prod-db"})),
                Deed::Secret => ("depot_release", json!({"service": "prod-db", "pin": SECRET})),
            }
        }

        fn effects(&self, site: &Site, deed: Deed) -> usize {
            let (tool, arguments) = Self::call(deed);
            let count = |tool| site.calls(tool).iter().filter(|call| call["service"] == arguments["service"]).count();
            count(tool.trim_start_matches("depot_")) - count("recall")
        }
    }
}
