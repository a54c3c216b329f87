//! A caller of the session routes.

use serde_json::{Value, json};

pub use crate::caller::{Caller, OwnStore};

/// It is deleted when this is dropped.
pub struct Session {
    pub caller: Caller,
    pub id: String,
}

impl Caller {
    pub fn try_open(&self, request: Value) -> Value {
        self.send("POST", "/api/sessions", request.to_string().as_bytes())
    }

    #[track_caller]
    pub fn open(&self, request: Value) -> Session {
        let answer = self.try_open(request);
        Session { caller: self.clone(), id: answer["id"].as_str().unwrap_or_else(|| panic!("{answer}")).into() }
    }
}

impl Session {
    pub fn path(&self, rest: &str) -> String {
        format!("/api/sessions/{}{rest}", self.id)
    }

    pub fn send(&self, method: &str, rest: &str, body: &[u8]) -> Value {
        self.caller.send(method, &self.path(rest), body)
    }

    pub fn post(&self, rest: &str, body: Value) -> Value {
        self.send("POST", rest, body.to_string().as_bytes())
    }

    pub fn run(&self, code: &str) -> Value {
        self.post("/run", json!({ "code": code }))
    }

    pub fn exec(&self, command: &str) -> Value {
        self.post("/exec", json!({ "command": command }))
    }

    pub fn read(&self, file: &str) -> Vec<u8> {
        self.caller.bytes("GET", &self.path(&format!("/files/{file}")), b"").into_body()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if std::net::TcpStream::connect(&self.caller.url["http://".len()..]).is_ok() {
            self.send("DELETE", "", b"");
        }
    }
}
