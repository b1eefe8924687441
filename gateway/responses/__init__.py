"""The stateful side of the Responses API, for every model: chains, conversations, compaction, jobs and WebSocket."""
