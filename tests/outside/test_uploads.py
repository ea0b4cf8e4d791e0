"""Outputs in a real S3 server."""

import hashlib
import random
import signal
import subprocess
import time

import pytest
from support import WARCSTORE, record, rows, warcstore

BODIES = ["--fields", "url,timestamp,body_sha1"]


def status(*arguments):
    return subprocess.run([WARCSTORE, *arguments], check=False).returncode


def objects(bucket, prefix):
    keys = [entry["Key"] for entry in bucket.list_objects_v2(Bucket="out", Prefix=prefix).get("Contents", [])]
    return {key.removeprefix(prefix): bucket.get_object(Bucket="out", Key=key)["Body"].read() for key in keys}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    noise, path = random.Random(1), tmp_path_factory.mktemp("large") / "large.warc.gz"
    path.write_bytes(
        b"".join(
            record(f"http://big.example/{n}", "2020", noise.randbytes(1 << 20), mime="image/png")
            for n in range(60)
        )
    )
    return path


def test_each_output_is_what_it_is_on_disk(bucket, store, sample, tmp_path):
    for name in "csv", "parquet", "wacz", "files", "site", "lga", "vectors", "corpus", "dataset":
        command = ["export", store, "*.example.org", "--format", name, "-o"]
        warcstore(*command, f"s3://out/{name}")
        warcstore(*command, tmp_path / name)
        local = {
            str(path.relative_to(tmp_path / name)) for path in (tmp_path / name).rglob("*") if path.is_file()
        }
        remote = objects(bucket, f"{name}/")
        assert set(remote) == local | ({"COMPLETE"} if local and name != "corpus" else set()), name
        assert status(*command, f"s3://out/{name}") == 1
        warcstore(*command, f"s3://out/{name}", "--force")
    assert objects(bucket, "csv")[""] == (tmp_path / "csv").read_bytes()
    published = objects(bucket, "dataset/")
    for line in published["crawl-data/CRAWL/SHA256SUMS"].decode().splitlines():
        assert hashlib.sha256(published[line[66:]]).hexdigest() == line[:64]
    summary = "s3://out/dataset/cc-index/collections/CRAWL/indexes/cluster.idx"
    assert rows(summary, "--archives", "s3://out/dataset/", "*.example.org", *BODIES) == rows(
        store, "*.example.org", *BODIES
    )
    warcstore("index", sample, "--format", "zipnum", "-o", "s3://out/zipnum")
    assert rows("s3://out/zipnum/cluster.idx", "--archives", sample, "*.example.org", *BODIES) == rows(
        sample, *BODIES
    )
    bucket.put_object(Bucket="out", Key="site/mine.txt", Body=b"mine")
    assert status("export", store, "--format", "site", "-o", "s3://out/site", "--force") == 1


def test_a_backup_comes_home_with_its_rules_or_not_at_all(bucket, large, sample, tmp_path):
    store = tmp_path / "store"
    warcstore("ingest", store, sample, large)
    warcstore("rules", store, "add", "exclude", "*.big.example")
    warcstore("restore", store, "-o", "s3://out/files")
    restored = objects(bucket, "files/")
    assert restored["large.warc.gz"] == large.read_bytes() and b"large.warc.gz" in restored["COMPLETE"]
    warcstore("backup", store, "-o", "s3://out/monday")
    assert status("backup", store, "-o", "s3://out/monday") == 1
    warcstore("ingest", tmp_path / "home", "s3://out/monday")
    for view in [], ["--as", "public"]:
        assert rows(tmp_path / "home", *view, *BODIES) == rows(store, *view, *BODIES)
    bucket.delete_object(Bucket="out", Key="monday/ACCESS-RULES")
    assert status("ingest", tmp_path / "partial", "s3://out/monday") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "store"]


def test_an_interrupted_upload_leaves_no_object_and_no_parts(bucket, large):
    with subprocess.Popen(
        [WARCSTORE, "export", large, "--format", "jsonl", "--fields", "body", "-o", "s3://out/a.jsonl.gz"]
    ) as process:
        while not bucket.list_multipart_uploads(Bucket="out").get("Uploads"):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert not bucket.list_multipart_uploads(Bucket="out").get("Uploads") and not objects(bucket, "")
