"""Each feature timed through its command, beside a peer in the same run."""
