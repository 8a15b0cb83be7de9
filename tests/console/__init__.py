"""A package, so that the browser's fixtures end with these tests. Playwright keeps an event loop running."""
