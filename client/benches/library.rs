//! Times the library on each kind of stream, against a server in this process.
//!
//! ```sh
//! cargo bench --bench library
//! ```

use std::future::pending;
use std::time::{Duration, Instant};

use cubes_client::{Client, Error};
use cubes_solver::Cube;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio::task::coop::unconstrained;
use tokio_stream::wrappers::ReceiverStream;

const ROUND_COUNT: usize = 7;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?.to_string();
    tokio::spawn(cubes_server::serve(listener, Default::default(), pending()));
    let client = Client::connect(address).await?;

    println!("{:18}{:>12}{:>12}{:>12}{:>12}", "", "futures", "tokio", "channel", "no client");
    for (name, cases, size) in [("towers of 500", 10_000, 500), ("towers of 5", 500_000, 5)] {
        let cases: Vec<_> = (0..cases).map(|seed| generate_cubes(seed, size, 100)).collect();
        compare_sources(name, &cases, |cases| client.towers(cases)).await?;
    }
    compare_sources("corners", &generate_cubes(0, 3_000_000, 6), |cubes| client.corners(cubes))
        .await?;

    let (sender, receiver) = mpsc::channel(1);
    let mut towers = client.towers(ReceiverStream::new(receiver));
    let mut times = Vec::new();
    for seed in 0..1001 {
        let started = Instant::now();
        sender.send(generate_cubes(seed, 5, 100)).await?;
        towers.try_next().await?;
        times.push(started.elapsed());
    }
    println!("{:18}{:>36.1?}", "one case alone", compute_median(times));
    Ok(())
}

fn generate_cubes(seed: u64, count: usize, colors: u32) -> Vec<Cube> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| std::array::from_fn(|_| random.u32(1..=colors))).collect()
}

/// Prints the time for `cases` from futures' `iter`, from tokio's, and from a full channel. The
/// last time is for only emptying the channel.
async fn compare_sources<Case, Answer, Answers>(
    name: &str,
    cases: &[Case],
    solve: impl Fn(stream::BoxStream<'static, Case>) -> Answers,
) -> Result<(), Error>
where
    Case: Clone + Send + 'static,
    Answers: Stream<Item = Result<Answer, Error>>,
{
    let mut times = [const { Vec::new() }; 4];
    for _ in 0..ROUND_COUNT {
        let sources = [
            stream::iter(cases.to_vec()).boxed(),
            tokio_stream::iter(cases.to_vec()).boxed(),
            fill_channel(cases).boxed(),
        ];
        for (source, times) in sources.into_iter().zip(&mut times) {
            let started = Instant::now();
            let count = solve(source).try_fold(0, async |count, _| Ok(count + 1)).await?;
            times.push(started.elapsed());
            assert_eq!(count, cases.len());
        }
        let channel = fill_channel(cases);
        let started = Instant::now();
        unconstrained(channel.count()).await;
        times[3].push(started.elapsed());
    }
    let [futures, tokio, channel, no_client] = times.map(compute_median);
    println!("{name:18}{futures:>12.1?}{tokio:>12.1?}{channel:>12.1?}{no_client:>12.1?}");
    Ok(())
}

fn fill_channel<Case: Clone>(cases: &[Case]) -> ReceiverStream<Case> {
    let (sender, receiver) = mpsc::channel(cases.len());
    cases.iter().for_each(|case| sender.try_send(case.clone()).expect("enough capacity"));
    ReceiverStream::new(receiver)
}

fn compute_median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
