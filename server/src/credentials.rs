//! The TLS files and the token file, reloaded when they change.
//!
//! Files are compared by their contents, so it does not matter how they were replaced. A reload
//! never turns access control off. Invalid TLS files leave the old ones in use, but the tokens are
//! always those in the file, so that a revoked token cannot stay valid because of an error.

mod reloadable;
mod tls;
mod tokens;
mod watched_file;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use cubes_settings::credentials::FileError;
use reloadable::{POLL_INTERVAL, Reloadable};
use tls::TlsState;
use tokens::Tokens;
use tokio::sync::Notify;
use tokio_rustls::TlsAcceptor;

use crate::config::Config;

const EXPIRY_CHECK_INTERVAL: Duration = Duration::from_hours(1);

pub(crate) struct Credentials {
    tls: Option<Reloadable<TlsState>>,
    tokens: Option<Reloadable<Tokens>>,
}

impl Credentials {
    pub(crate) fn load(config: &Config) -> Result<Self, FileError> {
        let tls = config.tls.clone().map(|files| {
            let paths = [files.cert, files.key].into_iter().chain(files.client_ca).collect();
            Reloadable::load(paths)
        });
        let tokens = config.token_file.clone().map(|path| Reloadable::load(vec![path]));
        Ok(Self { tls: tls.transpose()?, tokens: tokens.transpose()? })
    }

    pub(crate) fn tls_acceptor(&self) -> Option<TlsAcceptor> {
        Some(self.tls.as_ref()?.current().acceptor.clone())
    }

    pub(crate) fn tokens(&self) -> Option<Arc<Tokens>> {
        Some(self.tokens.as_ref()?.current())
    }

    pub(crate) fn certificate_expiry(&self) -> Option<SystemTime> {
        self.tls.as_ref()?.current().expiry
    }

    pub(crate) fn last_reload_failed(&self) -> bool {
        self.tls.as_ref().is_some_and(Reloadable::has_error)
            || self.tokens.as_ref().is_some_and(Reloadable::has_error)
    }

    /// The files are watched until the future is dropped. `reload` loads them at once.
    ///
    /// The thread starts now, because a token could not be revoked if it failed to start later.
    pub(crate) fn start_watching(
        self: &Arc<Self>,
        reload: Arc<Notify>,
    ) -> io::Result<impl Future<Output = ()> + use<>> {
        let credentials = self.clone();
        let (reload_sender, reload_receiver) = mpsc::channel();
        thread::Builder::new()
            .name("credentials".into())
            .spawn(move || credentials.watch(&reload_receiver))?;
        Ok(async move {
            loop {
                reload.notified().await;
                let _ = reload_sender.send(());
            }
        })
    }

    fn watch(&self, reload_receiver: &Receiver<()>) {
        let mut next_expiry_check = Instant::now();
        loop {
            let is_forced = match reload_receiver.recv_timeout(POLL_INTERVAL) {
                Err(RecvTimeoutError::Disconnected) => return,
                received => received.is_ok(),
            };
            if let Some(tokens) = &self.tokens {
                tokens.refresh(is_forced);
            }
            if let Some(tls) = &self.tls
                && (tls.refresh(is_forced) || Instant::now() >= next_expiry_check)
            {
                tls.current().log_if_expiring();
                next_expiry_check = Instant::now() + EXPIRY_CHECK_INTERVAL;
            }
        }
    }
}
