//! Damage is reported with its file and offset, its bytes are kept, and every sound record survives.

use flate2::Compression;

use crate::archives::{
    DATE, Record, arc_record, gzip, gzip_at, gzip_warc, noise, page_body, pages, plain_warc,
};
use crate::harness::Scratch;

/// Ingests `parts` as one file. Those at `bad` must be reported, and the others must be the listed pages.
#[track_caller]
fn assert_survivors(name: &str, parts: &[Vec<u8>], bad: &[usize]) {
    let scratch = Scratch::new();
    scratch.write(&format!("in/{name}"), parts.concat());
    let mut ingest = scratch.run("ingest store in").exits(3);
    for &index in bad {
        ingest = ingest.says(&format!("in/{name}, offset {}:", parts[..index].concat().len()));
    }
    let sound = (0..parts.len()).filter(|index| !bad.contains(index));
    let expected: Vec<_> =
        sound.map(|n| (format!("http://example.org/{n}"), Some(page_body(n).into_bytes()))).collect();
    assert!(scratch.bodies() == expected, "{name}: {:?}\n{}", scratch.rows("", "url"), ingest.stderr);
    scratch.assert_restores(&[name]);
}

fn replaced(mut parts: Vec<Vec<u8>>, index: usize, part: Vec<u8>) -> Vec<Vec<u8>> {
    parts[index] = part;
    parts
}

fn members() -> Vec<Vec<u8>> {
    pages(5).iter().map(Record::gzip).collect()
}

fn plain_records() -> Vec<Vec<u8>> {
    pages(5).iter().map(Record::plain).collect()
}

#[test]
fn a_corrupt_or_cut_member_costs_only_its_record() {
    let frame = |record: &Record| {
        let mut compressor = zstd::bulk::Compressor::new(3).unwrap();
        compressor.include_checksum(true).unwrap();
        compressor.compress(&record.plain()).unwrap()
    };
    for (name, parts) in [("a.warc.gz", members()), ("a.warc.zst", pages(5).iter().map(frame).collect())] {
        for index in [0, 2, 4] {
            let length = parts[index].len();
            for at in [0, 2, 14, length / 2, length - 6, length - 1] {
                let mut flipped = parts[index].clone();
                flipped[at] ^= 0x55;
                assert_survivors(name, &replaced(parts.clone(), index, flipped), &[index]);
                assert_survivors(
                    name,
                    &replaced(parts.clone(), index, parts[index][..at.max(1)].to_vec()),
                    &[index],
                );
            }
        }
        let halved =
            |parts: Vec<Vec<u8>>, index: usize| replaced(parts.clone(), index, parts[index][..200].to_vec());
        assert_survivors(name, &halved(halved(parts, 1), 3), &[1, 3]);
    }
}

#[test]
fn a_wrong_length_costs_only_its_record() {
    let next_length = plain_records()[2].len() as i64;
    for error in [-300, -7, -1, 1, 3, 7, 500, next_length, 3000, 1 << 40] {
        for has_digest in [true, false] {
            let record =
                if has_digest { pages(2).remove(1) } else { pages(2).remove(1).without("WARC-Block-Digest") };
            // With no digest, a block that ends within a trailer cannot be told from a sound one.
            if has_digest || ![-1, 1, 3, next_length].contains(&error) {
                assert_survivors("a.warc", &replaced(plain_records(), 1, record.misdeclared(error)), &[1]);
                assert_survivors("a.warc.gz", &replaced(members(), 1, gzip(record.misdeclared(error))), &[1]);
            }
        }
    }
    let arc = |n: usize, error| arc_record(&format!("http://example.org/{n}"), &page_body(n), error);
    for error in [-300, -7, 2, 7, 500, 1 << 40] {
        let parts = replaced((0..5).map(|n| arc(n, 0)).collect(), 1, arc(1, error));
        assert_survivors("a.arc", &parts, &[1]);
        assert_survivors("a.arc.gz", &parts.iter().map(gzip).collect::<Vec<_>>(), &[1]);
    }
}

#[test]
fn a_bad_header_costs_only_its_record() {
    let record = pages(3).remove(2);
    for bad in [
        record.clone().with("WARC-Date", "2021-02-30T00:00:00Z").plain(),
        record.clone().without("WARC-Date").plain(),
        record.clone().without("WARC-Target-URI").plain(),
        record.clone().with("Content-Length", "many").plain(),
        record.plain()[..60].to_vec(),
        record.plain()[..700].to_vec(),
        [b"WXRC", &record.plain()[4..]].concat(),
        b"some text\r\n".to_vec(),
    ] {
        assert_survivors("a.warc", &replaced(plain_records(), 2, bad.clone()), &[2]);
        assert_survivors("a.warc.gz", &replaced(members(), 2, gzip(bad)), &[2]);
    }
}

