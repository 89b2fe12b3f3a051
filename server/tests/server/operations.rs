//! Reflection, options, metrics and shutdown.

use std::net::TcpStream;

use rustix::process::Signal;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::client::*;
use crate::process::{Server, create_workspace_command, wait_until};

macro_rules! reflection_test {
    ($name:ident, $version:ident) => {
        #[tokio::test]
        async fn $name() {
            use tonic_reflection::pb::$version::server_reflection_request::MessageRequest;
            use tonic_reflection::pb::$version::server_reflection_response::MessageResponse;
            use tonic_reflection::pb::$version::{
                ServerReflectionRequest, server_reflection_client,
            };

            let server = Server::start(&[]);
            let mut client = server_reflection_client::ServerReflectionClient::new(
                connect_channel(&server).await,
            );
            for service in ["cubes.v1.CubeService", "grpc.health.v1.Health", "google.rpc.RetryInfo"]
            {
                let message_request =
                    Some(MessageRequest::FileContainingSymbol(service.to_owned()));
                let request = ServerReflectionRequest { host: String::new(), message_request };
                let call = client
                    .server_reflection_info(tokio_stream::once(request))
                    .await
                    .expect("headers");
                let response =
                    call.into_inner().message().await.expect(service).expect("a response");
                assert!(matches!(
                    response.message_response,
                    Some(MessageResponse::FileDescriptorResponse(_))
                ));
            }
        }
    };
}

reflection_test!(reflection_v1_describes_services_and_retry_info, v1);
reflection_test!(reflection_v1alpha_describes_services_and_retry_info, v1alpha);

#[test]
fn help_shows_variable_of_each_option_and_loopback_default() {
    let help =
        create_workspace_command("cubes-server").arg("--help").output().expect("it runs").stdout;
    let help =
        String::from_utf8(help).expect("text").split_whitespace().collect::<Vec<_>>().join(" ");
    let (options, _examples) = help.split_once("Examples:").expect("examples");
    let flags: Vec<_> = options.split(' ').filter_map(|word| word.strip_prefix("--")).collect();
    assert!(flags.len() > 10);
    for flag in flags.into_iter().filter(|flag| !["help", "version"].contains(flag)) {
        assert!(
            options.contains(&format!("CUBES_{}", flag.to_uppercase().replace('-', "_"))),
            "{flag}"
        );
    }
    assert!(options.contains("[default: 127.0.0.1:50051]"));
}

#[tokio::test]
async fn flag_overrides_environment_variable() {
    let mut command = create_workspace_command("cubes-server");
    command
        .envs([("CUBES_MAX_CUBES", "5"), ("CUBES_LISTEN", "127.0.0.1:0")])
        .args(["--max-cubes", "2"]);
    let (_, status) =
        call_stream_towers(&Server::spawn(&mut command), [create_uniform_request(&[3], 3)]).await;
    assert_limit_error(&status.expect_err("too large"), "--max-cubes of 2", Retry::Never);
}

#[test]
fn ignores_empty_variable_unless_it_names_credential_file() {
    let mut command = create_workspace_command("cubes-server");
    command.args(["--listen", "127.0.0.1:0"]).envs(
        ["METRICS_LISTEN", "LOG_FORMAT", "MAX_MEMORY", "GRPC_WEB"]
            .map(|name| (format!("CUBES_{name}"), "")),
    );
    assert!(!Server::spawn(&mut command).start_line.contains("metrics"));
    for name in ["CUBES_TOKEN_FILE", "CUBES_TLS_CERT", "CUBES_TLS_KEY", "CUBES_CLIENT_CA"] {
        let output =
            create_workspace_command("cubes-server").env(name, "").output().expect("it runs");
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(&format!("{name} is empty")));
    }
}

#[test]
fn exits_when_address_is_in_use() {
    let first = Server::start(&[]);
    let second = create_workspace_command("cubes-server")
        .args(["--listen", &first.address])
        .output()
        .expect("it runs");
    assert_eq!(second.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&second.stderr).contains(&first.address));
}

