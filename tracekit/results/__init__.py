"""What checking gives: findings, the gate, baselines, coverage, and the tables that users get."""
