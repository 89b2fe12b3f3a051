//! The bearer tokens that the server accepts.

use std::sync::Arc;

use cubes_settings::credentials::FileError;
use subtle::{ConditionallySelectable, ConstantTimeEq};

use super::reloadable::{FromFiles, ReadResult};

/// Each secret with its name. There is no `Debug`, so that a secret cannot reach a log.
pub(crate) struct Tokens(Vec<(String, Arc<str>)>);

impl FromFiles for Tokens {
    const NAME: &str = "token file";
    const ERROR_SUFFIX: &str = " whole; only the tokens on its valid lines are accepted";

    fn from_files(contents: ReadResult) -> Result<Self, (FileError, Option<Self>)> {
        let lines =
            contents.map_or_else(|error| vec![Err(error)], |files| files[0].parse_token_lines());
        let valid =
            lines.iter().flatten().map(|token| (token.secret.clone(), (*token.name).into()));
        let tokens = Self(valid.collect());
        match lines.into_iter().find_map(Result::err) {
            None => Ok(tokens),
            Some(error) => Err((error, Some(tokens))),
        }
    }
}

impl Tokens {
    /// The name of the token `presented`. The time taken does not depend on which bytes match.
    pub(crate) fn find_name(&self, presented: &[u8]) -> Option<Arc<str>> {
        let mut matched_index = u64::MAX;
        for (index, (secret, _)) in (0..).zip(&self.0) {
            matched_index.conditional_assign(&index, secret.as_bytes().ct_eq(presented));
        }
        Some(self.0.get(usize::try_from(matched_index).ok()?)?.1.clone())
    }
}
