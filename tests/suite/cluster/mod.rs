//! The installed product, driven by real kubectl and helm. One suite serves every kind of cluster.

pub mod support;

mod admission;
mod approval;
mod caps;
mod cli;
mod conformance;
mod controls;
mod escapes;
mod explain;
mod floods;
mod gateway;
mod incident_agent;
mod jobs;
mod ledger;
mod monitoring;
mod onboarding;
mod operations;
mod oracle;
mod ordinary;
mod page;
mod paging;
mod records;
mod repeats;
mod replay;
mod reviews;
mod routes;
mod secrets;
mod settling;
mod slack;
mod undo;
