"""The papers' experiments, for `redbutton reproduce`."""
