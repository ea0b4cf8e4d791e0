"""Real Spark, with two executors in processes of their own."""

import json
import os
import random
import shutil
import signal
import sys
import threading
from pathlib import Path

import pyspark
import pytest
import warcstore.spark
from origin import origin
from pyspark.sql import SparkSession, functions
from support import record, rows, run, serving
from support import warcstore as command
from test_clients import fetch

FIELDS = "urlkey,url,domain,timestamp,mime,status,body_length"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    work = tmp_path_factory.mktemp("spark")
    os.environ.update(
        SPARK_HOME=str(Path(pyspark.__file__).parent),
        SPARK_SCALA_VERSION="2.13",
        SPARK_LOCAL_IP="127.0.0.1",
        PYSPARK_PYTHON=sys.executable,
        SPARK_LOCAL_DIRS=str(work),
        SPARK_WORKER_DIR=str(work),
    )
    settings = {
        "spark.ui.enabled": False,
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.warehouse.dir": str(work / "warehouse"),
    }
    with SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate() as session:
        yield session


@pytest.fixture(scope="module")
def archives(tmp_path_factory, sample):
    """The sample, whose revisits span files, and made-up sites."""
    folder, noise = tmp_path_factory.mktemp("archives"), random.Random(2)
    for path in sample.iterdir():
        (folder / path.name).write_bytes(path.read_bytes())
    for number in range(4):
        records = (
            record(
                f"http://{noise.choice(['', 'www.', 'a.'])}site{noise.randrange(5)}.example/{noise.randrange(40)}",
                f"2011-{noise.randrange(8, 11):02}-{number + 1:02}T00:{n // 60:02}:{n % 60:02}Z",
                noise.choice([b"<p>", b"<SCRIPT>"]) + b"x" * noise.randrange(500),
                noise.choice(["200 OK", "200 OK", "404 No"]),
                noise.choice(["text/html", "text/html", "image/png"]),
            )
            for n in range(500)
        )
        (folder / f"{number}.warc.gz").write_bytes(b"".join(records))
    (folder / "orchard-dns.warc.gz").write_bytes(record("dns:a.site3.example", "2011", b""))
    return folder


