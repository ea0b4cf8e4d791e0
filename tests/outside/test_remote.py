"""Archives on HTTP, WebHDFS and S3 servers, all on loopback."""

import gzip
import hashlib
import itertools
import json
import os
import random
import ssl
import subprocess
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from origin import bucket_page, origin
from support import SECRET, WARCSTORE, record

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
        assert ran.returncode in (status if isinstance(status, tuple) else [status]), ran.stderr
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

    odd = ["a b+c&d=%41.warc.gz", "é?#*~(1).warc.gz"]
    for key in odd:
        client.put_object(Bucket="closed", Key=f"odd +/{key}", Body=page(key))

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
    assert json.loads(here.run("ingest", "odd", "s3://closed/odd +", "--json"))["captures"] == len(odd)


def test_mistaken_settings_and_a_url_for_a_store_get_a_sentence(here):
    with origin({}) as web:
        url = f"http://u:{SECRET}@{web.address}/a"
        assert "local path" in here.run("ingest", url, "data", status=2)
        # To `serve`, a URL is an index.
        assert "/a does not exist" in here.run("serve", url, "data", status=1)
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


def page(name):
    return record(f"http://example.org/{name.encode().hex()}", "2020", b"text")


def captures(here, location, store="store"):
    return json.loads(here.run("ingest", store, location, "--json"))["captures"]


@pytest.fixture
def web(here):
    """A server with three small archives, which also stands for every service of AWS."""
    with origin({f"bucket/crawl/{name}.warc.gz": page(name) for name in "abc"}) as web:
        web.url = f"http://{web.address}"
        web.locations = {
            "http": f"{web.url}/bucket",
            "s3": "s3://bucket",
            "webhdfs": f"webhdfs://{web.address}/bucket",
        }
        # A request that was meant for AWS itself would end at the proxy.
        here.environment.update(
            AWS_ENDPOINT_URL=web.url,
            AWS_EC2_METADATA_SERVICE_ENDPOINT=web.url,
            HTTPS_PROXY=web.url,
            WARCSTORE_RETRIES="1",
        )
        yield web


@pytest.mark.parametrize("service", ["http", "s3", "webhdfs"])
def test_an_answer_that_holds_no_file_is_not_an_empty_file(here, web, service):
    for status in 201, 202, 203, 204, 205, 206, 207, 226, 300, 304, 416:
        web.override = lambda _, status=status: (status, "", {})
        assert str(status) in here.run(
            "ingest", "store", f"{web.locations[service]}/crawl/a.warc.gz", status=(1, 3)
        )
        assert not (here.path / "store").exists() or here.run("files", "store", "--format", "jsonl") == ""


@pytest.mark.parametrize("status", [202, 204, 416])
def test_such_an_answer_in_the_middle_of_a_file_is_not_taken_for_its_bytes(here, flaky, status):
    here.environment["WARCSTORE_RETRIES"] = "1"
    flaky.faults = [status] * 1000
    assert str(status) in here.run("ingest", "store", flaky.location, status=3)
    flaky.faults = []
    here.run("ingest", "store", flaky.location)
    assert here.run("query", "store", "--count") == "110\n"


def test_a_203_that_gives_no_length_and_no_bytes_is_not_an_empty_file(here, web):
    web.override = lambda _: (203, "", {"Content-Length": None, "Connection": "close"})
    assert "203" in here.run("ingest", "store", f"{web.url}/a.warc.gz", status=3)


def test_a_file_comes_after_a_202_or_a_416_or_as_a_203(here, web):
    location, waits = f"{web.url}/bucket/crawl/a.warc.gz", [(202, "", {})]
    web.override = lambda _: waits and waits.pop()
    assert captures(here, location, "202") == 1
    web.override = lambda _: (203, page("a"), {})
    assert captures(here, location, "203") == 1
    for n, headers in enumerate(
        [{}, *({"Content-Range": f"bytes */{size}"} for size in (0, len(page("a"))))]
    ):
        web.override = lambda request, headers=headers: "Range" in request.headers and (416, "no", headers)
        assert captures(here, location, f"416-{n}") == 1