#[test]
fn an_archive_inside_a_damaged_record_yields_no_captures() {
    let inner: Vec<_> =
        (0..4).map(|n| Record::typed("http://inner.org/", DATE, "image/png", noise(n, 2000))).collect();
    let holding =
        |payload: Vec<u8>| Record::typed("http://example.org/archive", DATE, "application/warc", payload);
    let quoting = holding([b"<pre>\r\n\r\n", &plain_warc(&inner)[..], b"</pre>"].concat());
    for outer in [holding(plain_warc(&inner)), quoting] {
        let headless = [b"?", &outer.plain()[1..]].concat();
        for bad in [
            outer.misdeclared(7),
            outer.misdeclared(-5000),
            outer.misdeclared(1 << 30),
            outer.plain()[..6000].to_vec(),
            headless,
        ] {
            assert_survivors("a.warc", &replaced(plain_records(), 2, bad), &[2]);
        }
        assert_survivors("a.warc", &replaced(plain_records(), 4, outer.plain()[..6000].to_vec()), &[4]);
    }
    let member = gzip_at(holding(gzip_warc(&inner)).plain(), Compression::none());
    for at in [0, 12, 40, 3000, member.len() - 6] {
        let mut flipped = member.clone();
        flipped[at] ^= 0x55;
        assert_survivors("a.warc.gz", &replaced(members(), 2, flipped), &[2]);
    }
    assert_survivors("a.warc.gz", &replaced(members(), 2, member[..6000].to_vec()), &[2]);
    assert_survivors("a.warc.gz", &replaced(members(), 4, member[..6000].to_vec()), &[4]);
}

#[test]
fn records_around_damage_in_shared_compression_survive() {
    let plain = plain_warc(&pages(9));
    let survivors = |bytes: Vec<u8>| {
        let scratch = Scratch::new();
        scratch.write("in/a.warc.gz", bytes);
        scratch.run("ingest store in").exits(3).says("a.warc.gz, offset");
        scratch.assert_restores(&["a.warc.gz"]);
        let number = |(url, body): (String, Option<Vec<u8>>)| {
            let n = url.rsplit('/').next().unwrap().parse().unwrap();
            assert_eq!(body, Some(page_body(n).into_bytes()));
            n
        };
        scratch.bodies().into_iter().map(number).collect::<Vec<usize>>()
    };
    let mut stored = gzip_at(&plain, Compression::none());
    assert_eq!(survivors(stored[..stored.len() / 2].to_vec()), [0, 1, 2, 3]);
    stored[plain.len() / 2] ^= 1;
    assert_eq!(survivors(stored), [0, 1, 2, 3]);
    let mut blocks: Vec<Vec<u8>> = plain.chunks(333).map(gzip).collect();
    blocks[plain.len() / 2 / 333][30] ^= 0xff;
    assert_eq!(survivors(blocks.concat()), [0, 1, 2, 3, 5, 6, 7, 8]);
    assert_eq!(
        survivors(gzip(replaced(plain_records(), 2, pages(3)[2].misdeclared(7)).concat())),
        [0, 1, 3, 4]
    );
}

#[test]
fn problems_are_listed_repeated_and_can_stop_the_run() {
    let (scratch, parts) = (Scratch::new(), replaced(members(), 2, b"junk".to_vec()));
    let message =
        format!("a.warc.gz, offset {}: these bytes are not a gzip member", parts[..2].concat().len());
    scratch.write("in/a.warc.gz", parts.concat());
    scratch.write("in/b.warc.gz", Record::page("http://example.org/b", DATE, "").gzip());
    scratch.run("ingest store in --strict").exits(1).says(&message);
    assert_eq!((scratch.bodies().len(), scratch.run("files store").text().contains("unfinished")), (2, true));
    for _ in 0..2 {
        assert_eq!(scratch.run("ingest store in --json").exits(3).says(&message).json()[0]["problems"], 1);
    }
    assert_eq!(scratch.bodies().len(), 5);
    assert!(scratch.run("files store").quietly().text().contains(&message));
    assert!(scratch.run("verify store").exits(3).text().contains(&message));
}
