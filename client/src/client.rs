//! The client: single cases, and ordered streams of cases.

use std::fmt;
use std::sync::Arc;

use cubes_solver::{Batch, Corner, Cube, CubeVec, Layer, MAX_CUBES, TooManyCubes};
use cubes_solver::{TowerCheck, Towers, WrongTower};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tonic::Code;

use crate::batching::{StreamedBatch, collect_batches, join_continued_cases};
use crate::builder::Builder;
use crate::channel::Channel;
use crate::error::{Cause, Error};
use crate::health::{self, HealthReport};
use crate::pipeline::{BatchOutcome, run_in_order};
use crate::rpc::{BatchCall, CornerResults, RequestBuffer, TowerResults};

/// A stream has at most this many batches in flight, plus one for each replica.
const BASE_BATCHES_IN_FLIGHT: usize = 5;

/// A channel to one or more servers. Clones share it. It needs a tokio runtime.
///
/// Every call is retried until it succeeds, it fails permanently, its attempts make no progress, or
/// no replica has responded for the [idle timeout](Builder::patience). To set a deadline, drop the
/// call's future.
#[derive(Clone)]
pub struct Client {
    channel: Arc<Channel>,
}

impl Builder {
    /// Returns a client as soon as one replica responds to a health check.
    ///
    /// If every replica refuses the connection, this fails after about 1.5 seconds.
    pub async fn connect(self) -> Result<Client, Error> {
        let channel = Arc::new(self.build_channel()?);
        health::wait_for_any_replica(&channel).await?;
        Ok(Client { channel })
    }

    /// Sends one health check to every replica. It fails only if a setting is invalid.
    pub async fn health(self) -> Result<Vec<HealthReport>, Error> {
        Ok(health::check_all_replicas(&self.build_channel()?).await)
    }
}

impl Client {
    /// Connects to one server with the default settings. See [`Builder::server`].
    pub async fn connect(address: impl Into<String>) -> Result<Self, Error> {
        Self::builder().server(address).connect().await
    }

    /// Starts to configure a client with replicas, TLS, a token or another idle timeout.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The same tower as [`cubes_solver::tallest_tower`], for a case of any size.
    pub async fn tallest_tower(&self, cubes: &[Cube]) -> Result<Vec<Layer>, Error> {
        let (mut towers, outcome) = self.solve_cases(&[cubes]).await;
        outcome.map(|()| towers.pop().unwrap_or_default())
    }

    /// The same verdict as [`cubes_solver::check_tower`]. The server finds the best height.
    pub async fn check_tower(
        &self,
        cubes: &[Cube],
        layers: &[Layer],
    ) -> Result<Result<(), WrongTower>, Error> {
        Ok(TowerCheck::new(cubes).check_all(layers, self.tallest_tower(cubes).await?.len()))
    }

    /// The same corner as [`cubes_solver::find_corner`].
    pub async fn find_corner(&self, cube: Cube) -> Result<Option<Corner>, Error> {
        let (mut corners, outcome) = self.solve_corner_cases(&[cube]).await;
        outcome.map(|()| corners.pop().flatten())
    }

    /// The tallest tower of each case, in order. An error is the last item.
    ///
    /// Only a few batches of cases are held at a time. A case that arrives alone is sent at once.
    /// While earlier cases are in flight, it waits about a millisecond for others to join it.
    pub fn towers<S>(
        &self,
        cases: S,
    ) -> impl Stream<Item = Result<Vec<Layer>, Error>> + Send + Unpin + use<S>
    where
        S: Stream<Item = Vec<Cube>> + Send,
    {
        let batches = collect_batches(cases, Vec::len);
        flatten_batches(self.run_batches(batches, |client, (cases, guard)| async move {
            let _in_flight = guard;
            client.solve_cases(&cases).await
        }))
    }

    /// The corner of each cube, in order, in the same way as [`towers`](Self::towers).
    pub fn corners<S>(
        &self,
        cubes: S,
    ) -> impl Stream<Item = Result<Option<Corner>, Error>> + Send + Unpin + use<S>
    where
        S: Stream<Item = Cube> + Send,
    {
        let batches = collect_batches(cubes, |_| 1);
        flatten_batches(self.run_batches(batches, |client, (cubes, guard)| async move {
            let _in_flight = guard;
            client.solve_corner_cases(&cubes).await
        }))
    }

    /// Like [`towers`](Self::towers), for a producer that makes its own batches. It copies less.
    ///
    /// Each case has at least one cube. A case may continue in later batches, and is sent while
    /// they arrive. For each batch in which a case starts, the stream yields the towers of those
    /// cases. Before an error, it yields the towers of the cases that completed, which may be none.
    ///
    /// ```
    /// # async fn example(client: cubes_client::Client) -> Result<(), cubes_client::Error> {
    /// use cubes_solver::{Batch, CubeVec, Towers};
    /// use futures_util::{TryStreamExt, stream};
    ///
    /// // A case of one cube, and a case of three that ends in the second batch.
    /// let batches = [vec![1, 3], vec![]]
    ///     .map(|case_sizes| Batch { case_sizes, cubes: CubeVec::U8(vec![[1; 6]; 2]) });
    /// let towers: Vec<Towers> = client.tower_batches(stream::iter(batches)).try_collect().await?;
    /// assert_eq!(towers[0].heights, [1, 3]);
    /// # Ok(())
    /// # }
    /// ```
    pub fn tower_batches<S>(
        &self,
        batches: S,
    ) -> impl Stream<Item = Result<Towers, Error>> + Send + Unpin + use<S>
    where
        S: Stream<Item = Batch> + Send,
    {
        self.run_batches(join_continued_cases(batches), |client, batch| async move {
            let StreamedBatch { case_sizes, cubes } = batch;
            let mut towers = Towers::default();
            let outcome = client.solve_towers(&case_sizes, cubes, &mut towers).await;
            (towers, outcome)
        })
    }

