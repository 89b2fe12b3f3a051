//! Classifies and explains the errors of TCP, TLS and HTTP/2.

use std::io;
use std::sync::Arc;

use rustls::{AlertDescription, CertificateError, InconsistentKeys, OtherError};
use tonic::{Code, Status};

use crate::error::{Cause, Setting};
use crate::failure::{DynError, ErrorKind, Failure, FailureClass, find_source, iter_sources};

/// The usual cause of an error, and the setting that fixes it.
type Hint = (&'static str, Option<Setting>);

impl From<h2::Error> for Failure {
    fn from(error: h2::Error) -> Self {
        match error.get_io() {
            // `h2::Error` has no `source`, so the kind would be lost.
            Some(inner) => io::Error::new(inner.kind(), inner.to_string()).into(),
            None => classify_error(error),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        classify_error(error)
    }
}

fn classify_error(error: impl std::error::Error + Send + Sync + 'static) -> Failure {
    let (class, error_kind) = match find_source(&error) {
        Some(rustls::Error::InvalidMessage(_)) => {
            (FailureClass::SubchannelSpecific, ErrorKind::Service)
        }
        Some(rustls::Error::InvalidCertificate(_)) => {
            (FailureClass::SubchannelSpecific, ErrorKind::Credentials)
        }
        _ if find_alert(&error).is_some() => {
            (FailureClass::SubchannelSpecific, ErrorKind::Credentials)
        }
        _ => (FailureClass::Retryable, ErrorKind::Service),
    };
    let code = match find_source(&error).and_then(h2::Error::reason) {
        Some(h2::Reason::INTERNAL_ERROR) => Code::Internal,
        _ => Code::Unavailable,
    };
    let message = describe_error(&error);
    let setting = find_hint(&error).and_then(|(_, setting)| setting);
    let mut status = Status::new(code, &message);
    status.set_source(Arc::new(error));
    let mut failure = Failure::new(class, error_kind, message, Cause::new(code, status));
    failure.cause.setting = setting;
    failure
}

/// Returns the innermost source of `error`, which is the most specific, and its usual cause.
pub(super) fn describe_error(error: &DynError) -> String {
    let source = iter_sources(error).last().unwrap_or(error);
    match find_hint(error) {
        Some((usual_cause, _)) => format!("{source}; {usual_cause}"),
        None => source.to_string(),
    }
}

/// Returns the text of the TLS alert that `error` reports. An alert that follows the handshake
/// passes through h2, which keeps only that text.
fn find_alert(error: &DynError) -> Option<String> {
    Some(error.to_string()).filter(|text| text.starts_with("received fatal alert"))
}

fn find_hint(error: &DynError) -> Option<Hint> {
    if let Some(alert) = find_alert(error) {
        return find_alert_hint(&alert);
    }
    if let Some(error) = find_source(error) {
        return find_tls_hint(error);
    }
    let usual_cause = match find_source(error).and_then(h2::Error::reason) {
        Some(h2::Reason::FRAME_SIZE_ERROR) => {
            "if the server has TLS, use https://; a proxy must support HTTP/2"
        }
        Some(h2::Reason::INTERNAL_ERROR) => {
            "a proxy that resets HTTP/2 streams may limit the size of a request \
             (in nginx, set client_max_body_size 0)"
        }
        _ => match find_source(error).map(io::Error::kind)? {
            io::ErrorKind::BrokenPipe
            | io::ErrorKind::ConnectionReset
            | io::ErrorKind::UnexpectedEof => "the server may have stopped, or may need https://",
            _ => return None,
        },
    };
    Some((usual_cause, None))
}

fn find_alert_hint(alert: &str) -> Option<Hint> {
    let is_alert = |description| alert == rustls::Error::AlertReceived(description).to_string();
    if is_alert(AlertDescription::CertificateRequired) {
        Some(("the server requires a client certificate", Some(Setting::Identity)))
    } else if is_alert(AlertDescription::UnknownCA) {
        Some(("the server does not trust the client certificate", Some(Setting::Identity)))
    } else {
        None
    }
}

fn find_tls_hint(error: &rustls::Error) -> Option<Hint> {
    match error {
        rustls::Error::InvalidMessage(_) => Some(("if the server has no TLS, use http://", None)),
        rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => {
            Some(("the client key does not match the certificate", Some(Setting::Identity)))
        }
        rustls::Error::InvalidCertificate(error) => find_certificate_hint(error),
        _ => None,
    }
}

fn find_certificate_hint(error: &CertificateError) -> Option<Hint> {
    Some(match error {
        CertificateError::UnknownIssuer => {
            ("no trusted CA signed the server's certificate", Some(Setting::CaCertificate))
        }
        CertificateError::BadSignature => {
            ("the trusted CA may be an older one with the same name", Some(Setting::CaCertificate))
        }
        CertificateError::NotValidForNameContext { .. } => {
            ("the server's address must use one of those names", Some(Setting::TlsServerName))
        }
        CertificateError::Other(OtherError(error)) => match error.downcast_ref()? {
            webpki::Error::CaUsedAsEndEntity => {
                ("the server needs a certificate that a CA has signed, not the CA's own", None)
            }
            webpki::Error::UnsupportedCertVersion => {
                ("certificates must be version 3, as they are when made with extensions", None)
            }
            _ => return None,
        },
        _ => return None,
    })
}
