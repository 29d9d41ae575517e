"""Makes sure that every process of `make test-oldest` has the old SQLite."""

import sqlite3
import sys

if sqlite3.sqlite_version_info[:2] != (3, 34):
    sys.exit(f"SQLite {sqlite3.sqlite_version} was loaded in place of 3.34")
