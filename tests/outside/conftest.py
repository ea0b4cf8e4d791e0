"""Tests in which other projects' programs read what warcstore writes, or talk to it on loopback."""

import json
import os
import subprocess
import time

import boto3
import pytest
from browser import Browser, chromium, firefox
from support import ROOT, SECRET, free_port, server, warcstore


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    subprocess.run([ROOT / "target/release/examples/make_sample", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def store(tmp_path_factory, sample):
    path = tmp_path_factory.mktemp("stores") / "demo"
    wild = ROOT / "tests/data/wild"
    warcstore(
        "ingest", path, sample, wild / "arc-v1.arc", wild / "encoding-br.warc.gz", wild / "resource.warc.gz"
    )
    return path


@pytest.fixture(scope="session", autouse=True)
def no_instance_metadata():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="session", params=[chromium, firefox])
def started_browser(request, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    with request.param(downloads) as driver:
        yield Browser(driver, downloads)


@pytest.fixture
def browser(started_browser):
    started_browser.open("about:blank")
    started_browser.resize(1200)
    return started_browser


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


@pytest.fixture
def bucket(s3, monkeypatch):
    """A client of the S3 server, which has the bucket `out`. Programs get its owner's keys."""
    client, endpoint = s3
    client.create_bucket(Bucket="out")
    for name, value in {
        "ENDPOINT_URL": endpoint,
        "ACCESS_KEY_ID": "owner",
        "SECRET_ACCESS_KEY": SECRET,
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    return client
