//! Runs the whole client against in-memory replicas, on tokio's simulated clock.

mod replica;

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use cubes_solver::{Batch, Cube, Layer, Towers, tallest_tower};
use fastrand::Rng;
use futures_util::{FutureExt, StreamExt, TryFutureExt, stream};
use tokio::time::{Instant, sleep, timeout};
use tonic::Code;

use crate::{Client, Error};
use replica::{Behavior, Event, Fault, Replica};

const SEEDS: Range<u64> = 0..150;

/// The client's default.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// It turns a hang into a failure.
const MAX_RUN_TIME: Duration = Duration::from_hours(1);

const BUSY: Fault = Fault::Status(Code::ResourceExhausted, Some(250));
const UNAVAILABLE: Fault = Fault::Status(Code::Unavailable, None);
const UNAUTHENTICATED: Fault = Fault::Status(Code::Unauthenticated, Some(-1));

const FAULTS: [Fault; 8] = [
    Fault::Freeze,
    Fault::Disconnect,
    Fault::ResetStream,
    UNAVAILABLE,
    UNAUTHENTICATED,
    Fault::Status(Code::Unimplemented, Some(-1)),
    Fault::Status(Code::ResourceExhausted, Some(-1)),
    Fault::Status(Code::ResourceExhausted, Some(0)),
];

const ONE_CUBE: [Cube; 1] = [[1; 6]];

/// Connects to `replicas`. The port of each is its index.
async fn connect(replicas: Vec<Replica>) -> Result<Client, Error> {
    let mut builder = Client::builder();
    for port in 0..replicas.len() {
        builder = builder.server(format!("127.0.0.1:{port}"));
    }
    builder.dialer = Some(Arc::new(move |address: SocketAddr| {
        let replica = replicas[usize::from(address.port())].clone();
        replica.dial().map_ok(|stream| Box::new(stream) as _).boxed()
    }));
    builder.connect().await
}

/// A replica that never fails, but may be busy or have a long queue.
fn create_working_replica(mut rng: Rng) -> Replica {
    Replica::new(move |_| match rng.u32(..10) {
        0 => Behavior::Fail(BUSY),
        1 => Behavior::Succeed { queue_seconds: rng.u32(..30) },
        _ => Behavior::SUCCEED,
    })
}

/// A replica that fails at random. From `broken_at` on, it sends no result.
fn create_faulty_replica(mut rng: Rng, broken_at: Instant) -> Replica {
    // A replica that has only one or two faults gives long runs of the same failure.
    let fault_count = rng.usize(1..=4);
    let faults = rng.choose_multiple(FAULTS, fault_count);
    Replica::new(move |_| {
        let fault = faults[rng.usize(..faults.len())];
        let is_broken = Instant::now() >= broken_at;
        match rng.u32(..4) {
            0 if !is_broken => Behavior::SUCCEED,
            1 if !is_broken => Behavior::Interrupt { layer_count: rng.usize(..12), fault },
            0 | 1 => Behavior::Interrupt { layer_count: 0, fault },
            _ => Behavior::Fail(fault),
        }
    })
}

/// Divides `cases` into batches at random cubes, so that a case may span several.
fn split_into_batches(cases: &[Vec<Cube>], rng: &mut Rng) -> Vec<Batch> {
    let mut batches = Vec::new();
    let mut batch = Batch::default();
    for case in cases {
        batch.case_sizes.push(case.len() as u32);
        for &cube in case {
            batch.cubes.extend(&[cube]);
            if rng.u32(..10) == 0 {
                batches.push(std::mem::take(&mut batch));
            }
        }
    }
    batches.push(batch);
    batches
}

