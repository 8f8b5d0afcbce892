from tests.support.browsers import address_of, chromium, firefox, opened, opened_in_firefox  # noqa: F401
