"""What the logger and the dashboard share in their use of W&B's client."""

PROJECT = "lit_alt"
CONNECT_TIMEOUT_S = 8.0
FINISH_TIMEOUT_S = 15.0
LONGEST_REASON = 150


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:LONGEST_REASON] or type(error).__name__
