//! The CustomResourceDefinitions, generated from the records' own types.

use kube::core::schema::{OptionalEnum, StructuralSchemaRewriter};
use schemars::{JsonSchema, generate::SchemaSettings, transform::AddNullable};
use serde_json::{Value, json};

use crate::gate::{
    ApprovalSpec, FreezeSpec, GROUP, GrantSpec, Kind, Proposal, RunSpec, SlackNoticeSpec, UndoSpec, VERSION,
};

/// A `kubectl get` column: its name, type and path, and whether it shows only under `-o wide`.
type Column = (&'static str, &'static str, &'static str, bool);

const AGE: Column = ("Age", "date", ".metadata.creationTimestamp", false);
const AGENT: Column = ("Agent", "string", ".spec.actor.username", false);
const ACTION: Column = ("Action", "string", ".spec.action.summary", false);
const SEVERITY: Column = ("Severity", "string", ".spec.blastRadius.severity", false);
const REASON: Column = ("Reason", "string", ".status.reason", true);

/// Each definition, with the plural that names its file.
pub fn definitions() -> [(&'static str, Value); 7] {
    [
        definition::<ApprovalSpec>(
            &["pa"],
            &[
                AGENT,
                ACTION,
                SEVERITY,
                ("Phase", "string", ".status.phase", false),
                AGE,
                ("Expires", "string", ".spec.expiresAt", true),
                ("Slack-Error", "string", ".status.slack.error", true),
                REASON,
            ],
            &[".spec.actor.username", ".status.phase"],
        ),
        definition::<Proposal>(
            &["le"],
            &[
                AGENT,
                ACTION,
                SEVERITY,
                ("Outcome", "string", ".status.outcome", false),
                AGE,
                ("Run", "string", ".spec.run", true),
                REASON,
            ],
            &[".spec.actor.username", ".spec.action.scope", ".spec.run", ".status.outcome"],
        ),
        definition::<RunSpec>(
            &[],
            &[
                ("Agent", "string", ".spec.agent", false),
                ("Run", "string", ".status.id", false),
                ("Writes", "integer", ".status.meters.writes", false),
                ("Pods", "integer", ".status.meters.pods", false),
                ("Stopped-By", "string", ".status.stopped.meter", false),
                ("Active", "date", ".status.lastActiveAt", false),
            ],
            &[".spec.agent"],
        ),
        definition::<SlackNoticeSpec>(
            &[],
            &[("Summary", "string", ".spec.summary", false), ("Error", "string", ".status.error", false), AGE],
            &[],
        ),
        definition::<FreezeSpec>(
            &[],
            &[
                ("Agents", "string", ".spec.agents", false),
                ("Scopes", "string", ".spec.scopes", false),
                ("Until", "string", ".spec.until", false),
                ("By", "string", ".spec.by", false),
                ("Reason", "string", ".spec.reason", false),
                AGE,
            ],
            &[],
        ),
        definition::<GrantSpec>(
            &[],
            &[
                ("Agent", "string", ".spec.agent", false),
                ("Scopes", "string", ".spec.scopes", false),
                ("Writes", "integer", ".spec.writes", false),
                ("Up-To", "string", ".spec.maxSeverity", false),
                ("Expires", "string", ".spec.expiresAt", false),
                ("By", "string", ".spec.grantors[0].username", false),
            ],
            &[".spec.agent"],
        ),
        definition::<UndoSpec>(
            &[],
            &[
                ("Of", "string", ".spec.selection", false),
                ("By", "string", ".spec.by", false),
                ("Finished", "date", ".status.finishedAt", false),
                AGE,
            ],
            &[],
        ),
    ]
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let settings = settings
        .with_transform(AddNullable::default())
        .with_transform(StructuralSchemaRewriter)
        .with_transform(OptionalEnum);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    simplify(&mut schema);
    schema
}

/// Drops defaults, which the types apply themselves, and number formats that Kubernetes warns about.
fn simplify(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    fields.remove("default");
    fields.remove("title");
    if fields.get("type").is_some_and(|kind| kind == "integer") {
        fields.remove("format");
    }
    for (key, nested) in fields {
        match (key.as_str(), nested) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(simplify),
            ("items" | "additionalProperties", nested) => simplify(nested),
            _ => {}
        }
    }
}

/// There is no status subresource: an entry and its outcome are one write, and the stamp guards both halves.
fn definition<K: Kind>(short_names: &[&str], columns: &[Column], selectable: &[&str]) -> (&'static str, Value) {
    let columns = columns.iter().map(|(name, kind, path, wide)| {
        let mut column = json!({"name": name, "type": kind, "jsonPath": path});
        if *wide {
            column["priority"] = 1.into();
        }
        column
    });
    let mut definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{GROUP}", K::PLURAL)},
        "spec": {
            "group": GROUP,
            "scope": "Cluster",
            "names": {"kind": K::KIND, "plural": K::PLURAL, "singular": K::KIND.to_lowercase(), "categories": ["blastgate"]},
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "additionalPrinterColumns": columns.collect::<Vec<_>>(),
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "required": ["spec"],
                    "properties": {"spec": schema::<K>(), "status": schema::<K::Status>()},
                }},
            }],
        },
    });
    // A run is rewritten on every request, and checking each ticket would triple the API server's work on it.
    let tickets = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/tickets";
    if let Some(tickets) = definition.pointer_mut(tickets) {
        let description = "The gate's own short memory of this agent's requests, by which it knows a repeat.";
        *tickets = json!({"description": description, "x-kubernetes-preserve-unknown-fields": true});
    }
    // The API server drops empty lists, which a GitOps tool would see as drift.
    if !short_names.is_empty() {
        definition["spec"]["names"]["shortNames"] = json!(short_names);
    }
    if !selectable.is_empty() {
        definition["spec"]["versions"][0]["selectableFields"] =
            selectable.iter().map(|path| json!({"jsonPath": path})).collect();
    }
    (K::PLURAL, definition)
}
