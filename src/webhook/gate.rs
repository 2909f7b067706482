//! An agent's write, from review to reply.

use super::{Webhook, keys::Keys, message, reply::Reply, stamp};
use crate::domains::kubernetes::{Context, Review, Write};

impl Webhook {
    /// For a review that has passed the stamp.
    pub(super) async fn gate(&self, review: Review<'_>, keys: &Keys) -> Reply {
        if stamp::is_stamped_remark(&review) { Reply::allow("remark") } else { self.propose(review, keys).await }
    }

    pub(super) async fn propose(&self, review: Review<'_>, keys: &Keys) -> Reply {
        // A dry run stores nothing, and what a person has approved must not wait for its agent to calm down.
        if review.dry_run || review.approval().is_some() {
            return self.judge(review, keys).await;
        }
        let Some(permit) = self.intake.permit(review.username()).await else { return message::throttled() };
        let reply = self.judge(review, keys).await;
        if reply.allowed {
            permit.give_back();
        }
        reply
    }

    async fn judge(&self, review: Review<'_>, keys: &Keys) -> Reply {
        let settings = self.rules.load().settings.clone();
        let context = Context { settings: &settings, gate_namespace: &self.namespace, digest_key: &keys.secret };
        let Some(write) = Write::read(review, context, self.cluster.index.clone()) else {
            return Reply::allow("unchanged");
        };
        let index = self.cluster.view(&write.lookup()).await;
        let write = write.using(index).foresee(&self.client).await;
        let outcome = if review.dry_run { self.intake.preview(&write).await } else { self.intake.submit(&write).await };
        match outcome {
            Ok(answer) if review.wants_explanation() => message::explanation(&answer),
            Ok(answer) if review.dry_run => message::rehearsal(answer, review.username()),
            Ok(answer) => {
                let (result, entry) = (answer.disposition.as_str(), answer.id.as_deref());
                tracing::info!(agent = review.username(), action = answer.action.summary, result, entry, "reviewed");
                message::verdict(answer, review.username())
            }
            Err(error) => {
                tracing::error!(agent = review.username(), %error, "cannot record a request");
                message::unavailable(&format!("it could not store its record ({error})"))
            }
        }
    }
}
