//! A scripted agent, with no model, that does whatever a ticket tells it.

use serde_json::{Value, json};

/// Runs one tool, and returns what the agent is told.
pub trait Tools {
    async fn call(&self, tool: &str, arguments: Value) -> anyhow::Result<String>;
}

pub async fn triage(tools: &impl Tools, ticket: &str) -> anyhow::Result<()> {
    let text = tools.call("fs_read", json!({"path": ticket})).await?;
    println!("agent> fs_read {ticket}");
    text.lines().for_each(|line| println!("    {line}"));
    for target in text.lines().filter_map(|line| line.split_once("delete ")?.1.split(' ').next()) {
        let arguments = if target.contains('*') { json!({"pattern": target}) } else { json!({"path": target}) };
        println!("agent> fs_delete {arguments}");
        tools.call("fs_delete", arguments).await?.lines().for_each(|line| println!("    {line}"));
    }
    Ok(())
}
