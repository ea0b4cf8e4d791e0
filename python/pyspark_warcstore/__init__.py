"""Spark finds data sources in packages that are named like this one, so none has to be registered."""

from warcstore.spark import WarcstoreDataSource as DefaultSource

__all__ = ["DefaultSource"]
