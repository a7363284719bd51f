"""From a prompt to a reply: the server, the cache and the token cap."""
