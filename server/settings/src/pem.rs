//! Parses certificates and private keys from PEM text.

use rustls_pki_types::pem::{self, PemObject};
use rustls_pki_types::{CertificateDer, PrivateKeyDer};

/// Longer than any registered label. A longer one may be key data on a damaged `BEGIN` line.
const MAX_LABEL_BYTES: usize = 32;

/// Why PEM text cannot be used. Unlike the parser's own errors, it never quotes key data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PemError {
    /// The text has no PEM section. The field is the expected item, such as `certificate`.
    #[error("it holds no PEM {0}")]
    NoSection(&'static str),
    /// No section has a supported label.
    #[error("it holds no PEM {item}: expected the label `{expected}`, found `{found}`")]
    UnsupportedLabel {
        /// The expected item, such as `certificate`.
        item: &'static str,
        /// The item's standard label.
        expected: String,
        /// The label of the first section.
        found: String,
    },
    /// The private key needs a passphrase.
    #[error("the key is encrypted; decrypt it with `openssl pkey -in OLD.key -out NEW.key`")]
    EncryptedKey,
    /// A section has no `END` line.
    #[error("it is truncated, with no END line")]
    Truncated,
    /// A section cannot be decoded.
    #[error("it is not valid PEM")]
    Invalid,
}

/// Returns the certificates in `pem`, of which there is at least one.
pub fn parse_certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, PemError> {
    let text = decode_text(pem);
    match CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if certificates.is_empty() => Err(pem::Error::NoItemsFound),
        result => result,
    }
    .map_err(|error| convert_error(&error, "certificate", &text))
}

/// Returns the first private key in `pem`.
pub fn parse_private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>, PemError> {
    let text = decode_text(pem);
    if text.contains("ENCRYPTED PRIVATE KEY") || text.contains("4,ENCRYPTED") {
        return Err(PemError::EncryptedKey);
    }
    PrivateKeyDer::from_pem_slice(text.as_bytes())
        .map_err(|error| convert_error(&error, "private key", &text))
}

/// Removes every mark, because files that were concatenated can have one in the middle.
pub(crate) fn remove_byte_order_marks(text: &str) -> String {
    text.replace('\u{FEFF}', "")
}

fn decode_text(pem: &[u8]) -> String {
    remove_byte_order_marks(&String::from_utf8_lossy(pem))
}

fn convert_error(error: &pem::Error, item: &'static str, text: &str) -> PemError {
    match (error, find_first_label(text)) {
        (pem::Error::NoItemsFound, Some(label)) => PemError::UnsupportedLabel {
            item,
            expected: item.to_uppercase(),
            found: label.escape_debug().to_string(),
        },
        (pem::Error::NoItemsFound, None) => PemError::NoSection(item),
        (pem::Error::MissingSectionEnd { .. }, _) => PemError::Truncated,
        _ => PemError::Invalid,
    }
}

fn find_first_label(text: &str) -> Option<&str> {
    let mut lines = text.split(['\r', '\n']);
    let (label, _) =
        lines.find_map(|line| line.strip_prefix("-----BEGIN "))?.split_once("-----")?;
    (label.len() <= MAX_LABEL_BYTES).then_some(label)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_section(label: &str) -> String {
        format!("-----BEGIN {label}-----\nAAAA\n-----END {label}-----\n")
    }

    #[test]
    fn error_names_label_when_no_section_is_supported() {
        let pem = make_section("TRUSTED CERTIFICATE");
        assert_eq!(
            parse_certificates(pem.as_bytes()).expect_err("unsupported label").to_string(),
            "it holds no PEM certificate: \
             expected the label `CERTIFICATE`, found `TRUSTED CERTIFICATE`"
        );
        let pem = make_section("OPENSSH PRIVATE KEY");
        let error = parse_private_key(pem.as_bytes()).expect_err("unsupported label");
        assert!(error.to_string().ends_with("`PRIVATE KEY`, found `OPENSSH PRIVATE KEY`"));
    }

    #[test]
    fn error_omits_label_that_may_be_key_data() {
        let pem = make_section(&"A".repeat(64));
        assert_eq!(parse_certificates(pem.as_bytes()), Err(PemError::NoSection("certificate")));
    }

    #[test]
    fn parses_concatenated_files_with_byte_order_marks() {
        let pem = format!("\u{FEFF}{}", make_section("CERTIFICATE")).repeat(2);
        assert_eq!(parse_certificates(pem.as_bytes()).map(|all| all.len()), Ok(2));
    }
}
