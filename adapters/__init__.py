"""The outside world: sources, stores, brokers and other frameworks. Installs as `streamtrack.adapters`."""
