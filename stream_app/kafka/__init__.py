"""The engine on Kafka: workers, their internal topics, and the commit and restore protocol (docs/crashes.md)."""
