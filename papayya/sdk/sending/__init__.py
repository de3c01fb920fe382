"""Getting records and signals to the server, now or later."""
