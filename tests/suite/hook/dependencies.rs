//! New, upgraded and unpinned dependencies, against a registry that the test runs.

use super::desk::Desk;

#[test]
fn an_install_says_whether_the_package_exists() {
    let desk = Desk::new();
    desk.expect(
        "ask",
        "it exists at 127.0.0.1",
        "cargo +stable add serde@1 --features derive
        cargo add foo --registry other
        cargo update -p serde
        npm i -D @types/node@22
        pnpm add left-pad
        pnpm add -Dw left-pad
        corepack pnpm -w add left-pad
        rustup run stable cargo add serde
        uv lock -P requests
        uv run -w requests tool.py
        pip-compile -P requests
        poetry self add requests
        npx left-pad
        python3 -m pip install 'Requests[socks]==2.32.0'
        uv pip install -U requests",
    );
    desk.expect(
        "ask",
        "does NOT exist at 127.0.0.1",
        "cargo install serde-mad\nyarn add left-mad\nuv add mad\nuvx mad",
    );
    desk.bash("pip install 'requests>=2'").is("ask", "it adds the Python package requests >=2, unpinned");
    desk.bash("npm install left-pad@1.3.0").is("ask", "it adds the npm package left-pad 1.3.0; it exists");
    desk.expect("ask", "upgrades every dependency", "npm update\nncu -u\nuv pip compile -U requirements.in");
    desk.put("other.txt", "mad==1\n");
    desk.bash("uv pip sync other.txt").is("ask", "does NOT exist");
    desk.bash("npm install broken").is("ask", "could not be checked: 127.0.0.1 answered 503");
    desk.bash("npm install silent").is("ask", "could not be checked: the registry did not answer in time");
}

#[test]
fn a_registry_that_the_agent_names_is_never_called() {
    let desk = Desk::new();
    let url = &desk.registry.url;
    for command in [
        format!("npm install left-pad --registry {url}/npm"),
        format!("PIP_INDEX_URL={url}/pypi pip install requests"),
        format!("pip install {url}/a-1.whl"),
    ] {
        desk.bash(&command).is("ask", "could not be checked: it does not come from your usual registry");
    }
    desk.bash("npm install @a/../../admin").is("ask", "that is not a package's name");
    desk.write(".npmrc", &format!("registry={url}/other")).is("ask", "says where packages come from");
    assert_eq!(*desk.registry.asked.lock(), [""; 0]);
}

#[test]
fn a_manifest_is_compared_with_the_file_on_disk() {
    let desk = Desk::new();
    desk.put("Cargo.toml", "[package]\nversion = \"0.1.0\"\n[dependencies]\nserde = \"1.0\"\n");
    desk.edit("Cargo.toml", "0.1.0", "0.2.0").is("pass", "");
    desk.edit("Cargo.toml", "\"1.0\"", "{ version = \"1.0\", features = [\"rc\"] }\nutil.path = \"../util\"")
        .is("pass", "");
    desk.edit("Cargo.toml", "\"1.0\"", "\"2\"").is("ask", "it moves the crate serde to 2; it exists");
    desk.edit("Cargo.toml", "\"1.0\"", "\"*\"").is("ask", "unpinned");
    desk.edit("Cargo.toml", "serde =", "a = { package = \"mad\", version = \"1\" }\nserde =")
        .is("ask", "crate mad 1; it does NOT");
    desk.edit("Cargo.toml", "\"1.0\"", "\"1.0").is("ask", "cannot read which dependencies");
    desk.bash("sed -i s/1.0/2/ Cargo.toml").is("ask", "cannot read which dependencies");

    desk.write("package.json", r#"{"scripts": {"test": "jest"}}"#).is("pass", "");
    desk.write("package.json", r#"{"devDependencies": {"left-pad": "latest"}}"#).is("ask", "left-pad latest, unpinned");
    desk.write("package.json", r#"{"pnpm": {"overrides": {"left-pad": "*"}}}"#).is("ask", "left-pad *, unpinned");
    desk.write("pyproject.toml", "[project]\ndependencies = ['requests>=2; os_name == \"nt\"']")
        .is("ask", "requests >=2; it exists");
    desk.write("pyproject.toml", "[tool.poetry.dependencies]\npython = '^3.12'\nmad = '^1'")
        .is("ask", "mad ^1; it does NOT");
    desk.put("requirements-dev.txt", "\u{feff}requests==2.32.0 # http\r\n");
    desk.bash("cd . && echo mad==1 >> requirements-dev.txt")
        .is("ask", "it adds the Python package mad ==1; it does NOT");
    desk.bash("cat > requirements-dev.txt <<EOF\nrequests==2.32.0\nEOF").is("pass", "");
}

#[test]
fn a_rule_for_new_dependencies_covers_only_those_that_exist() {
    let desk = Desk::new();
    desk.settings("policy: {rules: [{verdict: allow, verbs: [add-dependency]}]}");
    desk.bash("cargo add serde@1").is("pass", "");
    desk.bash("cargo add serde@1 serde-mad@1").is("ask", "does NOT exist");
}
