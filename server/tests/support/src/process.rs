//! A real `cubes-server` on a free loopback port.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// Far longer than anything takes. It turns a hang into a failure, and measures nothing.
pub const HANG_TIMEOUT: Duration = Duration::from_secs(60);

pub const FREE_PORT_ARGUMENTS: [&str; 4] =
    ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"];

/// Where a server listens.
#[derive(Clone)]
pub struct Endpoint {
    pub address: String,
}

impl Endpoint {
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The whole response from a metrics port.
    pub fn get(&self, path: &str) -> String {
        let mut socket = TcpStream::connect(&self.address).expect("a connection");
        write!(socket, "GET {path} HTTP/1.1\r\nHost: test\r\n\r\n").expect("a request");
        let mut response = String::new();
        socket.read_to_string(&mut response).expect("a response");
        response
    }

    /// The sum of the samples whose lines hold all of `parts`. There must be one.
    #[track_caller]
    pub fn read_metric(&self, parts: &[&str]) -> f64 {
        let page = self.get("/metrics");
        let samples = page.lines().filter(|line| !line.starts_with('#'));
        let matching = samples.filter(|line| parts.iter().all(|part| line.contains(part)));
        let values = matching.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok());
        values.reduce(|sum, value| sum + value).unwrap_or_else(|| panic!("no series has {parts:?}"))
    }
}

pub struct Server {
    endpoint: Endpoint,
    pub start_line: String,
    child: Child,
    log: Receiver<String>,
}

impl std::ops::Deref for Server {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

/// One of the workspace's programs, with none of the test process's `CUBES_*` variables.
pub fn create_workspace_command(name: &str) -> Command {
    // Cargo names only the program of the test's own package, and puts the others beside it.
    let own = ["CARGO_BIN_EXE_cubes", "CARGO_BIN_EXE_cubes-server"]
        .into_iter()
        .find_map(std::env::var_os);
    let path = Path::new(&own.expect("Cargo runs this test")).with_file_name("").join(name);
    assert!(path.exists(), "{name} is not built: run `cargo test --workspace`");
    let mut command = Command::new(path);
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CUBES_"))
    {
        command.env_remove(name);
    }
    command
}

/// Waits until `condition` holds. It must be one that then stays true.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < HANG_TIMEOUT, "condition still false after {HANG_TIMEOUT:?}");
        sleep(Duration::from_millis(10));
    }
}

pub fn send_signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).expect("our own child");
}

pub fn wait_for_exit(child: &mut Child) -> ExitStatus {
    wait_until(|| child.try_wait().expect("our own child").is_some());
    child.wait().expect("it has exited")
}

impl Server {
    pub fn start(arguments: &[&str]) -> Self {
        Self::spawn(
            create_workspace_command("cubes-server")
                .env("CUBES_LISTEN", "127.0.0.1:0")
                .args(arguments),
        )
    }

    /// With metrics, on another free port.
    pub fn start_with_metrics(arguments: &[&str]) -> Self {
        Self::spawn(
            create_workspace_command("cubes-server").args(FREE_PORT_ARGUMENTS).args(arguments),
        )
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().expect("the server starts");
        let (lines, log) = mpsc::channel();
        let stderr = BufReader::new(child.stderr.take().expect("piped"));
        std::thread::spawn(move || {
            stderr.lines().map_while(Result::ok).try_for_each(|line| lines.send(line))
        });
        let start_line = log.recv_timeout(HANG_TIMEOUT).expect("a start-up line");
        Self {
            endpoint: Endpoint { address: parse_address_field("address", &start_line) },
            start_line,
            child,
            log,
        }
    }

    pub fn send_signal(&self, number: Signal) {
        send_signal(&self.child, number);
    }

    #[cfg(target_os = "linux")]
    pub fn forbid_new_descriptors(&self) {
        use rustix::process::{Resource, Rlimit, prlimit};

        let limit = Rlimit { current: Some(3), maximum: Some(3) };
        prlimit(Some(Pid::from_child(&self.child)), Resource::Nofile, limit)
            .expect("our own child");
    }

    /// Reads the log up to the next line that holds `text`, and returns that line.
    #[track_caller]
    pub fn wait_for_log_line(&self, text: &str) -> String {
        let mut lines = std::iter::from_fn(|| self.log.recv_timeout(HANG_TIMEOUT).ok());
        lines.find(|line| line.contains(text)).unwrap_or_else(|| panic!("no line has {text:?}"))
    }

    /// Waits for the exit, and returns the rest of the log.
    pub fn wait_for_exit(&mut self) -> (ExitStatus, String) {
        (wait_for_exit(&mut self.child), self.log.iter().map(|line| line + "\n").collect())
    }

    /// A field of `/proc/PID/status` in MiB, such as `VmHWM`.
    #[cfg(target_os = "linux")]
    pub fn read_status_mebibytes(&self, field: &str) -> usize {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).expect("it runs");
        let line = status.lines().find(|line| line.starts_with(field)).expect(field);
        line.split_whitespace().nth(1).and_then(|size| size.parse::<usize>().ok()).expect("a size")
            >> 10
    }

    pub fn metrics_endpoint(&self) -> Endpoint {
        Endpoint { address: parse_address_field("metrics", &self.start_line) }
    }

    #[track_caller]
    pub fn read_metric(&self, parts: &[&str]) -> f64 {
        self.metrics_endpoint().read_metric(parts)
    }

    pub fn read_reserved_bytes(&self) -> f64 {
        self.read_metric(&["cubes_memory_used_bytes"])
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// An address that refuses connections. The socket keeps anyone else from taking its port.
pub fn reserve_closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().expect("a socket");
    socket.bind(([127, 0, 0, 1], 0).into()).expect("a port");
    let address = socket.local_addr().expect("bound").to_string();
    (socket, address)
}

pub fn parse_address_field(field: &str, line: &str) -> String {
    let (_, rest) = line.split_once(field).unwrap_or_else(|| panic!("no {field} in {line}"));
    rest.trim_start_matches(['=', '"', ':'])
        .split([' ', '"'])
        .next()
        .expect("an address")
        .to_owned()
}
