"""Reading stores with Spark, and building shards on its executors.

>>> warcstore.spark.ingest(spark, "/shared/crawl", ["s3://bucket/crawl/"])
>>> spark.read.format("warcstore").option("fields", "url,domain,title").load("/shared/crawl")
"""

from ._ingest import ShardReport, ingest
from ._reader import WarcstoreDataSource

__all__ = ["ShardReport", "WarcstoreDataSource", "ingest"]
