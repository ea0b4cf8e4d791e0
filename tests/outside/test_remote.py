"""Archives on HTTP, WebHDFS and S3 servers, all on loopback."""

import gzip
import json
import os
import random
import subprocess
import time
from types import SimpleNamespace

import boto3
import pytest
from origin import origin
from support import ROOT, WARCSTORE, free_port, record, server

SECRET = "s3cr3t-0f-the-test"
LISTING = ["--format", "jsonl", "--fields", "url,timestamp,filename,offset,body_sha1"]


@pytest.fixture(scope="module")
def files(sample):
    noise = random.Random(1)
    large = b"".join(record(f"http://big.example/{n}", "2020", noise.randbytes(100_000)) for n in range(110))
    small = {f"data/crawl/{path.name}": path.read_bytes() for path in sample.iterdir()}
    return {**small, "data/crawl/more/big file.warc.gz": large}


@pytest.fixture
def here(tmp_path, files):
    """A folder with the same files, and a way to run the program there with no settings but the test's."""
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    environment = {"HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true", "WARCSTORE_RETRIES": "4"}

    def run(*arguments, status=0):
        ran = subprocess.run(
            [WARCSTORE, *arguments],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            check=False,
            text=True,
            timeout=200,
        )
        assert ran.returncode == status, ran.stderr
        assert SECRET not in ran.stdout + ran.stderr
        return ran.stdout if status == 0 else ran.stderr

    run("index", "data", "-o", "index.cdxj")
    return SimpleNamespace(
        path=tmp_path, environment=environment, run=run, expected=run("query", "data", *LISTING)
    )


def check_everything(here, inputs, archives):
    here.run("ingest", "store", inputs)
    assert here.run("query", "store", *LISTING) == here.expected
    assert json.loads(here.run("ingest", "store", inputs, "--json"))["bytes"] == 0
    assert SECRET not in here.run("files", "store", "--format", "jsonl")
    here.run("index", inputs, "-o", "remote.cdxj")
    assert (here.path / "remote.cdxj").read_text() == (here.path / "index.cdxj").read_text()
    assert here.run("query", "index.cdxj", "--archives", archives, *LISTING) == here.expected


def test_http_with_a_list_of_paths(here, files):
    with origin(
        {**files, "data/crawl/warc.paths.gz": gzip.compress("\r\n".join(sorted(files)).encode())}
    ) as web:
        listed = f"http://user:{SECRET}@{web.address}/data/crawl/warc.paths.gz?signature={SECRET}"
        check_everything(here, listed, listed)
        assert "does not exist" in here.run(
            "ingest", "other", listed.replace("warc.paths", "a.warc"), status=1
        )
        web.files["bad.paths"] = b"../a.warc"
        assert "line 1" in here.run("ingest", "other", f"http://{web.address}/bad.paths", status=1)
    assert not (here.path / "other").exists()


def test_webhdfs_with_its_redirect_and_paged_listing(here, files):
    with origin(files) as hadoop:
        folder = f"webhdfs://{hadoop.address}/data?delegation={SECRET}"
        check_everything(here, folder, folder)


def test_an_index_fetches_only_its_records_and_several_at_a_time(here, files):
    with origin(files) as web:
        web.delay = 0.05
        selection = ["big.example/1*", "--format", "jsonl", "--fields", "offset,length,body_length"]
        found = here.run(
            "query", "index.cdxj", "--archives", f"http://{web.address}/data/crawl/more", *selection
        )
    wanted = [(row["offset"], row["length"]) for row in map(json.loads, found.splitlines())]
    assert len(wanted) == 21 and web.most_active > 2
    assert sorted((start, length) for _, start, length in web.ranges if length > 1) == sorted(wanted)


@pytest.fixture(params=["http", "webhdfs", "s3"])
def flaky(request, here, files):
    name = "data/crawl/more/big file.warc.gz"
    with origin({name: files[name]}) as web:
        here.environment.update(
            AWS_ENDPOINT_URL=f"http://{web.address}", AWS_ACCESS_KEY_ID="key", AWS_SECRET_ACCESS_KEY=SECRET
        )
        web.name, web.location = (
            name,
            f"s3://{name}" if request.param == "s3" else f"{request.param}://{web.address}/{name}",
        )
        yield web


def test_failures_are_retried_from_the_byte_reached(here, flaky):
    flaky.faults = ["drop", 503, 429, 500]
    here.run("ingest", "store", flaky.location)
    here.run("restore", "store", "-o", "back")
    assert (here.path / "back/big file.warc.gz").read_bytes() == flaky.files[flaky.name]
    assert len([start for _, start, _ in flaky.ranges if start % (4 << 20)]) == 1
    assert sum(length for _, _, length in flaky.ranges) < len(flaky.files[flaky.name]) + (2 << 20) + 10


