"""An MCP server: a proxy that guards another server's tools, or the state machine itself."""
