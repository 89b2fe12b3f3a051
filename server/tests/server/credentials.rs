//! Loading and reloading certificates and tokens.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use cubes_proto::v1::FindCornerRequest;
use cubes_proto::v1::cube_service_client::CubeServiceClient;
use parking_lot::Mutex;
use rustix::process::Signal;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Identity};
use tonic::{Code, Request, Status};

use crate::certificates::{CredentialFixture, SECRET};
use crate::client::*;
use crate::process::{Endpoint, Server};

/// The CAs that a client trusts, the owner of its certificate, and its token.
type ClientIdentity = (&'static [&'static str], &'static str, &'static str);

async fn connect(
    server: &Endpoint,
    files: &CredentialFixture,
    (trusted, owner, _): ClientIdentity,
) -> Channel {
    let authorities =
        trusted.iter().map(|name| Certificate::from_pem(files.read(&format!("{name}-ca.pem"))));
    let identity = Identity::from_pem(
        files.read(&format!("{owner}.pem")),
        files.read(&format!("{owner}.key")),
    );
    let tls = ClientTlsConfig::new().ca_certificates(authorities).identity(identity);
    let endpoint = Channel::from_shared(format!("https://{}", server.address)).expect("a URL");
    endpoint.tls_config(tls).expect("usable files").connect_lazy()
}

async fn call_with_token(channel: Channel, token: &str) -> Result<(), Status> {
    let mut request = Request::new(FindCornerRequest { cube: Some([1; 6].into()) });
    request
        .metadata_mut()
        .insert("authorization", format!("Bearer {token}").parse().expect("ASCII"));
    CubeServiceClient::new(channel).find_corner(request).await.map(drop)
}

async fn connect_and_call(
    server: &Endpoint,
    files: &CredentialFixture,
    client: ClientIdentity,
) -> Result<(), Status> {
    call_with_token(connect(server, files, client).await, client.2).await
}

/// Replaces the `live` directory in one step, as Kubernetes does with a mounted Secret.
fn publish_credentials(
    files: &CredentialFixture,
    version: &str,
    owner: &str,
    client_cas: &[&str],
    tokens: &str,
) {
    fs::create_dir(files.path(version)).expect("a directory");
    let authorities: String =
        client_cas.iter().map(|name| files.read(&format!("{name}-ca.pem"))).collect();
    let (cert, key) = (files.read(&format!("{owner}.pem")), files.read(&format!("{owner}.key")));
    for (name, text) in [("cert", &*cert), ("key", &key), ("ca", &authorities), ("tokens", tokens)]
    {
        files.write(&format!("{version}/{name}"), text);
    }
    symlink(version, files.path("next"))
        .and_then(|()| fs::rename(files.path("next"), files.path("live")))
        .expect("swapped");
}

const LIVE_CREDENTIAL_ARGUMENTS: &str =
    "--tls-cert live/cert --tls-key live/key --client-ca live/ca --token-file live/tokens";
const OLD_IDENTITY: ClientIdentity = (&["ours"], "ours", "old-token");

#[tokio::test(flavor = "multi_thread")]
async fn rotates_all_credentials_without_failed_call() {
    let files = CredentialFixture::new();
    publish_credentials(&files, "v1", "ours", &["ours"], "old-token\n");
    let server = files.start_server(LIVE_CREDENTIAL_ARGUMENTS);
    let (endpoint, both) = (Endpoint::clone(&server), &["ours", "theirs"]);
    let (client, is_done) = (Mutex::new((&both[..], "ours", "old-token")), AtomicBool::new(false));
    let first_connection = connect(&server, &files, OLD_IDENTITY).await;

    let runtime = tokio::runtime::Handle::current();
    let keep_calling = || {
        let mut call_count = 0;
        while !is_done.load(Ordering::Relaxed) {
            let client = client.lock();
            runtime
                .block_on(call_with_token(first_connection.clone(), client.2))
                .expect("on the first connection");
            runtime
                .block_on(connect_and_call(&endpoint, &files, *client))
                .expect("on a new connection");
            parking_lot::MutexGuard::unlock_fair(client);
            call_count += 1;
        }
        call_count
    };
    let call_count = std::thread::scope(|scope| {
        let client_thread = scope.spawn(keep_calling);
        let wait_for_reloads =
            || (0..2).for_each(|_| drop(server.wait_for_log_line("reloaded the")));
        publish_credentials(&files, "v2", "theirs", both, "old-token\nnew-token\n");
        wait_for_reloads();
        *client.lock() = (&["theirs"], "theirs", "new-token");
        publish_credentials(&files, "v3", "theirs", &["theirs"], "new-token\n");
        wait_for_reloads();
        is_done.store(true, Ordering::Relaxed);
        client_thread.join().expect("no call failed")
    });
    assert!(call_count > 10);

    assert_eq!(
        call_with_token(first_connection, "old-token").await.expect_err("removed").code(),
        Code::Unauthenticated
    );
    for stale in [(&["ours"][..], "theirs", "new-token"), (&["theirs"], "ours", "new-token")] {
        connect_and_call(&server, &files, stale).await.expect_err("an old certificate");
    }
}

