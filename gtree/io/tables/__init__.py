"""Named columns from CSV, TSV, JSON, xlsx and Parquet files, and the examples that they hold."""
