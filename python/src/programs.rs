//! The commands that work on archives, or serve them.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use pyo3::prelude::*;
use warcstore::{Bench, Error, Index, IndexFormat, Server, Source, Warning};

use crate::upkeep::reported;
use crate::waiting::Watch;

/// Runs the `warcstore` command, and gives its exit status.
#[pyfunction]
pub fn command(py: Python<'_>, words: Vec<std::ffi::OsString>) -> u8 {
    py.detach(move || warcstore::cli::main(words, || {}))
}

#[pyfunction]
pub fn index(
    py: Python<'_>,
    inputs: Vec<PathBuf>,
    output: PathBuf,
    format: Option<String>,
    post_keys: bool,
    force: bool,
) -> PyResult<u64> {
    let (source, watch) = Watch::over(&Watch::default().wait(py, move || Source::open_archives(inputs))?);
    let report = watch.wait(py, move || {
        let format = format.as_deref().map_or(Ok(IndexFormat::of_path(&output)), str::parse)?;
        Index::new(format).overwrite(force).post_keys(post_keys).run(&source, output)
    })?;
    report.problems.into_iter().for_each(|problem| watch.hear(&Warning::Damage(problem)));
    watch.finish(py).map(|()| report.captures)
}

#[pyfunction]
pub fn bench(
    py: Python<'_>,
    inputs: Vec<PathBuf>,
    runs: NonZeroUsize,
    steps: NonZeroUsize,
) -> PyResult<Bound<'_, PyAny>> {
    let mut bench = Bench::new(inputs);
    bench.runs = runs;
    bench.steps = steps;
    reported(py, move |watch| {
        Ok(bench.run(|_| {}, |problem| watch.hear(&Warning::Damage(problem.clone())))?.to_json())
    })
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ServeOptions {
    listen: String,
    archives: Vec<PathBuf>,
    public: bool,
    token: Option<String>,
    users: Option<PathBuf>,
    rules: Vec<PathBuf>,
    downloads: String,
}

fn address_of(text: &str) -> warcstore::Result<SocketAddr> {
    let address = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    address.ok_or_else(|| {
        Error::InvalidArgument(format!("{text:?} is not an address: write one such as 127.0.0.1:8090"))
    })
}

#[pyfunction]
pub fn serve(
    py: Python<'_>,
    stores: Vec<PathBuf>,
    options: ServeOptions,
    on_listening: Py<PyAny>,
) -> PyResult<()> {
    Watch::default().wait(py, move || {
        let mut server = Server::new(stores)
            .listen(address_of(&options.listen)?)
            .public(options.public)
            .downloads(options.downloads.parse()?)
            .on_error(|message| eprintln!("error: {}", warcstore::printable(message)));
        server = options.archives.iter().fold(server, Server::archives);
        server = options.rules.iter().fold(server, Server::rules);
        server = options.users.iter().fold(server, Server::users);
        server = options.token.as_deref().into_iter().fold(server, Server::token);
        server.run(|address| {
            Python::try_attach(|py| {
                if let Err(exception) = on_listening.call1(py, (format!("http://{address}/"),)) {
                    exception.write_unraisable(py, None);
                }
            });
        })
    })
}