/// The file, what to put in it, and what the error must say.
fn list_invalid_files(
    files: &CredentialFixture,
) -> Vec<(&'static str, Option<String>, &'static str)> {
    let read_truncated = |name: &str| Some(files.read(name)[..150].to_owned());
    let create_pem_section =
        |label: &str| Some(format!("-----BEGIN {label}-----\nMAMCAQA=\n-----END {label}-----\n"));
    vec![
        ("cert", None, "No such file"),
        ("cert", read_truncated("ours.pem"), "truncated"),
        ("cert", create_pem_section("CERTIFICATE"), "X.509 version 3"),
        ("key", Some(files.read("ours.pem")), "holds no PEM private key"),
        ("key", read_truncated("ours.key"), "truncated"),
        ("key", Some(files.read("theirs.key")), "does not match"),
        ("key", create_pem_section("ENCRYPTED PRIVATE KEY"), "openssl pkey"),
        ("key", create_pem_section("PRIVATE KEY"), "type is not supported"),
        ("ca", Some(String::new()), "holds no PEM certificate"),
        ("ca", create_pem_section("CERTIFICATE"), "no certificate that can serve as a CA"),
        ("tokens", None, "No such file"),
        ("tokens", Some("\n".to_owned()), "holds no token"),
        ("tokens", Some("#old-token".to_owned()), "a line that starts with # is a comment"),
        ("tokens", Some("Bearer old-token\n".to_owned()), "remove the word `Bearer`"),
        ("tokens", Some(format!("ann {}\n", "7f".repeat(16))), "looks like a token"),
        ("tokens", Some(format!("old-token ann{} bob\n", "7f".repeat(16))), "looks like a token"),
        ("tokens", Some("tökén\n".to_owned()), "not printable ASCII"),
    ]
}

