"""Metrics, alerts, the dashboard and the status page."""
