//! The baseline: the very toolchain that the server runs, with no sandbox to make.
//!
//! An installed toolchain works only at its own paths, so commands run from shells that were started in its root
//! beforehand. What is timed is one fork and exec, with an empty environment but for what the toolchain needs.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::{fs, iter};

use tempfile::TempDir;
use tollbox_languages::Toolchain;
use tollbox_sandbox::Entry;

pub struct Bare {
    /// bubblewrap's arguments for the root.
    root: Vec<String>,
    /// The directory that all work is in, and each shell's home.
    scratch: TempDir,
    idle: Mutex<Vec<Child>>,
}

impl Bare {
    pub fn new(toolchain: &Toolchain) -> Self {
        let scratch = tempfile::tempdir_in("/dev/shm").unwrap();
        let text = |path: &Path| path.display().to_string();
        let mut root = Vec::new();
        for (index, (path, entry)) in toolchain.entries.iter().enumerate() {
            let copy = scratch.path().join(index.to_string());
            root.extend(match entry {
                Entry::Mount(source) => ["--ro-bind".into(), text(source), text(path)],
                Entry::Link(target) => ["--symlink".into(), text(target), text(path)],
                Entry::File(content) => {
                    fs::write(&copy, content).map(|()| ["--ro-bind".into(), text(&copy), text(path)]).unwrap()
                }
            });
        }
        let (home, bin) = (text(scratch.path()), text(toolchain.program.parent().unwrap()));
        let rest = format!(
            "--proc /proc --dev /dev --tmpfs /tmp --bind {home} {home} --clearenv --setenv HOME {home} \
             --setenv PATH {bin}:/usr/bin:/bin --setenv LANG C.UTF-8 --setenv PYTHONDONTWRITEBYTECODE 1"
        );
        root.extend(rest.split(' ').map(String::from));
        Self { root, scratch, idle: Mutex::default() }
    }

    /// Saves `files` in a new directory, runs a shell command there, and returns its output.
    pub fn run(&self, command: &str, files: &[(&str, &str)]) -> String {
        let directory = self.save(files);
        let idle = self.idle.lock().unwrap().pop();
        let start = || {
            Command::new("bwrap").args(&self.root).arg("/bin/sh").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
        };
        let mut shell = idle.unwrap_or_else(|| start().unwrap());
        writeln!(
            shell.stdin.as_mut().unwrap(),
            "cd {}; {{ {command}; }} </dev/null; printf '%s\\0' $?",
            directory.path().display()
        )
        .unwrap();
        let mut output = Vec::new();
        BufReader::with_capacity(1 << 16, shell.stdout.as_mut().unwrap()).read_until(0, &mut output).unwrap();
        self.idle.lock().unwrap().push(shell);
        let output = String::from_utf8(output).unwrap();
        output
            .strip_suffix("0\0")
            .filter(|text| text.is_empty() || text.ends_with('\n'))
            .unwrap_or_else(|| panic!("{command} failed"))
            .into()
    }

    /// Runs `argv` in a cold bubblewrap: new namespaces, with no cgroup or seccomp filter.
    pub fn bubblewrap(&self, argv: &[&str], files: &[(&str, &str)]) -> String {
        let directory = self.save(files);
        let options = iter::once("--unshare-all").chain(self.root.iter().map(String::as_str));
        let output =
            Command::new("bwrap").args(options).arg("--chdir").arg(directory.path()).args(argv).output().unwrap();
        assert!(output.status.success(), "{argv:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn save(&self, files: &[(&str, &str)]) -> TempDir {
        let directory = tempfile::tempdir_in(&self.scratch).unwrap();
        for (name, content) in files {
            let path = directory.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
        }
        directory
    }
}

impl Drop for Bare {
    fn drop(&mut self) {
        // Waiting closes a shell's input, which ends it.
        self.idle.get_mut().unwrap().iter_mut().for_each(|shell| _ = shell.wait());
    }
}
