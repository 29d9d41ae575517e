"""The operator's window. Its rules know no pygame, and its drawing holds no rules."""
