//! The client library, against real servers.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{assert_matches, io};

use cubes_client::{Builder, Client, Code, Error, Setting};
use cubes_solver::{Batch, Cube, CubeVec, Towers, check_tower, find_corner, tallest_tower};
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;

use crate::certificates::{CredentialFixture, SECRET};
use crate::process::{HANG_TIMEOUT, Server, reserve_closed_port};

fn create_case(seed: u64, size: usize) -> Vec<Cube> {
    let mut random = fastrand::Rng::with_seed(seed);
    let colors = [9, 100, 300, 70_000][seed as usize % 4];
    (0..size).map(|_| std::array::from_fn(|_| random.u32(..colors))).collect()
}

/// Streams `count` cases, checks each tower, and calls `on_result` with the number of each.
async fn solve_cases(client: &Client, count: u64, mut on_result: impl FnMut(u64)) {
    let mut towers = client.towers(stream::iter(0..count).map(|seed| create_case(seed, 500)));
    for seed in 0..count {
        assert_eq!(
            towers.next().await,
            Some(Ok(tallest_tower(&create_case(seed, 500)).expect("few cubes")))
        );
        on_result(seed);
    }
    assert_eq!(towers.next().await, None);
}

/// A builder for one name, whose addresses are whatever `addresses` holds at the time.
fn create_builder_with_resolver(addresses: &Arc<Mutex<Vec<SocketAddr>>>) -> Builder {
    let addresses = addresses.clone();
    Client::builder()
        .server("cubes.test:1")
        .resolver(move |_, _| std::future::ready(Ok(addresses.lock().clone())))
}

fn parse_address(server: &Server) -> SocketAddr {
    server.address.parse().expect("an address")
}

#[tokio::test]
async fn every_method_matches_local_solver() -> Result<(), Error> {
    let server = Server::start(&[]);
    let client = Client::connect(&server.address).await?;
    let cases: Vec<_> = (0..)
        .zip([3, 0, 0, 400_000, 1, 70_000, 0])
        .map(|(seed, size)| create_case(seed, size))
        .collect();
    let expected: Vec<_> =
        cases.iter().map(|cubes| tallest_tower(cubes).expect("few cubes")).collect();
    assert!(client.towers(stream::iter(cases.clone())).try_collect::<Vec<_>>().await? == expected);
    for (cubes, tower) in cases.iter().zip(&expected) {
        assert!(&client.tallest_tower(cubes).await? == tower);
        for layers in [&tower[..], &tower[tower.len() / 2..], &tower.repeat(2)] {
            assert_eq!(client.check_tower(cubes, layers).await?, check_tower(cubes, layers));
        }
    }
    let cubes = create_case(0, 120_000);
    let corners: Vec<_> = client.corners(stream::iter(cubes.clone())).try_collect().await?;
    assert!(corners.into_iter().eq(cubes.iter().map(find_corner)));
    assert_eq!(client.find_corner([1; 6]).await?, find_corner(&[1; 6]));
    Ok(())
}

#[tokio::test]
async fn stream_yields_while_input_is_pending_and_bounds_read_ahead() -> Result<(), Error> {
    let server = Server::start(&[]);
    let client = Client::connect(&server.address).await?;
    let mut paused = client.towers(stream::iter([create_case(0, 5)]).chain(stream::pending()));
    assert!(paused.try_next().await?.is_some());

    let read_count = Mutex::new(0);
    let mut infinite_stream =
        client.towers(stream::repeat(create_case(0, 500)).inspect(|_| *read_count.lock() += 1));
    infinite_stream.try_next().await?;
    assert!(*read_count.lock() <= 1000, "{read_count:?}");
    Ok(())
}

#[tokio::test]
async fn tower_batches_sends_case_before_its_last_cubes_arrive() -> Result<(), Error> {
    let server = Server::start_with_metrics(&[]);
    let client = Client::connect(&server.address).await?;
    let create_batch = |case_sizes| Batch { case_sizes, cubes: CubeVec::U8(vec![[1; 6]; 1000]) };
    let metrics = server.metrics_endpoint();
    let rpc_has_started = async {
        while metrics.read_metric(&["started_total", "StreamTowers"]) == 0.0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        create_batch(vec![1])
    };
    let batches = stream::iter([create_batch(vec![1999])]).chain(stream::once(rpc_has_started));
    let results = client.tower_batches(batches).map_ok(|towers| towers.heights);
    let heights: Vec<_> =
        timeout(HANG_TIMEOUT, results.try_collect()).await.expect("no deadlock")?;
    assert_eq!(heights, [[1999], [1]]);
    Ok(())
}

