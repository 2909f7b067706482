//! A deterministic gate between AI agents and what they operate.

pub mod advice;
pub mod app;
pub mod cli;
pub mod controller;
pub mod domains;
pub mod engine;
pub mod gate;
pub mod hook;
pub mod host;
pub mod k8s;
pub mod keeper;
pub mod ledger;
pub mod local;
pub mod mcp;
pub mod ops;
pub mod outbound;
pub mod policy;
pub mod scan;
#[cfg(test)]
mod seeded;
pub mod slack;
pub mod slack_api;
pub mod store;
pub mod tls;
pub mod web;
pub mod webhook;
