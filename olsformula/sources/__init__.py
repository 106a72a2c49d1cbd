"""Data as blocks of columns: in memory, in Parquet files or on Dask."""