/// Solves random cases on `replicas`, and asserts that none is lost or repeated: the results are
/// those of all the cases, or of the first ones if the run fails.
async fn run_random_cases(replicas: Vec<Replica>, rng: &mut Rng, seed: u64) -> Result<(), Error> {
    let mut create_case = || -> Vec<Cube> {
        (0..rng.usize(1..10)).map(|_| std::array::from_fn(|_| rng.u32(..9))).collect()
    };
    let cases: Vec<_> = (0..25).map(|_| create_case()).collect();
    let expected: Vec<_> = cases.iter().map(|case| tallest_tower(case).expect("small")).collect();
    let mut delay_rng = rng.fork();
    let input = stream::iter(split_into_batches(&cases, rng)).then(|batch| {
        let input_stalls = delay_rng.u32(..20) == 0;
        sleep(Duration::from_secs(if input_stalls { 2 } else { 0 })).map(|()| batch)
    });

    let mut results = connect(replicas).await?.tower_batches(input);
    let mut actual: Vec<Vec<Layer>> = Vec::new();
    while let Some(result) = results.next().await {
        actual.extend(result?.layers());
        assert!(expected.starts_with(&actual), "seed {seed}: a case is lost or repeated");
    }
    assert_eq!(actual.len(), expected.len(), "seed {seed}: the last cases are lost");
    Ok(())
}

/// Runs `simulate` for each seed, on a new runtime whose clock advances only when it is idle.
fn for_each_seed(mut simulate: impl AsyncFnMut(&mut Rng, u64)) {
    for seed in SEEDS {
        // This seeds the client's jitter and its picker.
        fastrand::seed(seed);
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_time().start_paused(true).build().expect("a runtime");
        let mut rng = Rng::with_seed(seed);
        let result =
            runtime.block_on(async { timeout(MAX_RUN_TIME, simulate(&mut rng, seed)).await });
        assert!(result.is_ok(), "seed {seed}: still running after {MAX_RUN_TIME:?}");
    }
}

#[test]
fn run_completes_if_one_replica_keeps_working() {
    for_each_seed(async |rng, seed| {
        let mut replicas = vec![create_working_replica(rng.fork())];
        for _ in 0..rng.usize(..6) {
            let broken_at = Instant::now() + Duration::from_secs(rng.u64(..60));
            replicas.push(create_faulty_replica(rng.fork(), broken_at));
        }
        assert_eq!(run_random_cases(replicas, rng, seed).await, Ok(()), "seed {seed}");
    });
}

#[test]
fn run_ends_in_bounded_time_if_no_replica_keeps_working() {
    let mut failed_run_count = 0;
    for_each_seed(async |rng, seed| {
        let broken_at = Instant::now() + Duration::from_secs(rng.u64(..10));
        let replica_count = rng.u32(1..=4);
        let replicas = (0..replica_count).map(|_| create_faulty_replica(rng.fork(), broken_at));
        let result = run_random_cases(replicas.collect(), rng, seed).await;
        failed_run_count += usize::from(result.is_err());
        // The timer runs five times, and each run, or a replica's last attempt, may end in a freeze.
        let max_time = IDLE_TIMEOUT * (2 * 5 + replica_count);
        assert!(broken_at.elapsed() <= max_time, "seed {seed}: {:?}", broken_at.elapsed());
    });
    assert!(failed_run_count > SEEDS.count() / 2, "only {failed_run_count} runs failed");
}

/// A replica that accepts connections and health checks, and counts its batches.
fn create_counting_replica(
    mut choose_batch_behavior: impl FnMut(usize) -> Behavior + Send + 'static,
) -> (Replica, impl Fn() -> usize) {
    let batch_count = Arc::new(AtomicUsize::new(0));
    let counter = batch_count.clone();
    let replica = Replica::new(move |event| match event {
        Event::Batch => choose_batch_behavior(counter.fetch_add(1, Ordering::Relaxed)),
        Event::Dial | Event::HealthCheck => Behavior::SUCCEED,
    });
    (replica, move || batch_count.load(Ordering::Relaxed))
}

