"""Make successes and failures of known kinds by disturbing a reference solution. It runs in a worker."""
