//! Setting a server up and running it.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::middleware::from_fn_with_state;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;
use tower::Layer;
use url::Url;
use warcstore_common::Compression;
use warcstore_format::{Error, Result};

use crate::access::{Door, Downloads, Proxies, ScriptOrigin, Users};
use crate::collection::Collection;
use crate::front::{Origin, receive};
use crate::http::{InlineLookups, Log, Workers, limits, serve_connections};
use crate::monitor::{AuditLog, Metrics, Monitor};
use crate::routes::{App, route_names, router, script_router};

const REFRESH_INTERVAL: Duration = Duration::from_secs(1);

/// A read-only HTTP server. Each store, or folder of stores, is a collection named after its folder. A CDX,
/// CDXJ or ZipNum index is a collection too, named after its file without the extension. It always obeys the stores'
/// access rules.
#[must_use]
pub struct Server {
    stores: Vec<PathBuf>,
    archives: Vec<PathBuf>,
    address: SocketAddr,
    token: Option<String>,
    is_public: bool,
    rules: Vec<PathBuf>,
    users: Option<PathBuf>,
    user_header: Option<String>,
    proxies: Vec<String>,
    downloads: Downloads,
    audit_log: Option<PathBuf>,
    wabac: Option<PathBuf>,
    wabac_address: Option<SocketAddr>,
    wabac_origin: Option<String>,
    query_time: Duration,
    log: Log,
}

impl Server {
    /// A server for these stores and indexes, on 127.0.0.1:8090.
    pub fn new(stores: impl IntoIterator<Item = impl AsRef<Path>>) -> Server {
        Server {
            stores: stores.into_iter().map(|store| store.as_ref().to_owned()).collect(),
            archives: Vec::new(),
            address: (Ipv4Addr::LOCALHOST, 8090).into(),
            token: None,
            is_public: false,
            rules: Vec::new(),
            users: None,
            user_header: None,
            proxies: Vec::new(),
            downloads: Downloads::default(),
            audit_log: None,
            wabac: None,
            wabac_address: None,
            wabac_origin: None,
            query_time: limits::QUERY_TIME,
            log: Arc::new(|_| {}),
        }
    }

    /// Looks for the archives of indexes in this folder or at this URL, and not beside them. It may be called for several.
    pub fn archives(mut self, folder: impl AsRef<Path>) -> Server {
        self.archives.push(folder.as_ref().to_owned());
        self
    }

    /// Listens here. An address that is not loopback needs [`Server::token`] or [`Server::public`].
    pub fn listen(self, address: SocketAddr) -> Server {
        Server { address, ..self }
    }

    /// Answers only requests with this secret, as a bearer token or as the password of any user.
    pub fn token(self, token: &str) -> Server {
        Server { token: Some(token.to_owned()), ..self }
    }

    /// Allows any address with no token, and any Host header.
    pub fn public(self, is_public: bool) -> Server {
        Server { is_public, ..self }
    }

    /// Also obeys one of pywb's `.aclj` files, in every collection. It may be called for several.
    pub fn rules(mut self, file: impl AsRef<Path>) -> Server {
        self.rules.push(file.as_ref().to_owned());
        self
    }

    /// Lets the users of an htpasswd file sign in. Its hashes must be bcrypt.
    pub fn users(self, file: impl AsRef<Path>) -> Server {
        Server { users: Some(file.as_ref().to_owned()), ..self }
    }

    /// Takes the user's name from this header, if the request comes from loopback or from a [`Server::proxy`].
    pub fn user_header(self, name: &str) -> Server {
        Server { user_header: Some(name.to_owned()), ..self }
    }

    /// Trusts a proxy at an address, or in a network such as `10.0.0.0/24`. It may be called for several.
    pub fn proxy(mut self, network: &str) -> Server {
        self.proxies.push(network.to_owned());
        self
    }

    /// Says who may download more than one record at a time.
    pub fn downloads(self, downloads: Downloads) -> Server {
        Server { downloads, ..self }
    }

    /// Adds a line of JSON to this file for each request, and opens it again on SIGHUP.
    pub fn log(self, file: impl AsRef<Path>) -> Server {
        Server { audit_log: Some(file.as_ref().to_owned()), ..self }
    }

