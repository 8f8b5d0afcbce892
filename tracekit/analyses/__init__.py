"""Where runs go, where they fail, and where time and money go. Each analysis is a frame."""
