//! The MCP gateway on one machine: the home folder's records and rules, and keys from the environment.

use std::{process::ExitCode, sync::Arc};

use crate::{
    host::Hosted,
    local::Home,
    mcp::{self, BuiltIn, Caller, Config, Gateway, Keys, Options, ToolSet},
    ops,
};

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let config = Config::load(&Config::locate(options.config.as_deref(), &Home::locate(None)?))?;
    if let Some(review) = &options.review {
        return review.run(&config).await;
    }
    let keys = Keys::from_environment(&options.agent)?;
    let listener = match options.listen {
        Some(address) => {
            let mut offered = [ToolSet::Full, ToolSet::Slack].into_iter().filter(|tools| config.offers(*tools));
            offered.try_for_each(|tools| keys.require(tools))?;
            Some(ops::listen(address).await?)
        }
        None if config.offers(ToolSet::Full) => None,
        None => anyhow::bail!("the Slack tools are served over HTTP only, under a key of their own: add --listen"),
    };
    ops::start_logging();
    let home = Home::open(None)?;
    let rules = home.follow_rules()?;
    let BuiltIn { toolboxes, mut replayable } = config.built_in(&[home.dir().to_owned()])?;
    replayable.extend(super::hosted::replayable(&home));
    let gateway = Gateway::start(&config, home.records(), rules.clone(), toolboxes)?;
    let domains = Hosted::all(Some(&gateway.host), &replayable);
    let mut keeping = std::pin::pin!(home.keep(rules, domains));

    let serving = async {
        let Some(listener) = listener else {
            return mcp::stdio(gateway.clone(), Caller::named(&options.agent, ToolSet::Full)).await;
        };
        tracing::info!(url = format!("http://{}/mcp", listener.local_addr()?), "serving");
        mcp::serve(listener, mcp::router(gateway.clone(), Arc::new(keys))).await
    };
    let mut serving = std::pin::pin!(serving);
    let signalled = tokio::select! {
        ended = &mut serving => ended.map(|()| false),
        () = &mut keeping => Ok(false),
        asked = ops::stop_requested() => asked.map(|()| true),
    };
    tokio::select! {
        () = gateway.stop() => {}
        () = keeping => {}
    }
    if signalled? {
        // A blocked read of standard input would keep the runtime from ending.
        std::process::exit(0);
    }
    Ok(ExitCode::SUCCESS)
}
