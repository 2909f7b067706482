//! A package registry on this machine, for Cargo, npm and pip alike.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::Arc,
};

use parking_lot::Mutex;

const PAGES: [&str; 5] =
    ["/cargo/se/rd/serde", "/npm/left-pad", "/npm/@types%2fnode", "/pypi/requests/", "/other/3/f/foo"];

pub struct Registry {
    pub url: String,
    pub asked: Arc<Mutex<Vec<String>>>,
}

impl Registry {
    /// It never answers about `silent`, and fails on `broken`.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let registry = Self { url: format!("http://{}", listener.local_addr().unwrap()), asked: Arc::default() };
        let asked = registry.asked.clone();
        std::thread::spawn(move || {
            let mut held = vec![];
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default().to_owned();
                asked.lock().push(path.clone());
                let status = match path.as_str() {
                    "/npm/silent" => {
                        held.push(stream);
                        continue;
                    }
                    "/npm/broken" => 503,
                    path if PAGES.contains(&path) => 200,
                    _ => 404,
                };
                let _ = write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{{}}");
            }
        });
        registry
    }
}
