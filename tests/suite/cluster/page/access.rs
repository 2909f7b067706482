//! Who can call the page's server, and what it gives away.

use std::io::{Read, Write};

use super::{browser::fetch, *};

/// The address of an empty page on another port.
fn another_site() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/", listener.local_addr().unwrap());
    let page = b"HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\n<body>";
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            std::thread::spawn(move || stream.read(&mut [0; 8192]).and_then(|_| stream.write_all(page)));
        }
    });
    address
}

#[test]
fn only_the_tab_that_opened_the_link_can_read_or_decide() {
    let world = World::shared();
    let (agent, prod) = (world.agent(), world.namespace_with_api("prod", 1));
    let name = scale(&agent, &prod, 0);
    let mut tab = Tab::of(&world.admin);
    let link = tab.server.as_mut().unwrap().link();
    let (origin, code) = link.split_once("/#code=").unwrap();
    let token = tab.eval("sessionStorage.token");
    let token = token.as_str().unwrap();
    assert_eq!(
        tab.eval("[document.cookie, localStorage.length, location.href.includes('code=')]"),
        json!(["", 0, false])
    );

    let (bearer, unspent) = (format!("Bearer {token}"), format!("Bearer {code}"));
    let (own, signed) = (("origin", origin), ("authorization", bearer.as_str()));
    let post = |call: &str, headers: &[(&str, &str)], body: &str| {
        fetch("POST", &format!("{origin}/api/{call}"), headers, body)
    };
    let approval = json!({"name": name, "choice": "Approved", "reason": ""}).to_string();
    for (headers, status, why) in [
        (&[own][..], 401, "open the link"),
        (&[own, ("authorization", "Bearer ")], 401, "open the link"),
        (&[own, ("authorization", &unspent)], 401, "open the link"),
        (&[signed], 403, "only the page itself"),
        (&[signed, ("origin", "http://127.0.0.1:1")], 403, "only the page itself"),
        (&[signed, ("origin", "null")], 403, "only the page itself"),
        (&[signed, own, ("host", "rebound.example")], 403, "only at the address"),
    ] {
        for call in ["decide", "detail"] {
            let answer = post(call, headers, &approval);
            assert_eq!(answer.status(), status, "{call} with {headers:?}");
            assert_has(answer.body(), why);
        }
    }
    assert_eq!(fetch("GET", &format!("{origin}/api/runs"), &[], "").status(), 405);
    assert_has(post("decide", &[own, signed], "{").body(), "cannot read the call");

    // A page on another port gets nowhere even with the token, and cannot frame this one.
    tab.open(&another_site());
    assert_eq!(tab.eval("sessionStorage.length"), 0);
    let request = json!({"method": "POST", "headers": {"authorization": bearer}, "body": approval});
    assert_eq!(tab.eval(&format!("fetch('{origin}/api/decide', {request}).catch(error => error.name)")), "TypeError");
    let frame = format!("Object.assign(document.createElement('iframe'), {{src: '{origin}', onload: () => done()}})");
    tab.eval(&format!("new Promise(done => document.body.append({frame}))"));
    tab.send("/frame", &json!({"id": 0}));
    assert_has(tab.eval("location.href").as_str().unwrap(), "chrome-error:");
    tab.send("/se/log", &json!({"type": "browser"}));
    assert!(decisions(&world, &name).is_null());
    assert_eq!(world.replicas(&prod), 1);

    assert_eq!(post("enter", &[own, ("authorization", &unspent)], "null").body(), &json!(token).to_string());
    tab.open(origin);
    tab.find(&row(&name));
    tab.eval("sessionStorage.clear()");
    // Left open, the old page would lock by itself, and the next link could arrive in the middle of its reload.
    tab.open("about:blank");
    tab.open(&link);
    tab.find("//h2[.='This tab is not signed in']");
    tab.review("locked");
    let next = tab.server.as_mut().unwrap().link();
    tab.open(&next);
    tab.find(&row(&name));

    assert_eq!(post("decide", &[own, signed], &approval).status(), 200);
    assert_eq!(world.settled(&name)["phase"], "Executed");
}

#[test]
fn no_payload_or_reverse_reaches_the_browser() {
    let world = World::shared();
    let (agent, dev) = (world.agent_with("edit"), world.namespace("dev"));
    world.admin.kubectl(&format!("-n {dev} create configmap m --from-literal=password=old-hunter2")).ok();
    agent.patch(&format!("-n {dev} configmap/m"), &json!({"data": {"password": "new-hunter2"}})).ok();
    assert_eq!(world.outcomes(&agent).len(), 1);
    let entry = world.entries(&agent).remove(0);
    assert_has(entry["spec"]["reverse"].to_string(), "hunter2");

    let mut server = serve(&world.admin);
    let link = server.link();
    let (origin, code) = link.split_once("/#code=").unwrap();
    let call = |call: &str, secret: &str, body: serde_json::Value| {
        let headers = [("origin", origin), ("authorization", &format!("Bearer {}", secret.trim_matches('"')))];
        fetch("POST", &format!("{origin}/api/{call}"), &headers, &body.to_string()).into_body()
    };
    let (token, name) = (call("enter", code, json!(null)), entry["metadata"]["name"].as_str().unwrap());
    for (what, body) in
        [("detail", json!({"name": name})), ("ledger", json!({"text": dev})), ("undo-plan", json!({"entry": name}))]
    {
        let answer = eventually(what, || Some(call(what, &token, body.clone())).filter(|answer| answer.contains(name)));
        assert!(!["hunter2", "payload", "\"reverse\""].iter().any(|word| answer.contains(word)), "{answer}");
    }
    // That was plan 1. Only the plan that was shown last can be carried out.
    call("undo-plan", &token, json!({"entry": name}));
    assert_has(call("undo-start", &token, json!(1)), "this plan has been used or replaced");
    assert_eq!(world.admin.get(&format!("-n {dev} configmap/m"))["data"]["password"], "new-hunter2");
}