#[tokio::test]
async fn batches_are_full_for_tokio_streams() -> Result<(), Error> {
    let server = Server::start_with_metrics(&[]);
    let client = Client::builder().server(&server.address).patience(HANG_TIMEOUT).connect().await?;
    let cubes = create_case(0, 100_000);
    let (sender, receiver) = tokio::sync::mpsc::channel(100_000);
    cubes.iter().for_each(move |&cube| sender.try_send(cube).expect("capacity"));
    assert_eq!(client.corners(ReceiverStream::new(receiver)).count().await, 100_000);
    assert_eq!(client.corners(tokio_stream::iter(cubes)).count().await, 100_000);
    assert_eq!(server.read_metric(&["started_total", "StreamCorners"]), 4.0);
    Ok(())
}

#[tokio::test]
async fn error_variant_matches_cause_and_follows_earlier_results() -> Result<(), Error> {
    let server = CredentialFixture::new().start_server("--max-cubes 3 --token-file token");
    let client = Client::builder().server(&server.address).token(SECRET).connect().await?;
    let answers: Vec<_> =
        client.towers(stream::iter([3, 4, 1].map(|size| create_case(0, size)))).collect().await;
    assert_matches!(answers[..], [Ok(_), Err(Error::Request { .. })]);

    let without_token = Client::connect(&server.address).await?.find_corner([1; 6]).await;
    assert_matches!(without_token, Err(Error::Credentials { .. }));
    let error = without_token.expect_err("no token");
    assert_eq!(
        (error.code(), error.setting()),
        (Some(Code::Unauthenticated), Some(Setting::Token))
    );
    let no_cubes = client.solve_towers(&[1], stream::empty(), &mut Towers::default()).await;
    assert_matches!(no_cubes, Err(Error::Request { .. }));
    let tls = Client::builder()
        .server(&server.address)
        .ca_certificate(CredentialFixture::new().read("ours-ca.pem"));
    assert_matches!(tls.connect().await, Err(Error::Service { .. }));
    assert_matches!(Client::connect(&reserve_closed_port().1).await, Err(Error::Service { .. }));
    assert_matches!(Client::connect("ftp://host").await, Err(Error::Config(_)));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn balances_over_resolved_addresses_and_survives_either_freezing() -> Result<(), Error> {
    for frozen_index in 0..2 {
        let servers = [(); 2].map(|()| Server::start_with_metrics(&[]));
        let addresses = Arc::new(Mutex::new(servers.iter().map(parse_address).collect()));
        let client = create_builder_with_resolver(&addresses)
            .patience(Duration::from_secs(2))
            .connect()
            .await?;
        solve_cases(&client, 4000, |solved| {
            if solved == 2000 {
                assert!(
                    servers.iter().all(|server| server.read_metric(&["cubes_solved_total"]) > 0.0)
                );
                servers[frozen_index].send_signal(Signal::STOP);
            }
        })
        .await;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn resolves_name_again_after_failure() -> Result<(), Error> {
    let old = Server::start(&[]);
    let new = Server::start(&[]);
    let addresses = Arc::new(Mutex::new(vec![parse_address(&old)]));
    let client = create_builder_with_resolver(&addresses).connect().await?;
    solve_cases(&client, 2000, |solved| {
        if solved == 0 {
            *addresses.lock() = vec![parse_address(&new)];
            old.send_signal(Signal::KILL);
        }
    })
    .await;
    Ok(())
}

/// Proxies connections to `server`. `relay_connection` gets each one's number, its client and its
/// server.
async fn start_relay<F>(
    server: &Server,
    relay_connection: impl Fn(usize, TcpStream, TcpStream) -> F + Send + 'static,
) -> Builder
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
    let target = parse_address(server);
    let relay = listener.local_addr().expect("bound").to_string();
    tokio::spawn(async move {
        for number in 0..usize::MAX {
            let (client, _) = listener.accept().await.expect("a client");
            let server = TcpStream::connect(target).await.expect("the server");
            tokio::spawn(relay_connection(number, client, server));
        }
    });
    Client::builder().server(relay).patience(Duration::from_secs(2))
}

/// Relays until `bytes` have come from the server.
async fn relay_bytes(bytes: u64, client: &mut TcpStream, server: &mut TcpStream) -> io::Result<()> {
    let (mut from_client, mut to_client) = client.split();
    let (from_server, mut to_server) = server.split();
    let mut from_server = from_server.take(bytes);
    tokio::select! {
        sent = copy(&mut from_client, &mut to_server) => sent.map(drop),
        answered = copy(&mut from_server, &mut to_client) => answered.map(drop),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn does_not_time_out_on_slow_link() -> Result<(), Error> {
    let server = Server::start(&[]);
    let slow_relay = start_relay(&server, async |_, client, server| {
        let (mut from_client, mut to_client) = client.into_split();
        let (mut from_server, mut to_server) = server.into_split();
        tokio::spawn(async move { copy(&mut from_server, &mut to_client).await });
        let mut bytes = [0; 1000];
        while let len @ 1.. = from_client.read(&mut bytes).await? {
            to_server.write_all(&bytes[..len]).await?;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    });
    // The request takes five seconds, which is longer than the idle timeout, and is too small for
    // the server to send a window update.
    let tower = slow_relay.await.connect().await?.tallest_tower(&create_case(0, 8000)).await?;
    assert_eq!(Ok(tower), tallest_tower(&create_case(0, 8000)));
    Ok(())
}

/// There are more calls than a connection carries, and more resets than `h2` allows by default.
#[tokio::test(flavor = "multi_thread")]
async fn keeps_one_connection_through_thousands_of_calls_and_cancellations() -> Result<(), Error> {
    let server = Server::start(&[]);
    let single_connection_relay =
        start_relay(&server, async |number, mut client, mut server| match number {
            0 => relay_bytes(u64::MAX, &mut client, &mut server).await,
            _ => Ok(()),
        });
    let client = &single_connection_relay.await.patience(HANG_TIMEOUT).connect().await?;
    let calls = stream::iter(0..6000).map(async |seed| {
        let cubes = create_case(seed, 200);
        let deadline = if seed % 3 == 0 { HANG_TIMEOUT } else { Duration::from_millis(seed % 100) };
        match timeout(deadline, client.tallest_tower(&cubes)).await {
            Ok(tower) => assert_eq!(tower, Ok(tallest_tower(&cubes).expect("few cubes"))),
            Err(_) => assert_ne!(deadline, HANG_TIMEOUT),
        }
    });
    calls.buffer_unordered(1000).collect::<()>().await;
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn reconnects_if_connection_stops_delivering() -> Result<(), Error> {
    let server = Server::start(&[]);
    let stalling_relay = start_relay(&server, async |number, mut client, mut server| {
        relay_bytes(if number == 0 { 20_000 } else { u64::MAX }, &mut client, &mut server).await?;
        std::future::pending().await
    });
    solve_cases(&stalling_relay.await.connect().await?, 1000, |_| {}).await;
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn resumes_interrupted_batch_only_while_it_makes_progress() -> Result<(), Error> {
    let server = Server::start(&[]);
    let disconnecting_relay = start_relay(&server, async |_, mut client, mut server| {
        relay_bytes(600_000, &mut client, &mut server).await?;
        // Closing with bytes unread would make the kernel discard what was just passed on.
        client.shutdown().await?;
        copy(&mut client, &mut tokio::io::sink()).await.map(drop)
    });
    let client = disconnecting_relay.await.connect().await?;
    let sizes = [7; 60_000];
    let mut towers = Towers::default();
    let cubes = (0..60_000).flat_map(|case| [[(case % 256) as u8; 6]; 7]).collect();
    client.solve_towers(&sizes, stream::iter([CubeVec::U8(cubes)]), &mut towers).await?;
    assert!(
        towers.heights == sizes && towers.placements == [0, 6, 12, 18, 24, 30, 36].repeat(60_000)
    );

    let error = client.tallest_tower(&vec![[1; 6]; 200_000]).await.expect_err("it is too tall");
    assert!(error.to_string().contains("no progress in"), "{error}");
    Ok(())
}
