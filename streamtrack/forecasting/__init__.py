"""Where the hidden value is going.

    reading, estimate -> history -> pattern (seasons + trend) -> analogues --+
                         filter  ------------------------------> modes ------+-> forecast -> lookout

Each source gives weighted futures, none of which depends on the level. A `Forecast` asks them all when they reach it.
"""