    /// Offers replay with scripts through this file, which is the `sw.js` of Webrecorder's wabac.js. They run on a
    /// second origin: by default, the next port.
    pub fn wabac(self, file: impl AsRef<Path>) -> Server {
        Server { wabac: Some(file.as_ref().to_owned()), ..self }
    }

    /// Where that second origin listens.
    pub fn wabac_listen(self, address: SocketAddr) -> Server {
        Server { wabac_address: Some(address), ..self }
    }

    /// The name by which readers reach it through a proxy, such as `https://replay.example.org`.
    pub fn wabac_origin(self, origin: &str) -> Server {
        Server { wabac_origin: Some(origin.to_owned()), ..self }
    }

    fn scripts(&self) -> Result<Option<Scripts>> {
        let invalid = |message: &str| Error::InvalidArgument(message.to_owned());
        let Some(file) = &self.wabac else {
            let is_placed = self.wabac_address.is_some() || self.wabac_origin.is_some();
            return if is_placed {
                Err(invalid("--wabac-listen and --wabac-origin go with --wabac"))
            } else {
                Ok(None)
            };
        };
        let worker = std::fs::read(file).map_err(|error| Error::io(file.display(), error))?;
        if !["addColl", "archivePrefix"].iter().all(|word| String::from_utf8_lossy(&worker).contains(word)) {
            return Err(Error::wrong_kind(
                file,
                "the service worker of wabac.js, which is dist/sw.js in its package",
            ));
        } else if self.user_header.is_some() && self.wabac_origin.is_none() {
            return Err(invalid(
                "a browser sends a proxy's cookies to every port, so give scripts another host with --wabac-origin",
            ));
        }
        let parse = |text: &String| {
            let url =
                Url::parse(text).ok().filter(|url| url.path() == "/" && url.scheme().starts_with("http"));
            let origin = url.map(|url| url.origin().ascii_serialization());
            origin.ok_or_else(|| {
                invalid("--wabac-origin takes a scheme and a host, such as https://replay.example.org")
            })
        };
        let next_port = self.address.port().checked_add(1).filter(|_| self.address.port() > 0).unwrap_or(0);
        let address = self.wabac_address.unwrap_or((self.address.ip(), next_port).into());
        Ok(Some(Scripts {
            worker: worker.into(),
            address,
            origin: self.wabac_origin.as_ref().map(parse).transpose()?,
        }))
    }

    /// How long a query may work without giving the next 64 KB of its response. The default is 30 seconds.
    pub fn query_time(self, query_time: Duration) -> Server {
        Server { query_time, ..self }
    }

    /// Reports the server's own failures.
    pub fn on_error(self, report: impl Fn(&str) + Send + Sync + 'static) -> Server {
        Server { log: Arc::new(report), ..self }
    }

    /// Serves until SIGTERM or SIGINT. `on_listening` is given the address once requests can be made.
    pub fn run(self, on_listening: impl FnOnce(SocketAddr)) -> Result<()> {
        let scripts = self.scripts()?;
        if let Some(path) = &self.audit_log {
            Compression::refuse(path, "a log that is still growing")?;
        }
        let users = self.users.as_deref().map(Users::open).transpose()?;
        let proxies = Proxies::new(&self.proxies, self.user_header.as_deref())?;
        let door =
            Door::new(self.address, self.token.as_deref(), self.is_public, users, proxies, self.downloads)?;
        let mut collections: Vec<Arc<Collection>> = Vec::new();
        for store in &self.stores {
            let collection = Collection::open(store, &self.archives, &self.rules, &self.log)?;
            if collections.iter().any(|other| other.name == collection.name) {
                let message = format!("two of the stores are named {:?}", collection.name);
                return Err(Error::InvalidArgument(message));
            }
            collections.push(Arc::new(collection));
        }
        if !self.archives.is_empty() && !collections.iter().any(|collection| collection.is_index()) {
            let message = "--archives goes with an index; a store knows where its files are, and `relocate` changes that";
            return Err(Error::InvalidArgument(message.to_owned()));
        }
        let workers = Workers::new(self.query_time, Arc::clone(&self.log));
        let log = self.audit_log.map(|path| AuditLog::open(&path, Arc::clone(&self.log))).transpose()?;
        let monitor = Arc::new(Monitor { metrics: Metrics::new(route_names()), log });
        let app =
            App { collections, door: Arc::new(door), monitor, workers, inline: InlineLookups::default() };
        // One core is left for the workers, and for a client on this machine, such as pywb.
        let threads = std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).max(1));
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            // Beside the workers, one thread checks passwords and one looks for changes.
            .max_blocking_threads(limits::WORKERS + 2)
            .enable_all()
            .build()
            .map_err(|error| Error::io("the server's threads", error))?;
        let outcome = runtime.block_on(serve(Arc::new(app), self.log, self.address, scripts, on_listening));
        runtime.shutdown_timeout(Duration::from_secs(1));
        outcome
    }
}

