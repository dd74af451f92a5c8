"""The edge of the agent: ports, broker, disk and clock, and the loop that joins them to the pipeline."""
