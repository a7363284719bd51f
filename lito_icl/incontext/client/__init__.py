"""From a prompt to a reply: the server, the connection and the cache."""
