from papayya.sdk.failures import describe_error

__all__ = ["describe_error"]