#[test]
fn exits_when_thread_cannot_start() {
    // No system has memory for a stack of this size.
    let mut command = create_workspace_command("cubes-server");
    command.args(["--listen", "127.0.0.1:0"]).env("RUST_MIN_STACK", (1u64 << 60).to_string());
    let output = command.output().expect("it runs");
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{message}");
    assert!(
        message.starts_with("cannot start a thread") && message.lines().count() == 1,
        "{message}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn counts_calls_by_code_with_fixed_label_values() {
    let server = Server::start_with_metrics(&[]);
    find_corner(&server).await.expect("a response");
    call_stream_towers(&server, [create_uniform_request(&[4], 4), create_uniform_request(&[0], 0)])
        .await
        .1
        .expect_err("a case of no cubes");
    let (response, mut body) =
        start_raw_call(&open_raw_connection(&server, 65_535).await, "NoSuchMethod", &[]).await;
    body.send_data(encode_message_prefix(0), true).expect("sent");
    assert_eq!(read_raw_response(response).await.1.code(), Code::Unimplemented);

    for labels in [
        [r#"grpc_method="FindCorner""#, r#"grpc_type="unary""#, r#"grpc_code="OK""#],
        [
            r#"grpc_method="StreamTowers""#,
            r#"grpc_type="bidi_stream""#,
            r#"grpc_code="InvalidArgument""#,
        ],
        [r#"grpc_method="unknown""#, r#"grpc_service="unknown""#, r#"grpc_code="Unimplemented""#],
    ] {
        wait_until(|| {
            server.read_metric(&[&["grpc_server_handled_total"], &labels[..]].concat()) == 1.0
        });
    }
    assert_eq!(server.read_metric(&["grpc_server_started_total"]), 3.0);
    wait_until(|| server.read_metric(&["grpc_server_handling_seconds_count"]) == 3.0);
    assert_eq!(server.read_metric(&["cubes_solved_total"]), 5.0);
    assert_eq!(server.read_metric(&["grpc_server_msg_received_total", "StreamTowers"]), 2.0);
    assert_eq!(server.read_metric(&["grpc_server_msg_sent_total", "StreamTowers"]), 1.0);
    let page = server.metrics_endpoint().get("/metrics");
    assert!(!page.contains("NoSuchMethod"));
    for line in [
        r#""BuildTower",grpc_code="ResourceExhausted"} 0"#,
        "cubes_waiting_cases 0",
        "cubes_build_info{version=",
    ] {
        assert!(page.contains(line), "{line}");
    }
    let now = std::time::UNIX_EPOCH.elapsed().expect("after 1970").as_secs_f64();
    assert!((now - 600.0..now).contains(&server.read_metric(&["process_start_time_seconds"])));
    assert!(server.read_metric(&["process_cpu_seconds_total"]) > 0.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn shutdown_waits_only_for_open_cases() {
    // If the server waited for this timeout, the test would fail as a hang.
    let mut server = Server::start_with_metrics(&["--drain-timeout", "1h"]);
    let _silent = TcpStream::connect(&server.address).expect("a connection");
    let (mut idle, mut working) =
        (TowersCall::open(&server).await, TowersCall::open(&server).await);
    working.send(create_uniform_request(&[1, 2], 2));
    assert_eq!(working.receive_heights().await, [1]);
    let mut watches = Vec::new();
    for service in ["", "cubes.v1.CubeService"] {
        let request = HealthCheckRequest { service: service.to_owned() };
        let mut watch = HealthClient::new(connect_channel(&server).await)
            .watch(request)
            .await
            .expect("headers")
            .into_inner();
        assert_eq!(
            watch.message().await.expect("a status").expect("one").status().as_str_name(),
            "SERVING"
        );
        watches.push(watch);
    }
    assert!(server.metrics_endpoint().get("/healthz").starts_with("HTTP/1.1 200"));

    server.send_signal(Signal::TERM);
    for watch in &mut watches {
        assert_eq!(
            watch.message().await.expect("a status").expect("one").status().as_str_name(),
            "NOT_SERVING"
        );
    }
    assert_eq!(idle.next().await.expect_err("ended").code(), Code::Unavailable);
    assert!(server.metrics_endpoint().get("/healthz").starts_with("HTTP/1.1 503"));
    working.send(create_uniform_request(&[], 1));
    assert_eq!(working.receive_heights().await, [2]);
    drop((idle, working, watches));
    assert!(server.wait_for_exit().0.success());
}
