"""Running users' agents in a child process, for the server and for `papayya worker`."""
