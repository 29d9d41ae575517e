"""Lets a Python that was built against a newer SQLite load an older one, for `make test-oldest`."""

import os
import sys

flags = sys.getdlopenflags()
sys.setdlopenflags(os.RTLD_LAZY)  # It names functions that the old one lacks, and we never call.
import sqlite3  # noqa: E402

sys.setdlopenflags(flags)
if sqlite3.sqlite_version_info[:2] != (3, 34):
    sys.exit(f"SQLite {sqlite3.sqlite_version} was loaded in place of 3.34")
