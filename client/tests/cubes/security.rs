//! TLS, client certificates and tokens, from the client's side.

use rustix::process::Signal;

use crate::certificates::{CredentialFixture, SECRET};
use crate::process::{Server, create_workspace_command, wait_for_exit, wait_until};
use crate::run::*;

fn solve(files: &CredentialFixture, server: &str, arguments: &str) -> RunResult {
    let mut command = create_command(&format!("solve tower --server {server} {arguments}"));
    run_command(command.current_dir(&files.0), TOWER_SAMPLE)
}

const TLS_ARGUMENTS: &str = "--tls-cert ours.pem --tls-key ours.key";

#[test]
fn token_is_required_except_for_health_and_never_printed() {
    let files = CredentialFixture::new();
    let mut server = files.start_server("--token-file token --log-level trace");
    assert_eq!(solve(&files, &server.address, "--token-file token").stdout, TOWER_ANSWER);
    assert_error(&solve(&files, &server.address, ""), "--token-file must hold");
    assert_error(
        &solve(&files, &server.address, "--token-file wrong-token"),
        "--token-file must hold",
    );
    run_for_stdout(&format!("health --server {}", server.address), "");

    server.send_signal(Signal::TERM);
    let (_, log) = server.wait_for_exit();
    assert!(log.contains("Unauthenticated") && !log.contains(SECRET), "{log}");
    for mut help in [create_workspace_command("cubes-server"), create_command("solve")] {
        let help_text = run_command(help.arg("--help").env("CUBES_TOKEN_FILE", SECRET), "").stdout;
        assert!(help_text.contains("CUBES_TOKEN_FILE") && !help_text.contains(SECRET));
    }
}

#[test]
fn refuses_plaintext_token_unless_host_is_loopback() {
    // This name reaches our own server, but is not one that the client may trust to be loopback.
    let files = CredentialFixture::new();
    let server = files.start_server("--token-file token");
    let other_name = server.address.replace("127.0.0.1", "127.1");
    assert_error(
        &solve(&files, &other_name, "--token-file token"),
        "will not send the token in plaintext",
    );
}

#[test]
fn rejects_server_with_untrusted_issuer_or_other_name() {
    let files = CredentialFixture::new();
    let server = files.start_server(&format!("{TLS_ARGUMENTS} --token-file token"));
    assert_eq!(
        solve(&files, &server.address, "--ca-cert ours-ca.pem --token-file token").stdout,
        TOWER_ANSWER
    );
    assert_error(
        &solve(&files, &server.address, "--ca-cert theirs-ca.pem"),
        "no trusted CA signed the server's certificate; check --ca-cert",
    );
    let other_name = server.address.replace("127.0.0.1", "localhost");
    assert_error(&solve(&files, &other_name, "--ca-cert ours-ca.pem"), "--tls-server-name");
    let named = "--ca-cert ours-ca.pem --token-file token --tls-server-name cubes.test";
    assert_eq!(solve(&files, &other_name, named).stdout, TOWER_ANSWER);
    let mut with_system_roots =
        create_command(&format!("solve tower --server https://{}", server.address));
    with_system_roots.env("SSL_CERT_FILE", files.path("theirs-ca.pem"));
    assert_error(&run_command(&mut with_system_roots, "0\n"), "no trusted CA signed");
    with_system_roots.env("SSL_CERT_FILE", files.path("ours-ca.pem"));
    assert_eq!(run_command(&mut with_system_roots, "0\n").exit_code, 0);
    assert_error(&solve(&files, &server.url(), ""), "https://");
    assert_error(&solve(&files, &server.url(), "--ca-cert ours-ca.pem"), "is plaintext");
}

#[test]
fn error_explains_missing_or_unusable_server_certificate() {
    let files = CredentialFixture::new();
    let key = rcgen::KeyPair::generate().expect("a key");
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    files.write("ca.pem", authority.self_signed(&key).expect("signed").pem());
    files.write("ca.key", key.serialize_pem());
    files.write("older-ca.pem", CredentialFixture::new().read("ours-ca.pem"));
    for (tls, trusted, expected_hint) in [
        ("", "ours-ca.pem", "if the server has no TLS"),
        ("--tls-cert ca.pem --tls-key ca.key", "ca.pem", "not the CA's own"),
        (TLS_ARGUMENTS, "older-ca.pem", "an older one with the same name"),
    ] {
        let server = files.start_server(tls);
        assert_error(
            &solve(&files, &server.address, &format!("--ca-cert {trusted}")),
            expected_hint,
        );
    }
}