def test_a_file_that_is_empty_is_read_as_a_local_one_is(here, web):
    web.files["empty.warc"] = b""
    (here.path / "empty.warc").touch()
    expected = json.loads(here.run("ingest", "local", "empty.warc", "--json"))
    for n, headers in enumerate([{}, {"Content-Range": "bytes */0"}]):
        web.override = lambda request, headers=headers: "Range" in request.headers and (416, "no", headers)
        found = json.loads(here.run("ingest", f"store-{n}", f"{web.url}/empty.warc", "--json"))
        assert {**found, "seconds": 0} == {**expected, "seconds": 0}


@pytest.mark.parametrize("service", ["http", "s3", "webhdfs"])
@pytest.mark.parametrize("is_date", [False, True])
def test_retry_after_is_waited_for(here, web, service, is_date):
    times = []

    def busy_once(_):
        times.append(time.monotonic())
        return len(times) == 1 and (
            503,
            "",
            {"Retry-After": formatdate(time.time() + 3, usegmt=True) if is_date else 2},
        )

    web.override = busy_once
    assert captures(here, f"{web.locations[service]}/crawl/a.warc.gz") == 1
    assert 1.9 < times[1] - times[0] < 10


def test_a_truncated_listing_with_no_token_goes_on_from_its_last_key(here, web):
    first = bucket_page([("crawl/a.warc.gz", len(page("a")))], is_truncated=True)
    web.override = lambda request: (
        request.query.keys() == {"list-type", "encoding-type", "prefix"} and (200, first, {})
    )
    assert captures(here, "s3://bucket/crawl/") == 3


def test_a_listing_that_cannot_be_completed_is_a_failure(here, web):
    a, b = [("crawl/a.warc.gz", 9)], [("crawl/b.warc.gz", 9)]
    start = bucket_page(a, True, "1")
    for pages, message in [
        (itertools.repeat(bucket_page(a, True)), "does not advance"),
        (itertools.cycle([start, bucket_page(b, True, "2")]), "does not advance"),
        ((bucket_page(a, True, f"t{n}") for n in itertools.count()), "does not advance"),
        (itertools.repeat(bucket_page([], True, "1")), "does not advance"),
        ((bucket_page([], True, f"t{n}") for n in itertools.count()), "does not advance"),
        (iter([start, bucket_page([], True)]), "truncated"),
        (iter([start, "<html><body>Sign in</body></html>"]), "not an S3 listing"),
        (iter([start, "<Error><Code>InternalError</Code></Error>"]), "not an S3 listing"),
        (iter([start, bucket_page(b, False).removesuffix("</ListBucketResult>")]), "not an S3 listing"),
    ]:
        web.override = lambda request, pages=pages: "list-type" in request.query and (200, next(pages), {})
        assert message in here.run("ingest", "store", "s3://bucket/crawl/", status=1)


def test_a_webhdfs_listing_that_goes_round_is_a_failure(here, web):
    names = itertools.cycle("ab")

    def circle(request):
        entries = {"FileStatuses": {"FileStatus": [{"pathSuffix": next(names), "type": "FILE"}]}}
        listing = {"DirectoryListing": {"partialListing": entries, "remainingEntries": 1}}
        return request.query["op"] == "LISTSTATUS_BATCH" and (200, json.dumps(listing), {})

    folder = {"FileStatuses": {"FileStatus": [{"pathSuffix": "again", "type": "DIRECTORY"}]}}
    pit = 200, json.dumps({"DirectoryListing": {"partialListing": folder}}), {}
    for web.override in circle, lambda request: request.query["op"] == "LISTSTATUS_BATCH" and pit:
        assert "does not advance" in here.run("ingest", "store", web.locations["webhdfs"], status=1)


ODD_NAMES = ["a\x01b", "line\nbreak", "tab\tand\rreturn", "back\\slash", " a+b%2F&<?#é "]


def test_every_key_is_listed_and_read(here, web):
    keys = ["crawl//d", "crawl/./e", "crawl/../f", "/g", "../h", "crawl/i/", "crawl/j/..", *ODD_NAMES]
    web.files.update({f"bucket/{key}": page(key) for key in keys})
    web.files.update({"bucket/crawl//notes.txt": b"notes", "bucket/folder/": b""})
    assert captures(here, "s3://bucket") == len(keys) + 3
    here.run("restore", "store", "-o", "back")
    assert (here.path / "back/%2E%2E").read_bytes() == page("crawl/j/..")
    here.run("index", "s3://bucket", "-o", "odd.cdxj")
    bodies = ["--format", "jsonl", "--fields", "url,body_sha1"]
    assert here.run("query", "odd.cdxj", "--archives", "s3://bucket", *bodies) == here.run(
        "query", "store", *bodies
    )
    assert captures(here, "s3://bucket/crawl//", "below") == 1
    assert captures(here, "s3://bucket/crawl/../f", "named") == 1
    web.files.update(
        {"bucket//x//all.paths": b"./a\nb//c", "bucket//x//a": page("a"), "bucket//x//b//c": page("c")}
    )
    assert captures(here, "s3://bucket//x//all.paths", "listed") == 2


