"""Many recordings at once: a job for each, run on this machine's cores or on a cluster."""
