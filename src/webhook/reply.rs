//! An AdmissionReview's response.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

#[derive(Debug, Serialize)]
struct Status {
    code: u16,
    reason: &'static str,
    message: String,
}

/// Refuses, unless made by [`Reply::allow`].
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    /// For the metrics.
    #[serde(skip)]
    pub result: &'static str,
    uid: String,
    pub allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
}

impl Reply {
    pub fn allow(result: &'static str) -> Self {
        Self { result, allowed: true, ..Self::default() }
    }

    /// Always 403: on 409 or 429, kubectl retries and never shows the message.
    pub fn refuse(result: &'static str, reason: &'static str, message: String) -> Self {
        Self { result, status: Some(Status { code: 403, reason, message }), ..Self::default() }
    }

    pub fn warning(mut self, text: Option<String>) -> Self {
        self.warnings.extend(text.map(|text| format!("blastgate: {text}")));
        self
    }

    pub fn patched(self, json_patch: &serde_json::Value) -> Self {
        Self { patch_type: Some("JSONPatch"), patch: Some(BASE64_STANDARD.encode(json_patch.to_string())), ..self }
    }

    pub fn into_review(mut self, uid: &str) -> Vec<u8> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Envelope {
            api_version: &'static str,
            kind: &'static str,
            response: Reply,
        }
        self.uid = uid.to_owned();
        serde_json::to_vec(&Envelope { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response: self })
            .unwrap_or_default()
    }
}
