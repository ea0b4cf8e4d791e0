"""Tests in which other projects' programs read what warcstore writes, or talk to it on loopback."""

import subprocess

import pytest
from browser import Browser, chromium, firefox
from support import ROOT, warcstore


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