fn replace_live_file(files: &CredentialFixture, name: &str, text: Option<String>) {
    match text {
        Some(text) => files.write(&format!("live/{name}"), text),
        None => fs::remove_file(files.path(&format!("live/{name}"))).expect("removed"),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn keeps_certificates_but_not_tokens_when_reload_fails() {
    let files = CredentialFixture::new();
    publish_credentials(&files, "good", "ours", &["ours"], "old-token\n");
    let server = files.start_server(LIVE_CREDENTIAL_ARGUMENTS);
    for (index, (name, text, cause)) in list_invalid_files(&files).into_iter().enumerate() {
        publish_credentials(&files, &format!("invalid-{index}"), "ours", &["ours"], "old-token\n");
        replace_live_file(&files, name, text);
        server.send_signal(Signal::HUP);
        let line = server.wait_for_log_line("cannot reload");
        assert!(line.contains(&format!("live/{name}")) && line.contains(cause), "{line}");
        assert_eq!(server.read_metric(&["cubes_credentials_reload_failed"]), 1.0);
        assert!(!line.contains("7f7f") && !line.contains("old-token"), "{line}");
        let result =
            connect_and_call(&server, &files, OLD_IDENTITY).await.map_err(|status| status.code());
        assert_eq!(result, if name == "tokens" { Err(Code::Unauthenticated) } else { Ok(()) });
    }
    publish_credentials(&files, "repaired", "ours", &["ours"], "old-token\n");
    crate::process::wait_until(|| server.read_metric(&["cubes_credentials_reload_failed"]) == 0.0);
}

#[test]
fn exits_on_invalid_or_incomplete_option() {
    let files = CredentialFixture::new();
    let assert_start_fails = |arguments: &str, expected: &[&str]| {
        let output = files.create_server_command(arguments).output().expect("it runs");
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && expected.iter().all(|text| message.contains(text)),
            "{message}"
        );
    };
    for (index, (name, text, cause)) in list_invalid_files(&files).into_iter().enumerate() {
        publish_credentials(&files, &index.to_string(), "ours", &["ours"], "old-token\n");
        replace_live_file(&files, name, text);
        assert_start_fails(LIVE_CREDENTIAL_ARGUMENTS, &[&format!("live/{name}"), cause]);
    }
    assert_start_fails("--tls-cert ours.pem", &["--tls-key"]);
    assert_start_fails("--tls-key ours.key", &["--tls-cert"]);
    assert_start_fails("--client-ca ours-ca.pem", &["--tls-cert"]);
    assert_start_fails("--max-memory 256", &["at least 1MB"]);
    assert_start_fails("--grpc-web *", &["is not an origin"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn reloads_other_files_when_key_is_pipe() {
    let files = CredentialFixture::new();
    publish_credentials(&files, "v1", "ours", &["theirs"], "old-token\n");
    let (reader, mut writer) = std::io::pipe().expect("a pipe");
    writer.write_all(files.read("ours.key").as_bytes()).expect("written");
    drop(writer);
    let mut command =
        files.create_server_command(&LIVE_CREDENTIAL_ARGUMENTS.replace("live/key", "/dev/stdin"));
    let server = Server::spawn(command.stdin(reader));
    connect_and_call(&server, &files, OLD_IDENTITY).await.expect_err("its CA is not trusted yet");

    publish_credentials(&files, "v2", "ours", &["ours"], "old-token\n");
    server.wait_for_log_line("reloaded the TLS files");
    connect_and_call(&server, &files, OLD_IDENTITY).await.expect("the new CA is in use");
}

#[tokio::test(flavor = "multi_thread")]
async fn revokes_token_after_lasting_change_but_not_transient_one() {
    let files = CredentialFixture::new();
    let servers = [None, Some(""), Some("#old\n"), Some("Bearer bad\nnew\n")].map(|text| {
        let name = format!("tokens-{}", text.map_or(99, str::len));
        files.write(&name, "old\n");
        (files.start_server(&format!("--token-file {name}")), name, text)
    });
    let change_all = || {
        for (_, name, text) in &servers {
            match text {
                Some(text) => files.write(name, text),
                None => fs::remove_file(files.path(name)).expect("removed"),
            }
        }
    };
    let accepts =
        async |server, token| call_with_token(connect_channel(server).await, token).await.is_ok();

    // The change lasts for more than one poll, and the calls continue past the debounce time.
    change_all();
    for step in 0..35 {
        if step == 6 {
            servers.iter().for_each(|(_, name, _)| files.write(name, "old\n"));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
        assert!(accepts(&servers[step % 4].0, "old").await);
    }
    change_all();
    for (server, _, text) in &servers {
        server.wait_for_log_line("cannot reload the token file");
        assert!(!accepts(server, "old").await && !accepts(server, "#old").await, "{text:?}");
        assert_eq!(accepts(server, "new").await, text.is_some_and(|text| text.contains("new")));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn revokes_only_removed_token_when_out_of_descriptors() {
    let files = CredentialFixture::new();
    files.write("tokens", "old\n");
    let server = files.start_server("--token-file tokens");
    let connection = connect_channel(&server).await;
    call_with_token(connection.clone(), "old").await.expect("it is in the file");

    server.forbid_new_descriptors();
    server.send_signal(Signal::HUP);
    server.wait_for_log_line("reload");
    call_with_token(connection.clone(), "old").await.expect("it is still in the file");
    files.write("tokens", "new\n");
    server.wait_for_log_line("Too many open files");
    call_with_token(connection, "old").await.expect_err("it is revoked");
}

#[tokio::test]
async fn rejects_token_on_comment_line() {
    let files = CredentialFixture::new();
    publish_credentials(&files, "v1", "ours", &["ours"], "# retired\n#old ann\nnew bob\n");
    let server = files.start_server(LIVE_CREDENTIAL_ARGUMENTS);
    for token in ["#", "retired", "#old", "old", "new"] {
        let result =
            connect_and_call(&server, &files, (OLD_IDENTITY.0, OLD_IDENTITY.1, token)).await;
        assert_eq!(result.is_ok(), token == "new", "{token}");
    }
}

#[tokio::test]
async fn loads_files_with_byte_order_mark_or_unnamed_token() {
    let files = CredentialFixture::new();
    publish_credentials(&files, "v1", "ours", &["ours"], "");
    for name in ["cert", "key", "ca"] {
        replace_live_file(
            &files,
            name,
            Some(format!("\u{FEFF}{}", files.read(&format!("live/{name}")).replace('\n', "\r\n"))),
        );
    }
    let utf16: Vec<u8> = "\u{FEFF}1#\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (text, token) in [
        (SECRET.as_bytes(), SECRET),
        ("\u{FEFF}\n  a=b \r\n\r\n".as_bytes(), "a=b"),
        (&utf16, "1#"),
    ] {
        files.write("live/tokens", text);
        connect_and_call(
            &files.start_server(LIVE_CREDENTIAL_ARGUMENTS),
            &files,
            (OLD_IDENTITY.0, OLD_IDENTITY.1, token),
        )
        .await
        .expect(token);
    }
    find_corner(&files.start_server("--token-file token")).await.expect_err("it has no token");
}

#[test]
fn reports_expiring_or_expired_certificate() {
    let files = CredentialFixture::new();
    let (now, day) = (SystemTime::now(), Duration::from_secs(24 * 3600));
    for (expiry, expected) in [
        (now + 13 * day, "WARN the TLS certificate expires soon"),
        (now - day, "ERROR the TLS certificate has expired"),
    ] {
        let (mut certificate, key) =
            (rcgen::CertificateParams::default(), rcgen::KeyPair::generate().expect("a key"));
        certificate.not_after = expiry.into();
        files.write("cert", certificate.self_signed(&key).expect("signed").pem());
        files.write("key", key.serialize_pem());
        let server = files.start_server("--tls-cert cert --tls-key key");
        server.wait_for_log_line(expected);
        let seconds = expiry.duration_since(SystemTime::UNIX_EPOCH).expect("after 1970").as_secs();
        assert_eq!(
            server.read_metric(&["cubes_certificate_expiry_timestamp_seconds"]),
            seconds as f64
        );
    }
}
