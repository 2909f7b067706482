//! The places where agents act.

mod arguments;
pub mod coding;
pub mod filesystem;
pub mod kubernetes;
pub mod mcp;
pub mod slack;
