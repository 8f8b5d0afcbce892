"""Pictures of rules and runs. `build` makes one neutral model, and `dot` and `mermaid` write it out."""
