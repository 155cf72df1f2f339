"""Worker processes, which run a suite's simulator in the suite's own Python environment.

The *runner* is the process that the user started. Its `pool.WorkerPool` keeps a `fork_server` for each
suite, which forks a fresh worker for each of the `jobs`. Runner and worker talk over a `channel.Channel`.
All but `pool` runs in workers, and so may import only the standard library, numpy and the suite's pins.
"""
