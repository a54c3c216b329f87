//! What a server holds while nobody calls.

use std::thread;
use std::time::Duration;

use serde_json::json;
use tollbox_languages::{Catalogue, InstallSpec, Set};

use crate::common::memory_mib;
use crate::contenders::{Bench, Server};
use crate::measure::Target::AtMost;

/// Starts a server of its own, since the other groups fill pools too.
pub fn idle(bench: &Bench) {
    let server = Server::free(&bench.options.data_dir);
    let report = |state: &str, seconds, target: f64| {
        thread::sleep(Duration::from_secs(seconds));
        let mib = memory_mib(server.serving.pid(), &["Pss"]);
        println!("| Proportional set size, {state} | {mib:.0} MiB | | | {} | |", AtMost(target).judge(mib));
    };
    report("idle after its start", 2, 53.0);
    let catalogue = Catalogue::load(&bench.options.data_dir.join("catalogue")).unwrap();
    for spec in InstallSpec::of_set(&catalogue, Set::Core).unwrap() {
        let job = json!({ "language": spec.language.name, "code": spec.language.example, "stdin": "42" });
        assert_eq!(server.send("/api/code/execute", &[], &job).body()["status"], "ok", "install the core set");
    }
    report("idle after a call in each core language", 32, 400.0);
}