def executors(spark):
    """The executor processes below the JVM that this test started."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            parent = int((process / "stat").read_text().rsplit(")", 1)[1].split()[1])
            if (
                parent == spark.sparkContext._gateway.proc.pid
                and b"ExecutorBackend" in (process / "cmdline").read_bytes()
            ):
                found.append(int(process.name))
        except OSError:
            continue
    return found


@pytest.fixture(scope="module")
def shards(spark, archives, tmp_path_factory):
    """An ingest in two runs, with the executors killed in the middle of the first."""
    folder, killed = tmp_path_factory.mktemp("out") / "shards", []
    files = {f"in/{path.name}": path.read_bytes() for path in sorted(archives.iterdir())}
    with origin(files) as web:
        once = threading.Lock()

        def kill_once_a_shard_is_published():
            if list(folder.glob("shard-*")) and once.acquire(blocking=False):
                killed.extend(executors(spark))
                for process in killed:
                    os.kill(process, signal.SIGKILL)

        web.faults = [kill_once_a_shard_is_published] * 1000
        first = warcstore.spark.ingest(
            spark, folder, [f"http://{web.address}/{name}" for name in list(files)[1:]], shards=5
        )
    assert killed and (len(first.shards), first.files) == (5, 8)
    second = warcstore.spark.ingest(spark, folder, archives)
    assert (second.files, second.captures, second.unchanged_files) == (1, 500, 8)
    return folder


def read(spark, path, **options):
    return spark.read.format("warcstore").options(**{"fields": FIELDS, **options}).load(str(path))


def test_the_five_scenarios_match_a_single_store(spark, shards, archives, tmp_path):
    command("ingest", tmp_path / "store", archives)
    table, html = read(spark, shards), "mime = 'text/html'"
    newest = functions.expr("row_number() over (partition by urlkey order by timestamp desc)")
    month = table.where("timestamp like '201109%' and status = 200").withColumn("n", newest).where("n = 1")
    for frame, selection in [
        (table.where("urlkey = 'org,example)/about'"), "example.org/about"),
        (table.where(f"domain = 'site1.example' and {html}"), "*.site1.example --mime text/html"),
        (month, "--from 2011-09 --to 2011-09 --status 200 --latest"),
        (
            table.where(f"domain = 'example.org' and {html} and status = 200"),
            "*.example.org --mime text/html --status 200",
        ),
        (read(spark, shards, contains="(?i)<script").where(html), "--mime text/html --contains (?i)<script"),
    ]:
        expected = sorted(
            tuple(row.values()) for row in rows(tmp_path / "store", *selection.split(), "--fields", FIELDS)
        )
        assert sorted(map(tuple, frame.select(*FIELDS.split(",")).collect())) == expected != []
    assert rows(shards, "--fields", FIELDS) == rows(tmp_path / "store", "--fields", FIELDS)
    with serving(shards) as ours:
        assert b"About the orchard" in fetch(f"{ours}/shards/2021id_/example.org/about")[1]


@pytest.fixture(params=["default", "pushdown"])
def any_setting(request, spark):
    if request.param == "pushdown":
        spark.conf.set("spark.sql.python.filterPushdown.enabled", True)
    yield
    spark.conf.unset("spark.sql.python.filterPushdown.enabled")


def test_one_data_frame_gives_each_query_its_own_rows(spark, any_setting, archives, tmp_path):
    command("ingest", tmp_path / "store", archives)
    table = read(spark, tmp_path / "store", fields="url,host,status,title,links", partition_bytes=200_000)
    missing, found = (len(rows(tmp_path / "store", "--status", status)) for status in ("404", "200"))
    assert table.rdd.getNumPartitions() > 1
    assert [table.count(), table.where("status = 404").count(), table.count()] == [2035, missing, 2035]
    assert table.where("status = 404").union(table.where("status = 200")).count() == missing + found


def test_options_select_inside_the_store(spark, shards):
    selected = read(
        spark, shards, url="*.site3.example", status="404", filter="body_length>100", to="2011-09"
    )
    expected = rows(
        shards, "*.site3.example", "--status", "404", "--filter", "body_length>100", "--to", "2011-09"
    )
    assert sorted(row.url for row in selected.collect()) == sorted(row["url"] for row in expected) != []


def test_a_list_and_a_subset_select_in_every_task(spark, shards, tmp_path):
    folder = shutil.copytree(shards, tmp_path / "folder")
    (tmp_path / "sites.txt").write_text("shop.example.org/*\n")
    command("subset", folder, "save", "shop", "shop.example.org/*")
    for option in {"urls": str(tmp_path / "sites.txt")}, {"subset": "shop"}:
        assert read(spark, folder, partition_bytes=2000, **option).count() == 4


def test_words_select_with_a_text_index_and_without(spark, shards, tmp_path):
    indexed = shutil.copytree(shards, tmp_path / "indexed")
    warcstore.index_text(indexed)
    for folder in shards, indexed:
        assert read(spark, folder, text="cider -juice", partition_bytes=2000).count() == 4


def test_rules_are_obeyed_as_a_user(spark, shards, tmp_path):
    ruled = shutil.copytree(shards, tmp_path / "ruled")
    command("rules", ruled, "add", "exclude", "shop.example.org/*")
    counts = [read(spark, ruled, url="*.example.org", **user).count() for user in ({}, {"as": "public"})]
    assert counts == [34, 30]


def test_shards_can_leave_archives_in_place_or_hold_indexes(spark, archives, tmp_path):
    expected = sorted(tuple(row.values()) for row in rows(archives, "--fields", FIELDS))
    for number, path in enumerate(archives.iterdir()):
        command("index", path, "-o", tmp_path / f"{number}.cdxj")
    assert warcstore.spark.ingest(spark, tmp_path / "left", archives, in_place=True).captures == 2035
    for new_files in 9, 0:
        assert (
            warcstore.spark.ingest(spark, tmp_path / "loaded", tmp_path / "*.cdxj", archives=archives).files
            == new_files
        )
    for folder in tmp_path / "left", tmp_path / "loaded":
        table = read(spark, folder, partition_bytes=100_000)
        assert table.rdd.getNumPartitions() > 2 and sorted(map(tuple, table.collect())) == expected
        assert str(archives) in command("files", folder)


def test_a_file_that_has_grown_adds_only_its_new_captures(spark, archives, tmp_path):
    file, folder = tmp_path / "grown.warc.gz", tmp_path / "shards"
    file.write_bytes((archives / "0.warc.gz").read_bytes())
    before = warcstore.spark.ingest(spark, folder, file).captures
    file.write_bytes(file.read_bytes() + record("http://new.example/", "2020", b""))
    assert warcstore.spark.ingest(spark, folder, file).changed_files == [str(file)]
    assert read(spark, folder, partition_bytes=10_000).count() == before + 1


def test_a_duplicated_task_adds_nothing(archives, tmp_path):
    from warcstore.spark._shards import Options, build, examine

    inputs = [(str(path), examine(str(path), False)) for path in sorted(archives.iterdir())[:2]]
    options = Options(threads=1, in_place=False, archives=[])
    twins = [threading.Thread(target=build, args=[str(tmp_path), inputs, options]) for _ in range(3)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, twins))
    with pytest.raises(warcstore.Error, match="another ingest"):
        build(str(tmp_path), inputs[:1], options)
    assert command("query", tmp_path, "--count") == "1000\n"


THROUGH_S3 = """
import json, sys, warcstore.spark
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[2]").config("spark.ui.enabled", False).getOrCreate()
first, second = (warcstore.spark.ingest(spark, "s3://out/shards", sys.argv[1], shards=2) for _ in range(2))
found = spark.read.format("warcstore").option("fields", "id,body_length").load("s3://out/shards").collect()
print(json.dumps([len(first.shards), second.files, found]))
"""


def test_shards_go_to_s3_and_are_read_through_local_disks(archives, bucket, tmp_path):
    bucket.put_object(Bucket="out", Key="shards/shard-0.unfinished/WARCSTORE", Body=b"3")
    # Spark starts anew, since all of its processes must inherit the address of this test's S3 server.
    settings = {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_DIRS": str(tmp_path),
    }
    output = run(sys.executable, "-c", THROUGH_S3, archives, cwd=tmp_path, env=os.environ | settings)
    shards, files_again, found = json.loads(output.splitlines()[-1])
    assert (shards, files_again) == (2, 0)
    assert sorted(found) == sorted(list(row.values()) for row in rows(archives, "--fields", "id,body_length"))