    /// The corners of each batch, in the same way as [`tower_batches`](Self::tower_batches).
    pub fn corner_batches<S>(
        &self,
        batches: S,
    ) -> impl Stream<Item = Result<Vec<Option<Corner>>, Error>> + Send + Unpin + use<S>
    where
        S: Stream<Item = CubeVec> + Send,
    {
        self.run_batches(
            batches,
            |client, cubes| async move { client.collect_corners(cubes).await },
        )
    }

    /// Solves one batch, with retries. The streaming methods are built on this call.
    ///
    /// The cubes fill cases of `case_sizes` in order, and may come in parts of any size. Each case
    /// has at least one cube. The results replace those in `towers`. After an error, it holds the
    /// towers of the first cases.
    ///
    /// ```
    /// # async fn example(client: cubes_client::Client) -> Result<(), cubes_client::Error> {
    /// use cubes_solver::{CubeVec, Towers};
    ///
    /// let (cubes, mut towers) = (CubeVec::U8(vec![[1; 6]; 3]), Towers::default());
    /// client.solve_towers(&[1, 2], futures_util::stream::iter([cubes]), &mut towers).await?;
    /// assert_eq!(towers.heights, [1, 2]);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn solve_towers(
        &self,
        case_sizes: &[u32],
        cubes: impl Stream<Item = CubeVec> + Send,
        towers: &mut Towers,
    ) -> Result<(), Error> {
        let requests = RequestBuffer::new(case_sizes, cubes);
        let results = TowerResults::new(case_sizes, towers);
        self.channel.invoke(&mut BatchCall { requests, results }).await
    }

    /// Finds the corners of one batch, in the same way as [`solve_towers`](Self::solve_towers).
    pub async fn solve_corners(
        &self,
        cubes: CubeVec,
        corners: &mut Vec<Option<Corner>>,
    ) -> Result<(), Error> {
        let results = CornerResults::new(cubes.len(), corners);
        let requests = RequestBuffer::new(&[], stream::iter([cubes]));
        self.channel.invoke(&mut BatchCall { requests, results }).await
    }

    /// The number of addresses that the servers resolve to now. It takes as many concurrent batches
    /// to use them all.
    pub fn replica_count(&self) -> usize {
        self.channel.resolver.subchannels().len()
    }

    /// Runs `solve_batch` on several of `batches` concurrently, and yields the results in order.
    fn run_batches<S, F, Call, Results>(
        &self,
        batches: S,
        solve_batch: F,
    ) -> impl Stream<Item = Result<Results, Error>> + Send + Unpin + use<S, F, Call, Results>
    where
        S: Stream + Send,
        F: Fn(Self, S::Item) -> Call + Send,
        Call: Future<Output = BatchOutcome<Results>> + Send + 'static,
        Results: Send + 'static,
    {
        let client = self.clone();
        let calls = batches.map(move |batch| solve_batch(client.clone(), batch));
        run_in_order(calls, BASE_BATCHES_IN_FLIGHT + self.replica_count())
    }

    async fn solve_cases(&self, cases: &[impl AsRef<[Cube]>]) -> BatchOutcome<Vec<Vec<Layer>>> {
        let iter_cases = || cases.iter().map(AsRef::as_ref);
        let mut batch = Batch::default();
        // The contract has no empty case, and a size must fit in a `u32`.
        for case in iter_cases().take_while(|case| case.len() <= MAX_CUBES as usize) {
            if !case.is_empty() {
                batch.case_sizes.push(case.len() as u32);
                batch.cubes.extend(case);
            }
        }
        let mut towers = Towers::default();
        let cubes = stream::iter([batch.cubes]);
        let mut outcome = self.solve_towers(&batch.case_sizes, cubes, &mut towers).await;

        let mut layers = towers.layers();
        let results: Vec<_> = iter_cases()
            .map_while(|case| if case.is_empty() { Some(Vec::new()) } else { layers.next() })
            .collect();
        if outcome.is_ok() && results.len() < cases.len() {
            outcome = Err(Error::Request {
                server: self.channel.resolver.first_url().to_owned(),
                message: TooManyCubes.to_string(),
                cause: Cause::new(Code::ResourceExhausted, TooManyCubes),
            });
        }
        (results, outcome)
    }

    async fn solve_corner_cases(&self, cubes: &[Cube]) -> BatchOutcome<Vec<Option<Corner>>> {
        let mut packed = CubeVec::default();
        packed.extend(cubes);
        self.collect_corners(packed).await
    }

    async fn collect_corners(&self, cubes: CubeVec) -> BatchOutcome<Vec<Option<Corner>>> {
        let mut corners = Vec::new();
        let outcome = self.solve_corners(cubes, &mut corners).await;
        (corners, outcome)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let server = self.channel.resolver.first_url();
        formatter.debug_struct("Client").field("server", &server).finish_non_exhaustive()
    }
}

fn flatten_batches<T: Send>(
    batches: impl Stream<Item = Result<Vec<T>, Error>> + Send + Unpin,
) -> impl Stream<Item = Result<T, Error>> + Send + Unpin {
    batches.map_ok(|results| stream::iter(results).map(Ok)).try_flatten()
}
