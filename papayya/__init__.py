"""Self-hosted recovery for LLM and agent pipelines that fail silently."""

__version__ = "0.1.0"
