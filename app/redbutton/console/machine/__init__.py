"""The console's rules, for any kind of screen: no pygame, sockets or clock."""
