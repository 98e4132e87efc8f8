"""A regular package, so that a dependency's stray `benchmarks` folder cannot take its place."""
