//! Checks the bearer token, if the server has a token file. Health checks need no token.

use std::sync::Arc;

use http::{HeaderMap, header};
use tonic::Status;

use crate::context::CallContext;
use crate::method::Service;

const SCHEME: &[u8] = b"Bearer ";

/// Returns the token's name, if a token was needed.
pub(super) fn authenticate(
    call: &CallContext,
    headers: &HeaderMap,
) -> Result<Option<Arc<str>>, Status> {
    let tokens = call.server().credentials.tokens();
    let Some(tokens) = tokens.filter(|_| call.method.service() != Service::Health) else {
        return Ok(None);
    };
    let value = headers.get(header::AUTHORIZATION);
    match value.and_then(|value| value.as_bytes().split_at_checked(SCHEME.len())) {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case(SCHEME) => {
            let name = tokens.find_name(secret);
            name.map(Some).ok_or_else(|| Status::unauthenticated("invalid bearer token"))
        }
        _ => Err(Status::unauthenticated(
            "this server needs a bearer token in the authorization metadata",
        )),
    }
}