/// The second origin, on which archived scripts run.
struct Scripts {
    worker: Arc<[u8]>,
    address: SocketAddr,
    origin: Option<String>,
}

fn listen(address: SocketAddr) -> Result<(SocketAddr, TcpListener)> {
    let open = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Accepted connections inherit these options from the listening socket.
        socket.set_nodelay(true)?;
        #[cfg(target_os = "linux")]
        socket2::SockRef::from(&socket).set_tcp_notsent_lowat(limits::UNSENT_BYTES)?;
        socket.bind(address)?;
        Ok((socket.local_addr()?, socket.listen(limits::CONNECTIONS as u32)?))
    };
    open().map_err(|error| Error::io(format!("listening on {address}"), error))
}

fn watch(kind: SignalKind) -> Result<Signal> {
    signal(kind).map_err(|error| Error::io("signals", error))
}

/// Ends at SIGTERM or SIGINT.
fn stop() -> Result<impl Future<Output = ()>> {
    let mut terminate = watch(SignalKind::terminate())?;
    let mut interrupt = watch(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

async fn serve(
    app: Arc<App>,
    log: Log,
    address: SocketAddr,
    scripts: Option<Scripts>,
    on_listening: impl FnOnce(SocketAddr),
) -> Result<()> {
    let (address, listener) = listen(address)?;
    let mut origins = vec![(listener, Origin::Pages, router(Arc::clone(&app)))];
    if let Some(Scripts { worker, address, origin }) = scripts {
        let (address, listener) = listen(address)?;
        app.door
            .script_origin
            .get_or_init(|| origin.map_or(ScriptOrigin::Port(address.port()), ScriptOrigin::Named));
        origins.push((listener, Origin::Scripts, script_router(Arc::clone(&app), worker)));
    }
    tokio::spawn(keep_fresh(Arc::clone(&app), log));
    if app.monitor.log.is_some() {
        let mut hang_ups = watch(SignalKind::hangup())?;
        let monitor = Arc::clone(&app.monitor);
        tokio::spawn(async move {
            while hang_ups.recv().await.is_some() {
                monitor.log.iter().for_each(AuditLog::reopen);
            }
        });
    }
    // Run as a task, an accept loop starts each connection on the same thread, and need not wake another.
    let mut loops = JoinSet::new();
    for (listener, origin, routes) in origins {
        let service = from_fn_with_state((Arc::clone(&app), origin), receive).layer(routes);
        loops.spawn(serve_connections(listener, service, stop()?));
    }
    on_listening(address);
    loops.join_all().await;
    Ok(())
}

/// Reads again the stores, rules and users that have changed. Each failure is logged once.
async fn keep_fresh(app: Arc<App>, log: Log) {
    let mut reported = Vec::new();
    loop {
        tokio::time::sleep(REFRESH_INTERVAL).await;
        let app = Arc::clone(&app);
        let refresh = move || {
            let of_users = app.door.refresh().err().map(|error| error.to_string()).into_iter();
            of_users.chain(app.collections.iter().filter_map(|one| one.refresh().err())).collect()
        };
        let failures: Vec<String> = tokio::task::spawn_blocking(refresh).await.unwrap_or_default();
        failures.iter().filter(|failure| !reported.contains(*failure)).for_each(|failure| log(failure));
        reported = failures;
    }
}
