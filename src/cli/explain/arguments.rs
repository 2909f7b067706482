//! Keeps kubectl pointed at the proxy, and to commands that have a dry run.

use anyhow::{Context, bail};

const WRITES: [&str; 19] = [
    "annotate",
    "apply",
    "autoscale",
    "certificate",
    "cordon",
    "create",
    "debug",
    "delete",
    "drain",
    "expose",
    "label",
    "patch",
    "replace",
    "rollout",
    "run",
    "scale",
    "set",
    "taint",
    "uncordon",
];
const CONNECTS: [&str; 5] = ["exec", "attach", "cp", "port-forward", "proxy"];

/// Flags that choose a server or an identity, or a file that could.
const ROUTING: [&str; 15] = [
    "kubeconfig",
    "kuberc",
    "context",
    "cluster",
    "user",
    "server",
    "token",
    "username",
    "password",
    "client-certificate",
    "client-key",
    "as",
    "as-group",
    "as-uid",
    "as-user-extra",
];
/// Flags without a value that often stand before a container's command line.
const SWITCHES: [&str; 6] = ["--rm", "--command", "-i", "-t", "-it", "-ti"];
/// In a run of short flags, what follows one of these is its value.
const SHORT_WITH_VALUE: [char; 10] = ['n', 'l', 'f', 'k', 'o', 'p', 'c', 'e', 'v', '='];

/// Refuses a command line that could reach a cluster other than through the proxy, or could not be explained.
pub fn check(arguments: &[String]) -> anyhow::Result<()> {
    let command =
        command(arguments).context("give kubectl's command first, as in: explain -- delete pod api -n prod")?;
    if CONNECTS.contains(&command) {
        bail!("kubectl {command} has no dry run, so it cannot be explained without running it; nothing was sent");
    }
    if !WRITES.contains(&command) {
        bail!("{command:?} is not one of the kubectl commands that can be explained: {}", WRITES.join(", "));
    }
    let mut may_be_a_value = false;
    for argument in arguments {
        // What follows is a container's own command line, unless this `--` is a flag's value.
        if argument == "--" && !may_be_a_value {
            break;
        }
        // There `--user` names a subject. As a login it could only fail, since the kubeconfig holds none.
        let names_subject = command == "create" || command == "set";
        if let Some(flag) = routing_flag(argument).filter(|flag| !(names_subject && flag == "--user")) {
            bail!(
                "{flag} would take kubectl round the dry run, so nothing was sent; \
                 give --kubeconfig, --context or --agent to explain itself, before the --"
            );
        }
        may_be_a_value = argument.starts_with('-') && !argument.contains('=') && !SWITCHES.contains(&argument.as_str());
    }
    Ok(())
}

fn command(arguments: &[String]) -> Option<&str> {
    match arguments {
        [flag, _, rest @ ..] if flag == "-n" || flag == "--namespace" || routing_flag(flag).as_ref() == Some(flag) => {
            command(rest)
        }
        [flag, rest @ ..] if flag.starts_with('-') => {
            command(rest).filter(|_| flag.contains('=') || flag.starts_with("-n"))
        }
        _ => arguments.first().map(String::as_str),
    }
}

fn routing_flag(argument: &str) -> Option<String> {
    if let Some(long) = argument.strip_prefix("--") {
        // kubectl reads `_` in a flag's name as `-`.
        let name = long.split('=').next()?.replace('_', "-");
        return ROUTING.contains(&name.as_str()).then(|| format!("--{name}"));
    }
    let shorts = argument.strip_prefix('-')?.split(SHORT_WITH_VALUE).next()?;
    shorts.contains('s').then(|| "-s".into())
}

#[cfg(test)]
mod fuzz;

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(line: &str) -> Result<(), String> {
        check(&line.split_whitespace().map(String::from).collect::<Vec<_>>()).map_err(|error| error.to_string())
    }

    #[test]
    fn ordinary_commands_pass() {
        for line in [
            "-n exec delete pod a",
            "-nshop scale deployment/api --replicas=0",
            "--namespace=shop apply --server-side -fservice.yaml",
            "run a --image=curl --rm -- curl -s --server x",
            "create rolebinding a --role=b --user=c",
        ] {
            assert_eq!(checked(line), Ok(()), "{line}");
        }
    }

    #[test]
    fn every_spelling_of_another_route_is_refused() {
        for flags in [
            "--kubeconfig k",
            "--context=c",
            "--client_key k",
            "-s u",
            "-su",
            "-s=u",
            "-As u",
            "--as=a",
            "-l -- --server u",
        ] {
            for line in [format!("delete pod a {flags}"), format!("-n x delete {flags} pod a")] {
                assert!(checked(&line).unwrap_err().contains("round the dry run"), "{line}");
            }
        }
        assert!(checked("--context c delete pod a").unwrap_err().contains("round the dry run"));
    }

    #[test]
    fn what_has_no_dry_run_is_refused() {
        assert!(checked("-n prod exec api -- ls").unwrap_err().contains("exec has no dry run"));
        assert!(checked("my-plugin delete").unwrap_err().contains("is not one of"));
        assert!(checked("--warnings-as-errors proxy delete").unwrap_err().contains("command first"));
    }
}