def test_a_server_that_keeps_failing_is_a_problem_and_a_later_run_finishes(here, flaky):
    here.environment["WARCSTORE_RETRIES"] = "1"
    flaky.faults = [503] * 1000
    assert "503" in here.run("ingest", "store", flaky.location, status=3)
    assert "503" in here.run("get", "index.cdxj", "--archives", flaky.location, "big.example/7", status=1)
    flaky.faults = []
    here.run("ingest", "store", flaky.location)
    assert here.run("query", "store", "--count") == "110\n"


def test_a_file_that_changes_is_noticed(here, flaky):
    flaky.faults = [None, lambda: flaky.files.update({flaky.name: flaky.files[flaky.name][::-1]})]
    assert "changed while it was being read" in here.run("ingest", "store", flaky.location, status=3)
    here.run("verify", "store")


def test_a_server_that_ignores_range_is_noticed(here, files):
    with origin(files) as web:
        web.has_ranges, web.faults = False, [None, None, "drop"]
        folder = f"http://{web.address}/data/crawl/more"
        here.run("ingest", "store", f"{folder}/big file.warc.gz")
        assert here.run("query", "store", *LISTING) == here.run("query", "data/crawl/more", *LISTING)
        assert "ignores Range" in here.run(
            "get", "index.cdxj", "--archives", folder, "big.example/7", status=1
        )


@pytest.fixture
def s3(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    identities = [
        {
            "name": "owner",
            "credentials": [{"accessKey": "owner", "secretKey": SECRET}],
            "actions": ["Admin", "Read", "Write", "List"],
        },
        {"name": "anonymous", "actions": ["Read:open", "List:open"]},
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ["master", "volume", "filer", "s3"]
        for kind in ["", ".grpc"]
    }
    command = [
        ROOT / "target/seaweedfs/bin/weed",
        "server",
        f"-dir={folder}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=40",
        "-volume.minFreeSpace=1MiB",
        "-s3",
        "-s3.ip.bind=127.0.0.1",
        "-s3.port.iceberg=0",
        f"-s3.config={folder}/s3.json",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with server(
        ports["s3.port"], *command, cwd=folder, env={"PATH": os.environ["PATH"], "HOME": str(folder)}
    ) as endpoint:
        client = boto3.client(
            "s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id="owner", aws_secret_access_key=SECRET
        )
        time.sleep(1)
        yield client, endpoint


def test_a_real_s3_server(here, files, s3):
    client, endpoint = s3
    for bucket in "closed", "open":
        client.create_bucket(Bucket=bucket)
    for name, content in files.items():
        client.put_object(Bucket="closed", Key=name, Body=content)
    # A listing has at most 1,000 keys.
    for n in range(1005):
        client.put_object(
            Bucket="open", Key=f"many/{n}.warc.gz", Body=record(f"http://example.org/{n}", "2020", b"")
        )

    here.environment.update(AWS_ENDPOINT_URL=endpoint, AWS_NO_SIGN_REQUEST="true")
    assert json.loads(here.run("ingest", "many", "s3://open/many", "--json"))["captures"] == 1005
    assert "access was refused" in here.run("ingest", "store", "s3://closed/data/", status=1)
    del here.environment["AWS_NO_SIGN_REQUEST"]

    here.environment.update(
        AWS_ACCESS_KEY_ID="owner", AWS_SECRET_ACCESS_KEY=SECRET[::-1], AWS_SESSION_TOKEN=SECRET
    )
    here.run("ingest", "store", "s3://closed/data/", status=1)
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN":
        del here.environment[name]

    (here.path / ".aws").mkdir()
    (here.path / ".aws/credentials").write_text(
        f"[mine]\naws_access_key_id = owner\naws_secret_access_key = {SECRET}\n"
    )
    here.environment["AWS_PROFILE"] = "mine"
    check_everything(here, "s3://closed/data", "s3://closed/data")


def test_mistaken_settings_and_a_url_for_a_store_get_a_sentence(here):
    with origin({}) as web:
        for command in "ingest", "serve":
            assert "local path" in here.run(command, f"http://u:{SECRET}@{web.address}/a", "data", status=2)
        here.environment["AWS_ENDPOINT_URL"] = web.address
        assert "must be a URL" in here.run("ingest", "store", "s3://bucket/a.warc", status=1)
        here.environment.update(
            AWS_ENDPOINT_URL=f"http://{web.address}", AWS_ACCESS_KEY_ID="a\nb", AWS_SECRET_ACCESS_KEY=SECRET
        )
        assert "AWS_ACCESS_KEY_ID" in here.run("ingest", "store", "s3://bucket/a.warc", status=1)


def test_connections_that_keep_dropping_but_get_further_are_enough(here, flaky):
    here.environment["WARCSTORE_RETRIES"] = "1"
    flaky.faults = ["drop"] * 12
    here.run("ingest", "store", flaky.location)