def test_a_key_that_no_url_can_hold_is_one_problem(here, web):
    web.files["bucket/.."] = page("..")
    assert "s3://bucket/..: cannot be read" in here.run("ingest", "store", "s3://bucket", status=3)
    assert here.run("query", "store", "--count") == "3\n"


def test_every_name_in_hdfs_is_read(here, web):
    web.files.update({f"bucket/{name}": page(name) for name in ODD_NAMES})
    assert captures(here, web.locations["webhdfs"]) == len(ODD_NAMES) + 3


def s3_error(status, code, more="", **headers):
    return status, f"<Error><Code>{code}</Code><Message>{SECRET}</Message>{more}</Error>", headers


@pytest.mark.parametrize(
    ("detail", "named"),
    [
        ("", "Glacier"),
        ("<StorageClass>DEEP_ARCHIVE</StorageClass>", "DEEP_ARCHIVE"),
        (
            "<StorageClass>INTELLIGENT_TIERING</StorageClass><AccessTier>ARCHIVE_ACCESS</AccessTier>",
            "ARCHIVE_ACCESS",
        ),
    ],
)
def test_an_object_in_cold_storage_is_one_problem_that_says_to_restore_it(here, web, detail, named):
    cold = s3_error(403, "InvalidObjectState", detail)
    web.override = lambda request: (
        request.command == "GET" and request.path == "/bucket/crawl/b.warc.gz" and cold
    )
    for location in "s3://bucket/crawl", "s3://bucket/crawl/b.warc.gz":
        said = here.run("ingest", "store", location, status=3)
        assert f"b.warc.gz: cannot be read: it is in cold storage ({named}); restore it" in said
    assert here.run("query", "store", "--count") == "2\n"


def test_refusals_of_s3_say_what_to_do(here, web):
    for answer, message in [
        (s3_error(301, "PermanentRedirect", x_amz_bucket_region="eu-west-1"), "set AWS_REGION=eu-west-1"),
        (
            s3_error(400, "AuthorizationHeaderMalformed", "<Region>eu-west-2</Region>"),
            "set AWS_REGION=eu-west-2",
        ),
        (s3_error(400, "ExpiredToken"), "access was refused (ExpiredToken)"),
        (s3_error(403, "RequestTimeTooSkewed"), "clock"),
        (s3_error(503, "SlowDown"), "503"),
    ]:
        web.override = lambda _, answer=answer: answer
        assert message in here.run("ingest", "store", "s3://bucket/crawl/a.warc.gz", status=1)


@pytest.mark.parametrize(
    ("exception", "words", "message", "passes"),
    [
        ("SafeModeException", "", "in safe mode", True),
        (
            "RetriableException",
            "org.apache.hadoop.hdfs.server.namenode.SafeModeException",
            "in safe mode",
            True,
        ),
        ("RetriableException", "NameNode still not started", "not ready", True),
        ("StandbyException", "", "on standby", True),
        ("SecurityException", "org.apache.hadoop.ipc.StandbyException", "on standby", True),
        ("AccessControlException", "", "access was refused", False),
        ("InvalidToken", "", "access was refused", False),
        ("BlockMissingException", "", "(BlockMissingException)", False),
    ],
)
def test_exceptions_of_hadoop_are_told_apart(here, web, exception, words, message, passes):
    answer = (
        403,
        json.dumps({"RemoteException": {"exception": exception, "message": f"{words} {SECRET}"}}),
        {},
    )
    location = f"{web.locations['webhdfs']}/crawl/a.warc.gz"
    web.override = lambda _: answer
    assert message in here.run("ingest", "store", location, status=1)
    once = [answer]
    web.override = lambda request: request.query["op"] == "OPEN" and once and once.pop()
    here.run("ingest", "store", location, status=0 if passes else 3)


