"""Host mode: an agent that a person is talking to calls the steps, by command line or MCP."""