#[tokio::test(start_paused = true)]
async fn calls_succeed_through_proxy_with_frozen_replica() -> Result<(), Error> {
    for frozen_index in 0..3 {
        let mut rpc_indexes = (0..3).cycle();
        let proxy = Replica::new(move |event| {
            let is_frozen = event != Event::Dial && rpc_indexes.next() == Some(frozen_index);
            if is_frozen { Behavior::Fail(Fault::Freeze) } else { Behavior::SUCCEED }
        });
        let started_at = Instant::now();
        let client = connect(vec![proxy]).await?;
        for _ in 0..3 {
            client.tallest_tower(&ONE_CUBE).await?;
        }
        assert!(started_at.elapsed() < IDLE_TIMEOUT / 2, "{:?}", started_at.elapsed());
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn frozen_stream_times_out_while_its_connection_is_busy() -> Result<(), Error> {
    for first_behavior in [
        Behavior::Fail(Fault::Freeze),
        Behavior::Interrupt { layer_count: 0, fault: Fault::Freeze },
    ] {
        let (proxy, _) = create_counting_replica(move |index| match index {
            0 => first_behavior,
            _ => Behavior::SUCCEED,
        });
        let client = connect(vec![proxy]).await?;
        let make_other_calls = async {
            for _ in 0..100 {
                sleep(IDLE_TIMEOUT / 30).await;
                client.tallest_tower(&ONE_CUBE).await.expect("a tower");
            }
        };
        tokio::select! {
            result = client.tallest_tower(&ONE_CUBE) => assert_eq!(result?.len(), 1),
            () = make_other_calls => panic!("the call outlasted three idle timeouts"),
        }
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn connect_fails_after_idle_timeout_if_server_is_frozen() {
    let started_at = Instant::now();
    let result = connect(vec![Replica::new(|_| Behavior::Fail(Fault::Freeze))]).await;
    let message = result.expect_err("no response").to_string();
    assert_eq!(message, "server http://127.0.0.1:0: timed out: no response for 10s");
    assert_eq!(started_at.elapsed().as_secs(), IDLE_TIMEOUT.as_secs());
}

#[tokio::test(start_paused = true)]
async fn connect_fails_after_startup_timeout_if_connections_are_refused() {
    let started_at = Instant::now();
    let result = connect(vec![Replica::new(|_| Behavior::Fail(Fault::Disconnect))]).await;
    assert_eq!(result.expect_err("refused").code(), Some(Code::Unavailable));
    assert!((1500..2000).contains(&started_at.elapsed().as_millis()), "{:?}", started_at.elapsed());
}

#[tokio::test(start_paused = true)]
async fn call_waits_for_restarting_replica_if_another_rejects_token() -> Result<(), Error> {
    let (rejecting, rejection_count) = create_counting_replica(|_| Behavior::Fail(UNAUTHENTICATED));
    let ready_at = Instant::now() + IDLE_TIMEOUT * 9 / 10;
    let restarting = Replica::new(move |_| match Instant::now() < ready_at {
        true => Behavior::Fail(Fault::Disconnect),
        false => Behavior::SUCCEED,
    });
    connect(vec![rejecting, restarting]).await?.tallest_tower(&ONE_CUBE).await?;
    assert_eq!(rejection_count(), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn backoff_expires_while_client_is_idle() -> Result<(), Error> {
    let (healthy, _) = create_counting_replica(|_| Behavior::SUCCEED);
    let (recovering, batch_count) = create_counting_replica(|index| match index {
        0 => Behavior::Fail(Fault::Freeze),
        _ => Behavior::SUCCEED,
    });
    let client = connect(vec![healthy, recovering]).await?;
    for _ in 0..6 {
        sleep(Duration::from_mins(1)).await;
        client.tallest_tower(&ONE_CUBE).await?;
    }
    assert!(batch_count() >= 3, "the recovered replica got only {} batches", batch_count());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn failed_empty_batch_starts_backoff_of_its_replica() -> Result<(), Error> {
    let (healthy, _) = create_counting_replica(|_| Behavior::SUCCEED);
    let (failing, batch_count) = create_counting_replica(|_| Behavior::Fail(UNAVAILABLE));
    let client = connect(vec![healthy, failing]).await?;
    sleep(Duration::from_secs(1)).await;
    for _ in 0..10 {
        client.solve_towers(&[], stream::empty(), &mut Towers::default()).await?;
    }
    assert_eq!(batch_count(), 1);
    Ok(())
}
