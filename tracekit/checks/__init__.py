"""Verdicts and their words. A check is a pure function of the rules and a few facts about a step."""
