"""Messages that hold tags, as gateways lay them out, in any encoding."""
