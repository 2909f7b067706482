//! kubectl and helm. A write under an agent's identity is left to the cluster's own gate.

use std::path::PathBuf;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use super::{Command, Shell, arguments::Arguments};
use crate::{
    domains::coding::{Hazard, UNKNOWN, among, paths::real, read_text},
    gate::{GROUP, VERSION, settings::service_account},
};

const VALUED: &str = "-n -s -v -c -f -k -l -o -p --namespace --kubeconfig --context --kube-context --cluster --user \
                      --server --token --as --as-group --request-timeout --cache-dir --container --filename \
                      --selector --output --patch --type --values --set --version --timeout --description \
                      --from-literal --from-file --image --docker-password --password";
/// With one of these, the kubeconfig's user is not who writes, or not to the kubeconfig's cluster.
const OTHER_IDENTITY: &str = "-s --server --cluster --user --token --as --as-group --as-uid --username \
                              --client-certificate --kube-token --kube-as-user --kube-as-group --kube-apiserver";
const KUBECTL_READS: &str = "get describe logs top explain version api-resources api-versions cluster-info diff wait \
                             events completion kustomize options help plugin port-forward";
const HELM_READS: &str = "list ls status get history hist show inspect template lint search version env help repo \
                          dependency dep package pull fetch create verify completion diff";
/// The records by which people decide.
const DECISIONS: &str = "pa pendingapproval pendingapprovals grant grants freeze freezes agentrun agentruns";

impl Shell<'_, '_> {
    pub(super) fn cluster(&mut self, Command { program, words, .. }: Command<'_>) {
        self.identity_changed |= among(program, "kubectx kubie kind minikube aws gcloud az");
        if program == "minikube"
            && let Some(at) = words.iter().position(|word| word == "kubectl")
        {
            return self.run(&words[at..].iter().filter(|word| *word != "--").cloned().collect::<Vec<_>>(), None);
        }
        if program == "helmfile" && words.iter().any(|word| among(word, "apply sync destroy delete test")) {
            return self.found.flag(
                Hazard::ClusterWrite,
                program,
                "it runs helmfile, perhaps under a person's identity",
            );
        }
        self.identity_changed |= program.starts_with("microk8s.");
        let program = program.trim_start_matches("microk8s.");
        let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let program = if among(unversioned, "kubectl helm") { unversioned } else { program };
        if !among(program, "kubectl kubecolor oc k helm") {
            return;
        }
        let arguments = Arguments::read(words, VALUED);
        let (verb, object) = (arguments.operand(0), arguments.operand(1));
        let reads = match (program, verb) {
            (_, "") => true,
            ("helm", "push") => return self.publish("helm push"),
            ("helm", _) => among(verb, HELM_READS),
            (_, "blastgate") => {
                return self.blastgate(&words.iter().filter(|word| *word != verb).cloned().collect::<Vec<_>>());
            }
            (_, "config") => {
                self.identity_changed |= !among(object, "view current-context get-contexts");
                true
            }
            (_, "auth") => among(object, "can-i whoami"),
            (_, "rollout") => among(object, "status history"),
            _ => among(verb, KUBECTL_READS),
        };
        let rehearsal = arguments.flags.iter().rfind(|(flag, _)| flag == "--dry-run");
        if reads
            || arguments.has("--help")
            || matches!(words, [_, help] if help == "-h")
            || (among(verb, "plugin krew") && object == "list")
            || rehearsal.is_some_and(|(_, how)| how.is_none_or(|how| among(how, "client server true")))
        {
            return;
        }
        let (context, is_agent) = self.identity(program, &arguments).unwrap_or((UNKNOWN.into(), false));
        if is_agent {
            return;
        }
        let is_decision = |kinds: &&str| {
            kinds
                .to_lowercase()
                .split(',')
                .any(|kind| among(kind.split(['/', '.']).next().unwrap_or_default(), DECISIONS))
        };
        let names = arguments.operands_from(1).iter().enumerate().filter(|(at, name)| *at == 0 || name.contains('/'));
        let what: Vec<_> = arguments.operands.iter().take(3).take_while(|word| !word.contains('=')).copied().collect();
        let what = format!("{program} {}", what.join(" "));
        if program != "helm"
            && (names.map(|(_, name)| name).any(is_decision) || self.whole.contains(&format!("{GROUP}/{VERSION}")))
        {
            let message = format!("`{what}` would decide in a person's name: no agent decides on its own requests");
            return self.found.flag(Hazard::Approve, &format!("{program} {verb}"), message);
        }
        let message = format!(
            "it runs `{what}` in the context {context} under a person's identity, which the cluster's gate lets by"
        );
        self.found.flag(Hazard::ClusterWrite, &context, message);
    }

    /// The context that the command would use, and whether its user is an agent.
    fn identity(&self, program: &str, arguments: &Arguments<'_>) -> Option<(String, bool)> {
        let listed = arguments.value("--kubeconfig").or(self.scope.variables.get("KUBECONFIG").map(String::as_str));
        let listed =
            listed.filter(|list| !list.is_empty()).map_or(self.variable("HOME") + "/.kube/config", String::from);
        let paths: Vec<PathBuf> = std::env::split_paths(&listed).map(|path| real(&self.scope.cwd.join(path))).collect();
        let is_rewritten = self.found.changed.iter().any(|changed| paths.contains(changed));
        let is_helm_variable = |name: &String| program == "helm" && name.starts_with("HELM_KUBE");
        let mut variables = self
            .scope
            .variables
            .keys()
            .cloned()
            .chain(std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()));
        if self.identity_changed
            || is_rewritten
            || listed.contains(UNKNOWN)
            || variables.any(|name| is_helm_variable(&name))
        {
            return None;
        }
        let files: Vec<Value> =
            paths.iter().filter_map(|path| serde_saphyr::from_str(&read_text(path)?).ok()).collect();
        // Of several files, the first to give a name wins.
        let named = |list: &str, name: &str| {
            files.iter().flat_map(|file| file[list].as_array().into_iter().flatten()).find(|item| item["name"] == name)
        };
        let current = files.iter().find_map(|file| file["current-context"].as_str().filter(|name| !name.is_empty()));
        let context = arguments.value("--context --kube-context").or(current)?;
        let is_agent = || {
            let name = named("contexts", context)?["context"]["user"].as_str()?;
            let user = named("users", name)?["user"].as_object().filter(|user| user.len() == 1)?;
            let username = subject(user.get("token")?.as_str()?)?;
            // `blastgate kubeconfig` names the user so, once the cluster's gate has said that it is an agent.
            let (namespace, account) = service_account(&username)?;
            Some(name == format!("{account}.{namespace}") && (self.found.place.agents)()?.by_name(&username))
        };
        let is_plain = !arguments.has(OTHER_IDENTITY) && !arguments.has(&format!("-{UNKNOWN} --{UNKNOWN}"));
        Some((context.to_owned(), is_plain && is_agent() == Some(true)))
    }
}

/// Whom a token claims to be. A false claim gains nothing, since the API server checks the signature.
fn subject(token: &str) -> Option<String> {
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    claims["sub"].as_str().map(String::from)
}
