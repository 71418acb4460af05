"""Readings as they happen.

    sources/ -> feed.py -> monitor.py -> the store's Ledger -> sinks/
                                  \\-> alerts.py -/

`rules.py` says which of those there are, from a file or from flags. `service.py` sets them up, and `runner.py` is the
loop. `outlook.py` answers the live table, `metrics.py` and `page.py`. Only those two and MQTT need the `live` extra.
"""
