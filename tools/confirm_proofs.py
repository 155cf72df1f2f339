"""After a change of source, measure the shipped tasks and keep the proofs that stand: `make confirm`."""

import logging
import sys

from roboproctor.exam.proving.confirming import restamp
from roboproctor.suites.suite import SHIPPED, Suite

logging.basicConfig(level=logging.INFO, format="%(message)s")
due = [id for name in sys.argv[1:] or SHIPPED for id in restamp(Suite(name))]
if due:
    sys.exit(f"These need a new check: roboproctor check {' '.join(due)} --save")
