# Compiled as it stands: every commit runs `dump` over each field of each key that has changed.
