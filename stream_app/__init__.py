"""Exact item-to-item co-occurrence counts from live Kafka clicks and historic logs."""
