//! Everyone's writes to the gate's own records: finds out what the writer is, for the stamp's rules.

use jiff::Timestamp;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReviewSpec};

use super::{Webhook, keys::Keys, reply::Reply};
use crate::{
    domains::kubernetes::Review,
    gate::{ApprovalSpec, Authority, GROUP, Kind, RecordWrite, settings::service_account},
    k8s,
};

fn record_write<'a>(review: &Review<'a>) -> RecordWrite<'a> {
    RecordWrite {
        resource: review.resource,
        old: review.old.to_value(),
        new: review.new.to_value(),
        by: review.actor(),
    }
}

pub fn is_stamped_remark(review: &Review<'_>) -> bool {
    review.group == GROUP && record_write(review).is_stamped_remark()
}

impl Webhook {
    fn may_be_an_agent(&self, review: &Review<'_>) -> bool {
        let actor = review.actor();
        let borrowed = self.borrowed.borrow();
        let is_borrowed = |(namespace, _): (&str, &str)| {
            actor.uid.is_empty() && (borrowed.contains("") || borrowed.contains(namespace))
        };
        self.rules.load().settings.agents.include(&actor.username, &actor.groups)
            || service_account(&actor.username).is_some_and(is_borrowed)
    }

    pub(super) async fn stamp(&self, review: Review<'_>, keys: &Keys) -> Reply {
        let (write, is_agent) = (record_write(&review), self.may_be_an_agent(&review));
        if is_agent && !write.asks_only_to_remark() {
            // The gate refuses this in every mode, and puts the attempt in the ledger.
            return self.propose(review, keys).await;
        }
        let authority = match (is_agent, write.decides()) {
            (true, _) => Ok(Authority::Agent),
            (false, false) => Ok(Authority::None),
            (false, true) => self.authority(&review).await,
        };
        let authority = authority.map_err(|error| format!("cannot check your rights: {}", k8s::describe(&error)));
        match authority.and_then(|authority| write.stamp(authority, Timestamp::now())) {
            Ok(patch) => Reply::allow("stamped").patched(&patch),
            Err(why) => Reply::refuse("refused", "Forbidden", format!("nothing was changed: {why}")),
        }
    }

    async fn authority(&self, review: &Review<'_>) -> kube::Result<Authority> {
        let actor = review.actor();
        let extra = review
            .user
            .get("extra")
            .fields()
            .map(|(key, values)| (key.to_owned(), values.strings().map(String::from).collect()));
        let who = SubjectAccessReviewSpec {
            user: Some(actor.username),
            uid: Some(actor.uid),
            groups: Some(actor.groups),
            extra: Some(extra.collect()),
            ..SubjectAccessReviewSpec::default()
        };
        for (verb, authority) in [("approve", Authority::General), ("approve-assigned", Authority::Assigned)] {
            let what = ResourceAttributes {
                verb: Some(verb.into()),
                group: Some(GROUP.into()),
                resource: Some(ApprovalSpec::PLURAL.into()),
                name: Some(review.name.into()),
                ..ResourceAttributes::default()
            };
            if k8s::access::may(&self.client, who.clone(), what).await? {
                return Ok(authority);
            }
        }
        Ok(Authority::None)
    }
}
