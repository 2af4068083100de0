"""Reading files, data frames and Dask collections into tables, whole or a part at a time."""
