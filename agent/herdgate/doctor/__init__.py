"""The checks of `herdgate doctor`. Each gives findings, and changes nothing."""
