"""From runs to a first rule file."""
