//! Parses the address of a server.

use std::net::IpAddr;
use std::sync::Arc;

use http::Uri;

/// A server as the user named it, before name resolution.
#[derive(Debug)]
pub(crate) struct Target {
    /// The server's name in messages.
    pub(crate) url: Arc<str>,
    /// The scheme and the authority of every request.
    pub(crate) origin: Uri,
    /// A DNS name, or an IP address without brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Target {
    /// `default_scheme` applies if `address` has neither `http://` nor `https://`.
    pub(crate) fn parse(address: &str, default_scheme: &str) -> Result<Self, String> {
        if address.contains('@') {
            return Err("a server's address takes no user or password; use a token".to_owned());
        }
        let url = match strip_dns_scheme(address) {
            // In gRPC's naming rules, the default port is 443 even without TLS.
            Some(host) if !host.contains(':') || host.ends_with(']') => {
                format!("{default_scheme}://{host}:443")
            }
            Some(authority) => format!("{default_scheme}://{authority}"),
            None if address.contains("://") => address.to_owned(),
            None => format!("{default_scheme}://{address}"),
        };
        let origin: Uri = url.parse().ok().filter(is_origin).ok_or_else(|| {
            let address = address.escape_debug();
            format!(
                "the server `{address}` is not host:port, http://host:port, https://host:port \
                 or dns:///host:port"
            )
        })?;
        let host = origin.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let default_port = if origin.scheme_str() == Some("https") { 443 } else { 80 };
        let port = origin.port_u16().unwrap_or(default_port);
        Ok(Self { url: url.into(), origin, host, port })
    }

    pub(crate) fn uses_tls(&self) -> bool {
        self.origin.scheme_str() == Some("https")
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.host.eq_ignore_ascii_case("localhost")
            || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

/// Returns the `host[:port]` of `dns:///host[:port]` or `dns:host[:port]`.
fn strip_dns_scheme(address: &str) -> Option<&str> {
    let rest = address.strip_prefix("dns:")?;
    // In `dns:50051`, the host is `dns`.
    rest.strip_prefix("///").or((!rest.starts_with('/') && !is_number(rest)).then_some(rest))
}

fn is_origin(uri: &Uri) -> bool {
    let (Some("http" | "https"), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
        return false;
    };
    // A port that is out of range would otherwise become the scheme's default.
    let has_valid_port = authority.port().is_some() || authority.as_str() == authority.host();
    // The system's resolver would parse a port alone as an IPv4 address.
    has_valid_port
        && !is_number(authority.as_str())
        && !authority.host().is_empty()
        && uri.path() == "/"
        && uri.query().is_none()
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_each_address_form_and_rejects_others() {
        for (address, expected_url) in [
            ("h1:50051", Some("http://h1:50051")),
            ("dns:50051", Some("http://dns:50051")),
            ("dns:h1:50051", Some("http://h1:50051")),
            ("dns:h1", Some("http://h1:443")),
            ("dns:[::1]:50051", Some("http://[::1]:50051")),
            ("dns:///h1:50051", Some("http://h1:50051")),
            ("dns:///h1", Some("http://h1:443")),
            ("dns:///[::1]", Some("http://[::1]:443")),
            ("dns://resolver/h1:50051", None),
            ("dns:///", None),
            ("dns:", None),
            ("50051", None),
            ("http://50051", None),
        ] {
            let target = Target::parse(address, "http").ok();
            assert_eq!(target.as_ref().map(|target| &*target.url), expected_url, "{address}");
        }
    }
}
