"""Work in other processes: this machine's, or a Dask cluster's."""
