"""The daemon, its network interface, its clients and the command line."""
