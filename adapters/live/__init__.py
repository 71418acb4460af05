"""Readings as they happen.

    a Source (lines.py, growing.py or subscriber.py) -> monitor.py -> the store's Ledger -> output, publisher.py

`outlook.py` answers the live table and `metrics.py`. Only the MQTT and metrics modules need the `live` extra.
"""
