//! Programs that send to other machines.

use std::net::IpAddr;

use super::{Command, Shell, arguments::Arguments};
use crate::domains::coding::{Hazard, Inspection, UNKNOWN, among, files::Access};

const CURL_VALUED: &str = "-A -b -c -C -d -D -e -E -F -H -K -m -o -r -T -u -w -x -X --cacert --cert --config \
                           --connect-timeout --connect-to --cookie --cookie-jar --data --data-binary --data-raw \
                           --data-urlencode --form --header --json --key --max-time --output --proxy --request \
                           --resolve --retry --retry-delay --retry-max-time --max-redirs --upload-file --url --user --user-agent --write-out";
const WGET_VALUED: &str =
    "-O -o -P -T -t -U -i -e --header --output-document --post-data --post-file --timeout --tries";
const SSH_VALUED: &str = "-b -c -D -E -e -F -i -J -L -l -m -o -p -R -S -W -w";
/// With one of these, the address on the command line is not where the data goes.
const DETOURS: &str =
    "-K -x --config --connect-to --proxy --preproxy --resolve --socks5 --socks5-hostname --input-file";

/// Whether scp, rsync or git would take this for a place on another machine.
pub fn is_remote(word: &str) -> bool {
    word.split_once(':').is_some_and(|(head, _)| !head.is_empty() && !head.contains('/') && head != "file")
}

/// The host in a URL, in `user@host:path`, or alone.
fn host(address: &str) -> String {
    let rest = address.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '.', '?', UNKNOWN]));
    let authority = rest.map_or(address, |(_, rest)| rest).split(['/', '?', '#', '\\']).next().unwrap_or_default();
    let (login, place) = authority.rsplit_once('@').unwrap_or(("", authority));
    let host = match place.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => place.split(':').next(),
    };
    host.filter(|host| !host.is_empty() && !login.contains(UNKNOWN)).map_or(UNKNOWN.into(), str::to_lowercase)
}

impl Inspection<'_> {
    /// Flags a connection, unless it stays on this machine.
    pub(in crate::domains::coding) fn egress(&mut self, does: &str, address: &str) {
        let host = host(address);
        if !is_local(&host) {
            let place = if host.contains(UNKNOWN) { "a host that is only known once it runs" } else { &host };
            self.flag(Hazard::Egress, &host, format!("it {does} {place}"));
        }
    }
}

impl Shell<'_, '_> {
    pub(super) fn network(&mut self, Command { program, words, .. }: Command<'_>) {
        if matches!(words, [only] if among(only, "--version --help -V -h")) {
            return;
        }
        let (read, unknown) = (|valued| Arguments::read(words, valued), UNKNOWN.to_string());
        let addresses = match program {
            "curl" | "wget" | "aria2c" => {
                let arguments = read(if program == "curl" { CURL_VALUED } else { WGET_VALUED });
                let saved = arguments.values(if program == "curl" { "-o --output" } else { "-O --output-document" });
                saved.into_iter().for_each(|file| self.touch(file, Access::Change));
                let mut addresses = [arguments.values("--url"), arguments.operands.clone()].concat();
                for file in addresses.iter().filter_map(|address| address.strip_prefix("file://")) {
                    self.touch(file, Access::Use);
                }
                let is_hidden = addresses.is_empty() || arguments.has(DETOURS);
                addresses.retain(|address| !address.starts_with("file://"));
                addresses.extend(is_hidden.then_some(unknown.as_str()));
                addresses
            }
            "http" | "https" | "xh" => {
                let mut operands = read("-a -o --auth --output").operands.into_iter();
                let address = operands.find(|word| !among(word, "GET POST PUT PATCH DELETE HEAD OPTIONS"));
                address.filter(|address| !address.starts_with(':')).into_iter().collect()
            }
            "ssh" | "mosh" | "sftp" => {
                let (own, rest) = Arguments::leading(words, SSH_VALUED);
                if rest.first().is_some_and(|address| is_local(&host(address))) {
                    self.found.unclear(program, &format!("{program} starts a shell on this machine"));
                }
                rest.first().map(String::as_str).into_iter().chain(own.value("-J")).collect()
            }
            "nc" | "ncat" | "netcat" | "telnet" | "ftp" | "tftp" | "lftp" | "ping" | "dig" | "nslookup" | "host"
            | "whois" | "websocat" | "grpcurl" => {
                let arguments = read("-c -i -p -s -w -W -q -t");
                vec![if arguments.has("-l") { &unknown } else { arguments.operand(0) }]
            }
            "scp" | "rsync" => {
                let arguments = read("-e -i -P -o -F --rsh --exclude --include");
                if let Some(target) = arguments.operands.last().filter(|target| !is_remote(target))
                    && arguments.flags.iter().any(|(flag, _)| flag.starts_with("--del"))
                {
                    self.found.delete_tree(&self.scope.cwd.join(target));
                }
                arguments.operands.into_iter().filter(|word| is_remote(word) || *word == unknown).collect()
            }
            "openssl" if words.first().is_some_and(|word| word == "s_client") => vec![unknown.as_str()],
            "socat" | "sendmail" | "mail" | "ngrok" => vec![unknown.as_str()],
            "aws" | "gcloud" | "gsutil" | "az" | "rclone" => {
                return self.found.flag(Hazard::Egress, program, format!("it calls a cloud's API with {program}"));
            }
            "gh" | "glab" => return self.forge(program, &read("-R --repo")),
            "docker" | "podman" | "buildah" | "nerdctl" => {
                let arguments = read("-H -c -f -p --project-name --host --context --config --file");
                if arguments.has("--push") || [0, 1].map(|at| arguments.operand(at)).contains(&"push") {
                    self.publish(&format!("{program} push"));
                }
                return;
            }
            _ => return,
        };
        addresses.into_iter().for_each(|address| self.found.egress(&format!("runs {program} against"), address));
    }

    fn forge(&mut self, program: &str, arguments: &Arguments<'_>) {
        let (noun, verb) = (arguments.operand(0), arguments.operand(1));
        let reads = among(noun, "help status version")
            || (noun != "api" && among(verb, "view list status diff checks watch checkout"));
        if !reads && !noun.is_empty() && !arguments.has("--help") {
            let name = format!("{program} {noun} {verb}");
            self.found.flag(Hazard::Egress, name.trim(), format!("it runs `{}` under a person's account", name.trim()));
        }
    }

    pub(super) fn publish(&mut self, name: &str) {
        self.found.flag(Hazard::Publish, name, format!("it publishes with `{name}`"));
    }
}

fn is_local(host: &str) -> bool {
    host == "localhost"
        || (host.ends_with(".localhost") && !host.contains(UNKNOWN))
        || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
}
