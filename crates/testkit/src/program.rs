//! Runs another program under a deadline.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::deadline::{PATIENCE, poll};
use crate::variable;

/// The developer's own settings and cloud keys must not reach a program under test.
const HIDDEN: &[&str] = &["AWS_", "ALIBABA_", "ODPS_", "OSS_", "KAKEHI_", "RUST_LOG"];

/// A command line. Its `AWS_*` variables point at the tests' S3 server.
#[must_use]
pub struct Program {
    command: Command,
    input: Option<Vec<u8>>,
    limit: Duration,
}

impl From<Command> for Program {
    fn from(mut command: Command) -> Self {
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if HIDDEN.iter().any(|prefix| text.starts_with(prefix)) && !text.contains("_TEST_") {
                command.env_remove(&name);
            }
        }
        let s3 = variable("KAKEHI_TEST_S3");
        command.envs(kakehi_testservers::s3::environment(&s3));
        Self {
            command,
            input: None,
            limit: PATIENCE,
        }
    }
}

impl Program {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Command::new(program).into()
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// All of its standard input. Without this, that is a pipe which [`Running::finish`] closes.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self
    }

    /// Another deadline than [`PATIENCE`].
    pub fn limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    /// Runs it to its end, whatever the exit code.
    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().finish()
    }

    #[track_caller]
    pub fn spawn(mut self) -> Running {
        // Files, not pipes: they never fill up, and can be read while the program runs.
        let streams = TempDir::new().unwrap();
        let path = |name| streams.path().join(name);
        let stdin = self.input.map_or_else(Stdio::piped, |input| {
            fs::write(path("stdin"), input).unwrap();
            File::open(path("stdin")).unwrap().into()
        });
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        let line = words
            .map(OsStr::to_string_lossy)
            .collect::<Vec<_>>()
            .join(" ");
        let child = self
            .command
            .stdin(stdin)
            .stdout(File::create(path("stdout")).unwrap())
            .stderr(File::create(path("stderr")).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("starting `{line}`: {error}"));
        Running {
            child,
            line,
            streams,
            limit: self.limit,
        }
    }
}

/// A program that is still running. It is killed on drop.
pub struct Running {
    child: Child,
    line: String,
    streams: TempDir,
    limit: Duration,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn stdin(&mut self) -> &mut ChildStdin {
        self.child.stdin.as_mut().unwrap()
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Does nothing if the program has ended.
    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// Waits for a whole line that holds `text`, on either stream, and returns it.
    #[track_caller]
    pub fn wait_for_line(&mut self, text: &str) -> String {
        let found = poll(self.limit, || {
            let running = self.is_running();
            let line = [self.stdout(), self.stderr()].iter().find_map(|stream| {
                let mut lines = stream.split_inclusive('\n');
                let line = lines.find(|line| line.contains(text) && line.ends_with('\n'))?;
                Some(line.trim_end().to_owned())
            });
            (line.is_some() || !running).then_some(line)
        });
        match found.flatten() {
            Some(line) => line,
            None => panic!("no line holds {text:?}: {}", self.output()),
        }
    }

    /// Closes its standard input and waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Output {
        drop(self.child.stdin.take());
        let ended = poll(self.limit, || (!self.is_running()).then_some(())).is_some();
        let output = self.output();
        assert!(ended, "still running after {:?}: {output}", self.limit);
        output
    }

    fn output(&mut self) -> Output {
        let status = self.child.try_wait().unwrap();
        Output {
            code: status.and_then(|status| status.code()),
            signal: status.and_then(|status| status.signal()),
            stdout: self.stdout(),
            stderr: self.stderr(),
            line: self.line.clone(),
        }
    }

    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.streams.path().join(stream)).unwrap()).into_owned()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// How a program ended. Its assertions show everything that it printed.
#[derive(Debug)]
pub struct Output {
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    line: String,
}

impl Output {
    /// Asserts that it exited with 0.
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits_with(0)
    }

    #[track_caller]
    pub fn exits_with(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit code {code}: {self}");
        self
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?}: {self}");
        self
    }

    /// Standard output, as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.parse(&self.stdout)
    }

    /// Standard output, as one JSON value a line.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| self.parse(line)).collect()
    }

    #[track_caller]
    fn parse(&self, text: &str) -> Value {
        match serde_json::from_str(text) {
            Ok(value) => value,
            Err(error) => panic!("not JSON ({error}): {self}"),
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "`{}`", self.line)?;
        writeln!(f, "code {:?}, signal {:?}", self.code, self.signal)?;
        writeln!(
            f,
            "--- stdout\n{}\n--- stderr\n{}",
            self.stdout, self.stderr
        )
    }
}
