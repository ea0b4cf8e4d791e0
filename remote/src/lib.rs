//! Reading archives from HTTP, S3 and WebHDFS for warcstore.
