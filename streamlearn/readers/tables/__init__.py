"""CSV, TSV and Parquet: each becomes a grid of cells, which one kernel hashes."""
