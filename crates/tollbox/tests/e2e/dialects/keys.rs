//! Every dialect takes a key in every place, and charges it alike.

use std::fs::File;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{DataDir, balance, request};
use crate::support::{Server, tollbox};

fn runs() -> [(&'static str, Value); 7] {
    let piston = json!({ "language": "python", "version": "*", "files": [{ "content": "1" }] });
    let judge0 = json!({ "language_id": 71, "source_code": "1" });
    [
        ("/api/v2/execute", piston.clone()),
        ("/api/v2/piston/execute/", piston),
        ("/submissions/", judge0.clone()),
        ("/submissions?wait=true", judge0.clone()),
        ("/submissions/batch", json!({ "submissions": [judge0] })),
        ("/extra/submissions", json!({ "language_id": 10, "source_code": "1" })),
        ("/run_code", json!({ "language": "python", "code": "1" })),
    ]
}

#[test]
fn a_peers_run_costs_what_execute_does_and_a_refusal_nothing() {
    let data_dir = DataDir::new();
    let (key, server) =
        (data_dir.key(&["--balance", "0.14"]), data_dir.serve(&["--require-key", "--price", "execute=0.02"]));
    let post = |path, key, body: &Value| request(&server, "POST", path, &[("x-auth-token", key)], &body.to_string());
    for (path, body) in runs() {
        assert_eq!([post(path, "", &body).status(), post(path, "wrong", &body).status()], [401; 2], "{path}");
        assert!([400, 422].contains(&post(path, &key, &json!({})).status().as_u16()), "{path}");
        let answer = post(path, &key, &body);
        assert!(answer.status().is_success() && answer.headers().contains_key("tollbox-receipt"), "{path}");
    }
    assert_eq!(balance(&server, &key), "0.00");
    for (path, body) in runs() {
        assert_eq!(post(path, &key, &body).status(), 402, "{path}");
    }
}

#[test]
fn a_key_travels_in_a_header_or_the_url_and_is_never_logged() {
    let data_dir = DataDir::new();
    let (key, log) = (data_dir.key(&[]), data_dir.0.path().join("log"));
    let mut command = tollbox();
    command.args(["serve", "--cold", "--require-key", "--log-level", "debug", "--data-dir"]).arg(data_dir.0.path());
    command.stderr(File::create(&log).unwrap());
    let server = Server::of(command);
    let basic = |pair: String| format!("Basic {}", BASE64_STANDARD.encode(pair));
    let body = json!({ "language": "python", "code": "1" }).to_string();
    for (path, authorization, status) in [
        (format!("/key/{key}/run_code"), String::new(), 200),
        (format!("/run_code?x=1&api_key={key}"), String::new(), 200),
        (format!("/run_code?X-Auth-Token={key}"), String::new(), 200),
        ("/run_code".into(), basic(format!("user:{key}")), 200),
        ("/run_code".into(), basic(format!("{key}:")), 200),
        ("/run_code".into(), key.clone(), 200),
        (format!("/key/{key}/missing"), String::new(), 404),
        (format!("/key/{key}/health"), String::new(), 405),
    ] {
        let answer = request(&server, "POST", &path, &[("authorization", &authorization)], &body);
        assert_eq!(answer.status(), status, "{path} {authorization}");
        assert!(!std::io::read_to_string(answer.into_body()).unwrap().contains(&key));
    }
    drop(server);
    let log = std::fs::read_to_string(log).unwrap();
    assert!(log.contains("/run_code") && !log.contains(&key), "{log}");
}
