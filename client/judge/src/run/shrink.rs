//! Makes a failing input smaller: fewer cases, then fewer cubes, then simpler colors.
//!
//! Every step runs the program again. Renumbering colors hides some bugs, and others need two
//! cases, so no change is safe to assume.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Instant;

use anyhow::Result;

use crate::generate::Cases;

/// The smallest input found by `deadline` for which `still_fails`.
pub(super) async fn shrink(
    cases: Cases,
    deadline: Instant,
    still_fails: impl AsyncFnMut(&Cases) -> Result<bool>,
) -> Result<Cases> {
    let mut shrinker = Shrinker { cases, deadline, still_fails };
    loop {
        let before = shrinker.cases.clone();
        shrinker
            .remove_chunks(|cases| cases.len(), |cases, range| drop(cases.drain(range)))
            .await?;
        for case in 0..shrinker.cases.len() {
            shrinker
                .remove_chunks(
                    |cases| cases[case].len(),
                    |cases, range| drop(cases[case].drain(range)),
                )
                .await?;
        }
        shrinker.simplify_colors().await?;
        if shrinker.cases == before {
            return Ok(before);
        }
    }
}

struct Shrinker<Predicate> {
    cases: Cases,
    deadline: Instant,
    still_fails: Predicate,
}

impl<Predicate: AsyncFnMut(&Cases) -> Result<bool>> Shrinker<Predicate> {
    /// Keeps `change` if it changes something and the program still fails.
    async fn try_change(&mut self, change: impl FnOnce(&mut Cases)) -> Result<bool> {
        if Instant::now() >= self.deadline {
            return Ok(false);
        }
        let mut changed = self.cases.clone();
        change(&mut changed);
        let is_kept = changed != self.cases && (self.still_fails)(&changed).await?;
        if is_kept {
            self.cases = changed;
        }
        Ok(is_kept)
    }

    /// Removes halves, then quarters, and so on down to single elements, always leaving one.
    async fn remove_chunks(
        &mut self,
        len: impl Fn(&Cases) -> usize,
        remove: impl Fn(&mut Cases, Range<usize>),
    ) -> Result<()> {
        // A program that times out is slow to test, and often fails on anything.
        if let initial_len @ 2.. = len(&self.cases) {
            self.try_change(|cases| remove(cases, 1..initial_len)).await?;
        }
        let mut chunk_len = len(&self.cases);
        while chunk_len > 1 {
            chunk_len = chunk_len.div_ceil(2);
            let mut end = len(&self.cases);
            while end > 0 {
                let start = end.saturating_sub(chunk_len);
                if end - start < len(&self.cases) {
                    self.try_change(|cases| remove(cases, start..end)).await?;
                }
                end = start;
            }
        }
        Ok(())
    }

    async fn simplify_colors(&mut self) -> Result<()> {
        for color in self.list_colors().into_iter().rev() {
            self.try_change(|cases| recolor(cases, |old| if old == color { 1 } else { old }))
                .await?;
        }
        let indices = self
            .cases
            .iter()
            .enumerate()
            .flat_map(|(case, cubes)| (0..cubes.len()).map(move |cube| (case, cube)));
        for (case, cube) in indices.collect::<Vec<_>>() {
            let colors = BTreeSet::from(self.cases[case][cube]);
            for &color in colors.iter().filter(|_| colors.len() > 1) {
                if self.try_change(|cases| cases[case][cube] = [color; 6]).await? {
                    break;
                }
            }
        }
        let colors = self.list_colors();
        self.try_change(|cases| {
            recolor(cases, |old| colors.partition_point(|&color| color < old) as u32 + 1)
        })
        .await?;
        Ok(())
    }

    /// The colors in use, in order.
    fn list_colors(&self) -> Vec<u32> {
        let colors: BTreeSet<u32> = self.cases.iter().flatten().flatten().copied().collect();
        colors.into_iter().collect()
    }
}

fn recolor(cases: &mut Cases, map_color: impl Fn(u32) -> u32) {
    for color in cases.iter_mut().flatten().flatten() {
        *color = map_color(*color);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;
    use proptest::array::uniform6;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn count_cubes_with(color: u32, cases: &Cases) -> usize {
        cases.iter().flatten().filter(|cube| cube.contains(&color)).count()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn shrinks_to_minimal_valid_input_that_still_fails(
            cases in vec(vec(uniform6(1..9u32), 1..6), 0..5),
            color in 1..9u32,
            max_required in 0..4usize,
        ) {
            // The program fails on any input in which this many cubes have `color`.
            let required = count_cubes_with(color, &cases).min(max_required);
            let still_fails = async |candidate: &Cases| {
                assert!(!candidate.is_empty() && candidate.iter().all(|cubes| !cubes.is_empty()));
                assert!(candidate.iter().flatten().flatten().all(|color| (1..9).contains(color)));
                Ok(count_cubes_with(color, candidate) >= required)
            };
            let deadline = Instant::now() + Duration::from_hours(1);
            let shrunk = shrink(cases.clone(), deadline, still_fails).now_or_never();
            let shrunk = shrunk.expect("nothing is pending").expect("the predicate succeeds");

            prop_assert!(count_cubes_with(color, &shrunk) >= required);
            let expected_cube_count = if cases.is_empty() { 0 } else { required.max(1) };
            prop_assert_eq!(shrunk.iter().flatten().count(), expected_cube_count);
        }
    }
}
