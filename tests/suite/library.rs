//! The library, as analysis code uses it.

use std::ops::ControlFlow;

use rayon::iter::ParallelIterator;
use warcstore::{Error, Ingest, Query, Source};

use crate::archives::{DATE, Record, gzip_warc, page_body, pages};
use crate::harness::Scratch;

#[test]
fn one_handle_serves_many_threads_and_rayon() {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&pages(200)))]);
    let expected: usize = (0..200).map(|n| page_body(n).len()).sum();
    for source in scratch.sources() {
        let total = move |source: Source| {
            let captures = source.par_query(&Query::all().contains("Line")).unwrap();
            captures.map(|capture| capture.unwrap().body().unwrap().unwrap().len()).sum::<usize>()
        };
        let threads =
            [source.clone(), source.clone(), source].map(|source| std::thread::spawn(move || total(source)));
        assert_eq!(threads.map(|thread| thread.join().unwrap()), [expected; 3]);
    }
}

#[test]
fn errors_have_types() {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&pages(1)))]);
    assert!(matches!(Source::open(scratch.path("absent")), Err(Error::NotFound(_))));
    assert!(matches!(
        Ingest::new([scratch.path("in")]).run(scratch.path("in")),
        Err(Error::WrongKind { .. })
    ));
    assert!(matches!(scratch.sources()[0].query(&Query::all().from("soon")), Err(Error::InvalidArgument(_))));
    scratch.write("store/WARCSTORE", "warcstore format 99\n");
    assert!(matches!(Source::open(scratch.path("store")), Err(Error::NewerFormat { found: 99, .. })));
}

#[test]
fn damage_is_an_error_unless_someone_listens() {
    let mut payload = crate::archives::gzip(page_body(0));
    payload[40] ^= 0xff;
    let broken = Record::http("http://example.org/", DATE, "200 OK\r\nContent-Encoding: gzip", payload);
    let source = Scratch::with_store(&[("a.warc.gz", gzip_warc(&[vec![broken], pages(1)].concat()))]);
    let query = Query::all().contains("Line");
    let results: Vec<_> = source.sources()[0].query(&query).unwrap().collect();
    assert!(matches!(&results[..], [Err(Error::Damaged(problem)), Ok(_)] if problem.offset() == Some(0)));

    let (sender, warnings) = std::sync::mpsc::channel();
    let listening =
        source.sources().remove(0).on_warning(move |warning| sender.send(warning.clone()).unwrap());
    assert_eq!((listening.count(&query).unwrap(), warnings.try_iter().count()), (1, 1));
}

#[test]
fn a_stopped_ingest_keeps_its_work() {
    let scratch = Scratch::new();
    scratch.write("in/a.warc.gz", gzip_warc(&pages(100)));
    let stop_halfway = Ingest::new([scratch.path("in")]).on_progress(|progress| {
        if progress.bytes_done * 2 > progress.bytes_total {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    assert!(matches!(stop_halfway.run(scratch.path("store")), Err(Error::Interrupted)));
    let kept = scratch.bodies().len() as u64;
    assert!((45..55).contains(&kept));
    assert_eq!(
        Ingest::new([scratch.path("in")]).threads(3).run(scratch.path("store")).unwrap().captures,
        100 - kept
    );
    scratch.assert_restores(&["a.warc.gz"]);
}

#[test]
fn a_check_can_be_stopped() {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&pages(3)))]);
    let store = warcstore::Store::open(scratch.path("store")).unwrap();
    let outcome = warcstore::Verify::default()
        .on_finding(|finding| panic!("{finding}"))
        .on_progress(|_| ControlFlow::Break(()))
        .run(&store);
    assert!(matches!(outcome, Err(Error::Interrupted)));
}
