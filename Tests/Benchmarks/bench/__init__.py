"""Measures Sealwick beside nginx and HAProxy on loopback. Tests/Benchmarks/README.md has the method."""
