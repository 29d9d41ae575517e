"""The rules of supervision, with no sockets, threads, clock or SQLite in them."""
