use super::*;
use crate::seeded;

/// Whether pflag, knowing which of these flags take a value, would read one that chooses a server or a login.
fn is_rerouted(arguments: &[String]) -> bool {
    let mut rest = arguments.iter();
    while let Some(argument) = rest.next().filter(|argument| *argument != "--") {
        let takes_next = if let Some(long) = argument.strip_prefix("--") {
            let name = long.split('=').next().unwrap().replace('_', "-");
            if ["server", "kubeconfig", "as", "client-key"].contains(&name.as_str()) {
                return true;
            }
            ["namespace", "selector", "image"].contains(&long)
        } else {
            let shorts = argument.strip_prefix('-').unwrap_or_default().trim_start_matches(['A', 'R', 'i', 't', 'q']);
            if shorts.starts_with('s') {
                return true;
            }
            ["n", "l", "f", "o"].contains(&shorts)
        };
        if takes_next {
            rest.next();
        }
    }
    false
}

#[test]
fn no_accepted_command_line_chooses_its_own_server() {
    let words: Vec<_> =
        "delete run pod a -- -- --rm -it -i -A -Al -n -nx -l -l=a -f -o --namespace --selector --image \
        --image=x --all -s -As -su --server --server=u --kubeconfig --as=a --client_key"
            .split(' ')
            .collect();
    let line = |rng: &mut fastrand::Rng| {
        let mut word =
            |_| if rng.u8(..8) == 0 { seeded::text(rng, &words) } else { words[rng.usize(..words.len())].into() };
        let mut line: Vec<String> = (0..5).map(&mut word).collect();
        line.insert(rng.usize(..3), "delete".into());
        line
    };
    let mut accepted = 0;
    seeded::check(20_000, line, |line| {
        if check(line).is_ok() {
            assert!(!is_rerouted(line));
            accepted += 1;
        }
    });
    assert!(accepted > 1000);
}
