"""Tables of rows in RocksDB."""
