//! For the tests of each store: a PostgreSQL server of the test's own, which listens only on a socket in its directory.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use tollbox_database::postgres::Database;

pub struct Server {
    server: Child,
    directory: TempDir,
}

impl Server {
    pub fn start() -> Self {
        let directory = tempfile::tempdir().unwrap();
        std::fs::set_permissions(&directory, PermissionsExt::from_mode(0o755)).unwrap();
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/postgres"));
        command.arg(directory.path().join("data")).args(["-c", "listen_addresses=", "-c", "fsync=off"]);
        let mut server = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(server.stderr.take().unwrap()).lines().map_while(std::io::Result::ok);
        assert!(log.any(|line| line.contains("ready to accept connections")), "PostgreSQL did not start");
        std::thread::spawn(|| log.for_each(drop));
        Self { server, directory }
    }

    pub async fn connect(&self) -> Database {
        let url = format!("postgres://tollbox@/postgres?host={}/data", self.directory.path().display());
        Database::connect(&url).await.unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        Command::new("sh").args(["-c", "kill -QUIT $0", &self.server.id().to_string()]).status().unwrap();
        self.server.wait().unwrap();
    }
}
