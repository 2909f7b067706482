//! Volume data that goes, and the workloads that rely on a ConfigMap, Secret, claim or account.

use super::Impact;
use crate::{
    domains::kubernetes::index::{Detail, Kind, Object, Volume, Workload},
    gate::{Code, EffectKind, Reversibility},
};

impl<'a> Impact<'a> {
    fn destroy(&mut self, volume: &'a Object) {
        self.reversibility = Reversibility::Irreversible;
        self.count_object(EffectKind::Destroyed, volume);
    }

    pub(super) fn delete_claim(&mut self, claim: &'a Object, bound_to: &'a str) {
        if bound_to.is_empty() {
            return;
        }
        let volume = self.index.get(&Kind::PersistentVolume, "", bound_to);
        match volume.map(|volume| (volume, &volume.detail)) {
            Some((volume, Detail::Volume(policy))) if policy.retained => {
                self.find(
                    Code::DATA_RETAINED,
                    format!("{volume} keeps the data of {claim}, and must be bound again by hand"),
                );
            }
            Some((volume, _)) if self.is_scratch(claim) => self.count_object(EffectKind::Deleted, volume),
            Some((volume, _)) => self.destroy(volume),
            None => {
                self.reversibility = Reversibility::Irreversible;
                self.count(EffectKind::Destroyed, Kind::PersistentVolume.unit(), 1, Some(bound_to));
            }
        }
    }

    /// Whether the claim is a pod's ephemeral volume, which every restart discards. An owner reference alone can be forged.
    fn is_scratch(&self, claim: &Object) -> bool {
        claim.controller().and_then(|owner| self.index.by_uid(owner.uid)).is_some_and(|pod| {
            let volume = claim.name.strip_prefix(&*pod.name).and_then(|rest| rest.strip_prefix('-'));
            pod.pod().zip(volume).is_some_and(|(pod, volume)| pod.uses.has("scratch", volume))
        })
    }

    /// The claim that a volume is bound to, if that very claim still exists.
    fn claim_of(&mut self, volume: &'a Volume) -> Option<&'a Object> {
        let (named, uid) = volume.claim.as_ref()?;
        self.reach_scope(&named.namespace);
        self.index.resolve(named).filter(|claim| claim.uid == *uid)
    }

    pub(super) fn delete_volume(&mut self, object: &'a Object, volume: &'a Volume) {
        if let Some(claim) = self.claim_of(volume) {
            self.count_object(EffectKind::Dependent, claim);
            self.count_dependents(claim);
        }
        if !volume.retained {
            self.destroy(object);
        }
    }

    /// A volume that deletes on release, and whose claim is not there, is wiped at once.
    pub(super) fn update_volume(&mut self, old: &'a Object, new: &'a Object) {
        let (Detail::Volume(before), Detail::Volume(after)) = (&old.detail, &new.detail) else { return };
        let (was_bound, is_bound) = (self.claim_of(before).is_some(), self.claim_of(after).is_some());
        let released = after.claim.as_ref().is_some_and(|(_, uid)| *uid != Default::default()) && !is_bound;
        if !after.retained && released && (before.retained || was_bound) {
            self.find(Code::DISGUISED, format!("this releases {old} under a policy that deletes its data"));
            self.destroy(old);
        } else if !after.retained && before.retained {
            self.find(Code::REMOVES_SAFEGUARD, format!("the data of {old} will be deleted with its claim"));
        }
    }

    /// A volume on a node's own disk is host access for whichever pod claims it.
    pub(super) fn expose_volume(&mut self, new: &Object) {
        let spec = self.write.review.new.get("spec");
        if new.kind == Kind::PersistentVolume && spec.get("hostPath").or(spec.get("local")).exists() {
            self.find(Code::BORROWS_RIGHTS, format!("{new} opens a node's own files to pods"));
        }
    }

    pub(super) fn scale_away_claims(&mut self, set: &Workload, pod: &Object) {
        for template in set.claim_templates.iter().filter(|_| set.deletes_claims_when_scaled) {
            if let Some(claim) =
                self.index.get(&Kind::PersistentVolumeClaim, &pod.namespace, &format!("{template}-{}", pod.name))
            {
                self.delete(claim, false);
            }
        }
    }

    /// A StatefulSet's claims, by its policy: the owner references that carry that out are set a moment late.
    pub(super) fn claims_that_go_with(&self, object: &'a Object) -> Vec<&'a Object> {
        let Some(set) = object.workload().filter(|set| set.deletes_claims_when_deleted) else { return Vec::new() };
        let mut claims = Vec::new();
        for template in &set.claim_templates {
            let stem = format!("{template}-{}-", object.name);
            let named = self.index.named_with(&Kind::PersistentVolumeClaim, &object.namespace, &stem);
            claims.extend(named.filter(|claim| claim.name[stem.len()..].parse::<u64>().is_ok()));
        }
        claims
    }

    /// Counts the workloads that mount, read or run as `object`.
    pub(super) fn count_dependents(&mut self, object: &'a Object) {
        let key = match object.kind {
            Kind::ConfigMap => "configmap",
            Kind::Secret => "secret",
            Kind::PersistentVolumeClaim => "claim",
            Kind::ServiceAccount => "account",
            _ => return,
        };
        let index = self.index;
        let templates = Kind::WORKLOADS
            .iter()
            .flat_map(|kind| index.of_kind(kind, &object.namespace))
            .filter(|workload| workload.controller().is_none_or(|owner| !owner.kind.is_workload()))
            .filter(|workload| workload.uses().is_some_and(|uses| uses.has(key, &object.name)));
        let pods = index.pods_using(&object.namespace, key, &object.name).filter(|pod| pod.is_live_pod());
        for user in templates.chain(pods.map(|pod| index.workload_of(pod))) {
            self.count_object(EffectKind::Dependent, user);
        }
    }
}