#[test]
fn error_explains_rejected_client_certificate() {
    let files = CredentialFixture::new();
    let server = files.start_server(&format!("{TLS_ARGUMENTS} --client-ca ours-ca.pem"));
    let solve_with_identity = |identity: &str| {
        solve(&files, &server.address, &format!("--ca-cert ours-ca.pem {identity}"))
    };
    assert_eq!(
        solve_with_identity("--client-cert ours.pem --client-key ours.key").stdout,
        TOWER_ANSWER
    );
    // Only the first number in a certificate changes, and that is its version.
    files.write("old.pem", files.read("ours.pem").replacen("gAwIBAg", "gAwIBAA", 1));
    for (identity, expected_hint) in [
        ("", "requires a client certificate; check --client-cert"),
        (
            "--client-cert theirs.pem --client-key theirs.key",
            "does not trust the client certificate",
        ),
        ("--client-cert ours.pem --client-key theirs.key", "key does not match the certificate"),
        ("--client-cert old.pem --client-key ours.key", "must be version 3"),
    ] {
        // The server closes the connection after its alert, which must be read on every run.
        for _ in 0..10 {
            let result = solve_with_identity(identity);
            assert_error(&result, expected_hint);
            assert_eq!(result.stdout, "");
        }
    }
}

#[test]
fn skips_replica_that_rejects_token() {
    let files = CredentialFixture::new();
    files.write("tokens", format!("{SECRET} first\nunused second\n"));
    let servers = ["wrong-token", "token", "wrong-token"]
        .map(|file| files.start_server(&format!("--token-file {file}")));
    let addresses = servers.each_ref().map(|server| server.address.as_str()).join(",");
    // The picker starts at a random replica. Every run must succeed.
    wait_until(|| {
        assert_eq!(solve(&files, &addresses, "--token-file tokens").stdout, TOWER_ANSWER);
        servers[0].read_metric(&["handled_total", "StreamTowers", "Unauthenticated"]) > 0.0
    });
}

#[test]
fn waits_for_restarting_replica_if_another_rejects_token() {
    let files = CredentialFixture::new();
    let rejecting = files.start_server("--token-file wrong-token");
    // No other test takes a port on this address while the replica is down.
    let ip = if cfg!(target_os = "linux") { "127.0.0.78" } else { "127.0.0.1" };
    let listener = std::net::TcpListener::bind((ip, 0)).expect("a port");
    let address = listener.local_addr().expect("bound").to_string();
    drop(listener);

    let token_file = files.path("token").display().to_string();
    let mut solve = PipedRun::start(&format!(
        "solve tower --patience 1m --token-file {token_file} --server {},{address}",
        rejecting.address
    ));
    solve.write(TOWER_SAMPLE);
    wait_until(|| {
        rejecting.read_metric(&["handled_total", "StreamTowers", "Unauthenticated"]) > 0.0
    });
    let _restarted = Server::start(&["--listen", &address, "--token-file", &token_file]);
    let result = solve.close_stdin_and_wait();
    assert_eq!((result.exit_code, result.stdout.as_str()), (0, TOWER_ANSWER), "{result:?}");
}

#[test]
fn rejected_token_is_reported_at_once_if_localhost_has_unused_ip_version() {
    let files = CredentialFixture::new();
    let server = files.start_server("--token-file token");
    let name = server.address.replace("127.0.0.1", "localhost");
    let mut solve = PipedRun::start(&format!("solve tower --patience 1day --server {name}"));
    solve.write(TOWER_SAMPLE);
    assert_eq!(wait_for_exit(&mut solve.child).code(), Some(2));
    assert_error(&solve.close_stdin_and_wait(), "--token-file must hold");
}

#[test]
fn error_names_unsupported_pem_label() {
    let files = CredentialFixture::new();
    files.write(
        "trusted.pem",
        files.read("ours-ca.pem").replace("CERTIFICATE", "TRUSTED CERTIFICATE"),
    );
    let server = files.start_server(TLS_ARGUMENTS);
    let result = solve(&files, &server.address, "--ca-cert trusted.pem");
    assert_error(&result, "expected the label `CERTIFICATE`, found `TRUSTED CERTIFICATE`");
}

#[test]
fn empty_variable_is_unset_unless_it_is_credential_path() {
    let solve = |name: &str| run_command(create_command("solve tower").env(name, ""), TOWER_SAMPLE);
    assert_eq!(solve("CUBES_SERVER").stdout, TOWER_ANSWER);
    assert_error(&solve("CUBES_CA_CERT"), "CUBES_CA_CERT is empty");
}

#[test]
fn prints_note_if_credentials_have_no_server() {
    let result = run("solve tower --ca-cert ca.pem", TOWER_SAMPLE);
    assert_eq!(result.stdout, TOWER_ANSWER);
    assert_eq!(result.stderr, "note: solving locally, because there is no --server\n");
}
