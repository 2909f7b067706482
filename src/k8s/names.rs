//! The names that the chart and the binary agree on.

pub const DEFAULT_NAMESPACE: &str = "blastgate-system";
/// Both webhook configurations.
pub const REGISTRATION: &str = "blastgate";
pub const GATE_WEBHOOK: &str = "gate.blastgate.io";
pub const STAMP_WEBHOOK: &str = "stamp.blastgate.io";
pub const BORROWED_WEBHOOK: &str = "borrowed.blastgate.io";

/// The webhook's Deployment, Service and service account.
pub const WEBHOOK: &str = "blastgate-webhook";
/// The controller's StatefulSet and service account.
pub const CONTROLLER: &str = "blastgate-controller";
/// Where the CLI finds the ledger file, through a port-forward.
pub const CONTROLLER_POD: &str = "blastgate-controller-0";
pub const ARCHIVE_PORT: u16 = 9091;
pub const ARCHIVE_PATH: &str = "/ledger.jsonl";
pub const AGENT_ROLE: &str = "blastgate-agent";

pub const KEYS_SECRET: &str = "blastgate-keys";
pub const SETTINGS_MAP: &str = "blastgate-settings";
pub const SETTINGS_KEY: &str = "settings.json";
/// Where the chart puts the value `policy.module`.
pub const POLICY_MAP: &str = "blastgate-policy";
/// Holds the last good module under `MODULE_KEY`, and the keys `hash` and `error`.
pub const ACTIVE_POLICY_MAP: &str = "blastgate-policy-active";
pub const MODULE_KEY: &str = "policy.wasm";
pub const LEDGER_HEAD_MAP: &str = "blastgate-ledger-head";

/// The impersonation extra that carries a replay's approval.
pub const APPROVAL_EXTRA: &str = "blastgate.io/approval";
/// On a vault Secret: the entry that it belongs to.
pub const ENTRY_LABEL: &str = "blastgate.io/entry";
/// On an agent's service account: which release of the agent this is.
pub const RELEASE_ANNOTATION: &str = "blastgate.io/release";