LATER = "2999-01-01T00:00:00Z"
ROLE = "arn:aws:iam::123456789012:role/reader"


def write_aws(here, name, text):
    path = here.path / ".aws" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def issuing(web, expiry=LATER):
    """Makes the server issue keys that are named for their source, and returns what S3 requests are signed with."""
    signers = []

    def keys(name):
        return {"AccessKeyId": name, "SecretAccessKey": SECRET, "Token": SECRET, "Expiration": expiry}

    def answer(request):
        signer = request.headers.get("Authorization", "").partition("Credential=")[2].split("/")
        if "Action=AssumeRole" in request.body:
            action = request.body.split("&")[0].removeprefix("Action=")
            fields = {**keys(f"role-of-{signer[0] or 'web'}"), "SessionToken": SECRET}
            inner = "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
            return (
                200,
                f"<{action}Response><{action}Result><Credentials>{inner}</Credentials></{action}Result></{action}Response>",
                {},
            )
        if request.path.startswith("/federation/credentials"):
            found = {
                "accessKeyId": "sso",
                "secretAccessKey": SECRET,
                "sessionToken": SECRET,
                "expiration": 2**42,
            }
            return 200, json.dumps({"roleCredentials": found}), {}
        if request.path == "/latest/api/token":
            return 200, "token", {"x-aws-ec2-metadata-token-ttl-seconds": 600}
        if request.path.endswith("/security-credentials/"):
            return 200, "instance", {}
        if request.path.endswith(("/instance", "/container")):
            return 200, json.dumps(keys(request.path.split("/")[-1])), {}
        signers.append(" ".join(signer[0:3:2]))
        return None

    web.override = answer
    return signers


def configure(here, web, source):
    profile = "[profile mine]\nregion = eu-west-1\n"
    if source in ("keys", "role-of-keys"):
        write_aws(
            here,
            "credentials",
            f"[{'mine' if source == 'keys' else 'base'}]\naws_access_key_id = keys\naws_secret_access_key = {SECRET}\n",
        )
    if source == "role-of-keys":
        profile += f"role_arn = {ROLE}\nsource_profile = base\n"
    elif source == "role-of-container":
        profile += f"role_arn = {ROLE}\ncredential_source = EcsContainer\n"
    elif source == "sso":
        profile += "sso_session = work\nsso_account_id = 123456789012\nsso_role_name = reader\n"
        profile += f"[sso-session work]\nsso_region = eu-west-1\nsso_start_url = {web.url}\n"
        token = json.dumps({"accessToken": SECRET, "expiresAt": LATER})
        write_aws(here, f"sso/cache/{hashlib.sha1(b'work').hexdigest()}.json", token)
    elif source == "process":
        keys = json.dumps({"Version": 1, "AccessKeyId": "process", "SecretAccessKey": SECRET})
        profile += f"credential_process = /bin/cat {write_aws(here, 'issued', keys)}\n"
        here.environment["PATH"] = os.environ["PATH"]
    elif source == "role-of-web":
        here.environment.update(
            AWS_ROLE_ARN=ROLE, AWS_WEB_IDENTITY_TOKEN_FILE=str(write_aws(here, "token", SECRET))
        )
    elif source == "instance":
        assert here.environment["AWS_EC2_METADATA_SERVICE_ENDPOINT"] == web.url
        del here.environment["AWS_EC2_METADATA_DISABLED"]
    elif source == "variables":
        here.environment.update(AWS_ACCESS_KEY_ID="variables\n", AWS_SECRET_ACCESS_KEY=SECRET)
    if source.endswith("container"):
        here.environment["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{web.url}/container"
    write_aws(here, "config", profile)
    here.environment["AWS_PROFILE"] = "mine"


@pytest.mark.parametrize(
    "source",
    [
        "variables",
        "keys",
        "role-of-keys",
        "role-of-container",
        "sso",
        "process",
        "role-of-web",
        "container",
        "instance",
    ],
)
def test_each_source_of_credentials_signs(here, web, source):
    signers = issuing(web)
    configure(here, web, source)
    assert captures(here, "s3://bucket/crawl") == 3
    assert set(signers) == {f"{source} eu-west-1"}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("role-of-keys", "(AccessDenied); check the profile's role_arn"),
        ("sso", "aws sso login"),
        ("process", "credential_process"),
        ("role-of-web", "AWS_WEB_IDENTITY_TOKEN_FILE"),
        ("container", "the role of the container"),
    ],
)
def test_a_source_that_fails_is_named_and_nothing_is_read_as_someone_else(here, web, source, message):
    configure(here, web, source)
    write_aws(here, "issued", SECRET)
    refusal = 403, f"<ErrorResponse>{s3_error(403, 'AccessDenied')[1]}</ErrorResponse>", {}
    web.override = lambda request: not request.path.startswith("/bucket") and refusal
    assert message in here.run("ingest", "store", "s3://bucket/crawl", status=1)


