//! Certificates and tokens in a temporary directory.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::process::{FREE_PORT_ARGUMENTS, Server, create_workspace_command};

pub const SECRET: &str = "correct-horse-battery";

/// Two CAs, `ours` and `theirs`. Each has `NAME-ca.pem`, and has signed `NAME.pem` for
/// `127.0.0.1` and `cubes.test`, whose key is `NAME.key`.
pub struct CredentialFixture(pub TempDir);

impl CredentialFixture {
    pub fn new() -> Self {
        let files = Self(TempDir::new().expect("a directory"));
        for owner in ["ours", "theirs"] {
            let mut authority = CertificateParams::default();
            authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            authority.distinguished_name.push(DnType::CommonName, owner);
            let authority =
                CertifiedIssuer::self_signed(authority, KeyPair::generate().expect("a key"))
                    .expect("signed");
            let key = KeyPair::generate().expect("a key");
            let leaf = CertificateParams::new(["127.0.0.1".to_owned(), "cubes.test".to_owned()])
                .expect("names");
            files.write(
                &format!("{owner}.pem"),
                leaf.signed_by(&key, &authority).expect("signed").pem(),
            );
            files.write(&format!("{owner}.key"), key.serialize_pem());
            files.write(&format!("{owner}-ca.pem"), authority.pem());
        }
        files.write("token", format!("{SECRET}\r\n"));
        files.write("wrong-token", format!("{SECRET}x"));
        files.write("empty", "");
        files
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).expect("written");
    }

    /// `arguments` are split at spaces.
    pub fn create_server_command(&self, arguments: &str) -> Command {
        let mut command = create_workspace_command("cubes-server");
        command.current_dir(&self.0).args(FREE_PORT_ARGUMENTS).args(arguments.split_whitespace());
        command
    }

    pub fn start_server(&self, arguments: &str) -> Server {
        Server::spawn(&mut self.create_server_command(arguments))
    }
}
