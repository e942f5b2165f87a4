"""The benchmark: wick beside its peers, in turns. Run it with ./dev bench."""