def test_an_sso_profile_that_is_not_logged_in_says_so(here, web):
    configure(here, web, "sso")
    next((here.path / ".aws/sso/cache").iterdir()).unlink()
    assert "aws sso login" in here.run("ingest", "store", "s3://bucket/crawl", status=1)


def test_a_silent_metadata_service_is_soon_given_up(here, web):
    configure(here, web, "instance")
    web.override, start = lambda _: time.sleep(30), time.monotonic()
    assert "no AWS credentials were found" in here.run("ingest", "store", "s3://bucket/crawl", status=1)
    assert time.monotonic() - start < 15


def test_credentials_are_kept_until_they_near_their_end(here, web):
    configure(here, web, "container")
    for expiry, is_kept in (LATER, True), ("2001-01-01T00:00:00Z", False):
        signers, paths = issuing(web, expiry), []
        web.override = lambda request, paths=paths, issue=web.override: (
            paths.append(request.path) or issue(request)
        )
        assert captures(here, "s3://bucket/crawl", f"store-{is_kept}") == 3
        assert paths.count("/container") == (1 if is_kept else len(signers))


def test_endpoints_and_other_settings_are_found_where_aws_tools_find_them(here, web):
    seen = set()
    web.override = lambda request: seen.add(
        (request.headers["Authorization"], request.headers["x-amz-request-payer"])
    )
    del here.environment["AWS_ENDPOINT_URL"]
    here.environment.update(AWS_PROFILE="", AWS_REQUEST_PAYER="requester")
    services = f"services = own\n[services own]\ns3 =\n  endpoint_url = {web.url}"
    for n, settings in enumerate([f"endpoint_url = {web.url}", services]):
        write_aws(here, "config", f"[default]\n{settings}\n")
        assert captures(here, "s3://bucket/crawl", f"store-{n}") == 3
    here.environment.update(AWS_ENDPOINT_URL=f"{web.url}/wrong", AWS_ENDPOINT_URL_S3=web.url)
    assert captures(here, "s3://bucket/crawl") == 3
    assert seen == {(None, "requester")}


def test_mistaken_aws_settings_are_not_passed_over(here, web):
    for name, value, message in [
        ("AWS_PROFILE", "absent", 'no AWS profile "absent"'),
        ("AWS_ACCESS_KEY_ID", "half", "must be set together"),
        ("AWS_REGION", "a/b", "AWS_REGION"),
        ("AWS_CA_BUNDLE", "index.cdxj", "no certificates"),
        ("AWS_CONFIG_FILE", str(write_aws(here, "broken", f"[default]\n{SECRET}\n")), "broken on line 2"),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "no url", "could not be obtained"),
    ]:
        here.environment[name] = value
        assert message in here.run("ingest", "store", "s3://bucket/crawl", status=1)
        del here.environment[name]


def test_a_ca_bundle_is_trusted(here):
    key, certificate = here.path / "key.pem", here.path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-addext", "basicConstraints=CA:FALSE", "-keyout", key, "-out", certificate],
        check=True,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with origin({"bucket/a.warc.gz": page("a")}, tls) as web:
        here.environment["AWS_ENDPOINT_URL"] = f"https://{web.address}"
        assert "certificate" in here.run("ingest", "store", "s3://bucket/a.warc.gz", status=1)
        write_aws(here, "config", f"[default]\nca_bundle = {certificate}\n")
        assert captures(here, "s3://bucket/a.warc.gz", "by-profile") == 1
        write_aws(here, "config", "")
        here.environment["AWS_CA_BUNDLE"] = str(certificate)
        assert captures(here, "s3://bucket/a.warc.gz", "by-variable") == 1
