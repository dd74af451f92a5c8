"""A simulated dairy farm over a season, at the level of totals and fixes.

Its cows live by the figures of herd management, not by the limits of the rules. So some heats are too weak to
see and some illnesses too mild, a cow has odd days for no reason, reports are lost, and people record late.
What the people do does not depend on what the gateway says.
"""
