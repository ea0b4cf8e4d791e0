//! The built program as a server on loopback, and a client that sends exactly what it is given.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

use warcstore::Value;

use crate::harness::Scratch;

pub struct Served {
    pub process: Child,
    pub address: String,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

impl Served {
    pub fn start(scratch: &Scratch, arguments: &str) -> Served {
        let (mut process, mut line) = (
            scratch.command(&format!("serve --listen 127.0.0.1:0 {arguments}")).spawn().unwrap(),
            String::new(),
        );
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        Served { process, address: line.split('/').nth(2).expect("it did not start").to_owned() }
    }

    pub fn connect(&self, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let _ = stream.write_all(request.as_bytes());
        stream
    }

    pub fn send(&self, request: &str) -> Response {
        let mut bytes = Vec::new();
        let _ = self.connect(request).read_to_end(&mut bytes);
        let end = bytes.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
        let head = String::from_utf8_lossy(&bytes[..end]).into_owned();
        Response { status: head[9..12].parse().unwrap(), head, body: bytes[end + 4..].to_vec() }
    }

    /// HTTP/1.0 has no chunks to undo.
    pub fn get_with(&self, target: &str, header: &str) -> Response {
        self.send(&format!("GET {target} HTTP/1.0\r\nHost: localhost\r\n{header}\r\n\r\n"))
    }

    pub fn get(&self, target: &str) -> Response {
        self.get_with(target, "Accept: */*")
    }

    /// As a browser asks for a page in its window.
    pub fn navigate(&self, target: &str) -> Response {
        self.get_with(target, "Accept: text/html\r\nSec-Fetch-Dest: document")
    }

    #[track_caller]
    pub fn text(&self, target: &str) -> String {
        self.get(target).has_status(200).text()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Response {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    pub fn has_status(self, status: u16) -> Response {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    #[track_caller]
    pub fn shows(self, parts: &[&str]) -> Response {
        parts
            .iter()
            .for_each(|part| assert!(self.text().contains(part), "expected {part:?} in: {}", self.text()));
        self
    }
}

/// Waits for a running server to notice a change.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    for _ in 0..600 {
        if holds() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    panic!("it did not happen within a minute");
}
